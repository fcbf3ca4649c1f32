"""Search rows for a phrase in the text that people see, and not in the JSON that stores it."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from evaldeco.records.rows import Failure

SEARCHED_COLUMNS = ("row_id", "input", "expected", "metadata", "trials")
_WORDS_IN_SQL = 8


class _SearchedTrial(Struct):
    output: Any
    error: Failure | None = None
    scorer_errors: dict[str, Failure] = {}


_decode_trials = msgspec.json.Decoder(list[_SearchedTrial]).decode


class Search:
    """A search finds a phrase, whatever its case and however its words are spaced."""

    def __init__(self, phrase: str) -> None:
        self._phrase = _normalized(phrase)
        # JSON escapes no letter or digit, so text that lacks a word is ruled out without decoding.
        words = re.findall(r"[^\W_]+", phrase) or [""]
        words = sorted(words, key=len, reverse=True)[:_WORDS_IN_SQL]
        self._longest_word = words[0].lower()
        self.patterns: dict[str, str] = {}
        test = " AND ".join(map(self._containing, words))
        self.condition = " OR ".join(f"({test.format(column)})" for column in SEARCHED_COLUMNS)

    def finds(self, columns: list[Any]) -> bool:
        """Tell whether a row's `SEARCHED_COLUMNS` hold the phrase."""
        row_id, *values, trials = columns
        for value in values:
            if self._may_be_in(value) and self._is_in(msgspec.json.decode(value)):
                return True
        for trial in _decode_trials(trials) if self._may_be_in(trials) else ():
            shown = str(trial.error) if trial.error else trial.output
            if self._is_in(shown) or self._is_in(list(map(str, trial.scorer_errors.values()))):
                return True
        return self._is_in(row_id)

    def _may_be_in(self, stored: str | None) -> bool:
        return bool(stored and self._longest_word in stored.lower())

    def _is_in(self, value: Any) -> bool:
        """Search the values within a value. Keys are left out, since every row has the same."""
        if isinstance(value, str):
            return self._phrase in value.lower() or self._phrase in _normalized(value)
        if isinstance(value, dict):
            value = [each for key, each in value.items() if key != "$type"]
        if isinstance(value, list):
            return any(map(self._is_in, value))
        return self._is_in(msgspec.json.encode(value).decode())

    def _containing(self, word: str) -> str:
        """Return an SQL test that `{0}` holds the word. LIKE ignores case in ASCII only."""
        if all(char.isascii() or char.lower() == char.upper() for char in word):
            return f"{{0}} LIKE {self._bound(f'%{word}%')}"
        # Each case of the first letter gets a pattern, since one that begins with a set is slow.
        rest = "".join(f"[{_cases(char)}]" for char in word[1:])
        patterns = (self._bound(f"*{first}{rest}*") for first in _cases(word[0]))
        return f"({' OR '.join(f'{{0}} GLOB {pattern}' for pattern in patterns)})"

    def _bound(self, pattern: str) -> str:
        name = f"pattern{len(self.patterns)}"
        self.patterns[name] = pattern
        return f":{name}"


def _normalized(text: str) -> str:
    return " ".join(text.lower().split())


def _cases(char: str) -> str:
    return "".join(sorted({each for each in (char, char.lower(), char.upper()) if len(each) == 1}))
