"""Search rows for a phrase in the text that people see, and not in the JSON that stores it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from evaldeco.records.rows import Failure

SEARCHED_COLUMNS = ("row_id", "input", "expected", "metadata", "trials")


class _SearchedTrial(Struct):
    output: Any
    error: Failure | None = None
    scorer_errors: dict[str, Failure] = {}


_decode_trials = msgspec.json.Decoder(list[_SearchedTrial]).decode


class Search:
    """A phrase to find, whatever its case and however its words are spaced."""

    def __init__(self, phrase: str) -> None:
        self._phrase = _normalized(phrase)
        # JSON escapes no letter or digit, so SQL can rule out the rows that lack the longest word.
        word = max(re.findall(r"[^\W_]+", phrase), key=len, default="")
        test, self.patterns = _containing(word)
        self.condition = " OR ".join(map(test.format, SEARCHED_COLUMNS))

    def finds(self, columns: list[Any]) -> bool:
        """Tell whether a row's `SEARCHED_COLUMNS` hold the phrase."""
        return any(self._phrase in _normalized(text) for text in _texts_of_row(*columns))


def _texts_of_row(
    row_id: str, input: str, expected: str | None, metadata: str, trials: str
) -> Iterator[str]:
    yield row_id
    for stored in filter(None, (input, expected, metadata)):
        yield from _texts(msgspec.json.decode(stored))
    for trial in _decode_trials(trials):
        yield from [str(trial.error)] if trial.error else _texts(trial.output)
        yield from map(str, trial.scorer_errors.values())


def _texts(value: Any) -> Iterator[str]:
    """Yield the values within a value. Keys are left out, since every row has the same."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "$type"]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    else:
        yield value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _normalized(text: str) -> str:
    return " ".join(text.lower().split())


def _containing(word: str) -> tuple[str, dict[str, str]]:
    """Return an SQL test of `{0}`, and its patterns. LIKE ignores case in ASCII only."""
    if all(char.isascii() or char.lower() == char.upper() for char in word):
        return "{0} LIKE :word", {"word": f"%{word}%"}

    def cases(char: str) -> list[str]:
        return sorted({each for each in (char, char.lower(), char.upper()) if len(each) == 1})

    # Each case of the first letter gets a pattern, since one that begins with a set is slow.
    rest = "".join(f"[{''.join(cases(char))}]" for char in word[1:])
    patterns = {f"case{n}": f"*{first}{rest}*" for n, first in enumerate(cases(word[0]))}
    return " OR ".join(f"{{0}} GLOB :{name}" for name in patterns), patterns
