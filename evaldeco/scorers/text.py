"""These scorers compare text."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.errors import EvaldecoError, caller
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.values import (
    as_caseless_text,
    as_composed_text,
    as_data,
    as_text,
    expected_items,
    expected_texts,
    label_key,
    required,
    zero,
)


@scorer
@built_in("exact_match")
def exact_match(output: Any, expected: Any = MISSING) -> bool:
    """The output equals the expected value."""
    required(expected, allow_none=True)
    if type(output) is type(expected) and not isinstance(output, list | tuple | dict):
        with suppress(ValueError):  # arrays compare item by item, and so have no truth value
            return bool(output == expected)
    return bool(as_data(output) == as_data(expected))


@scorer
@built_in("levenshtein")
def levenshtein(output: Any, expected: Any = MISSING) -> float:
    """The score is one minus the edit distance over the longer length."""
    return _edit_similarity()(as_composed_text(output), as_composed_text(required(expected)))


@functools.cache
def _edit_similarity() -> Callable[[str, str], float]:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_similarity


@scorer
@built_in("contains")
def contains(output: Any, expected: Any = MISSING) -> bool:
    """The output holds the expected text, or each of a list of texts, ignoring case."""
    wanted = [as_caseless_text(each) for each in expected_texts(expected)]
    if not wanted or not all(map(str.strip, wanted)):
        raise ScorerError("the expected text is empty, and every output would contain it.")
    text = as_caseless_text(output)
    return all(each in text for each in wanted)


def regex(pattern: str | re.Pattern[str], *, flags: int = 0) -> Scorer[..., Score]:
    """Build a scorer that searches the output for a pattern. Anchor it to match the whole."""
    source = getattr(pattern, "pattern", pattern)
    flags = int(flags | getattr(pattern, "flags", 0))
    check_option(isinstance(source, str) and source, r'regex needs a pattern: regex(r"\d+").')
    source = as_composed_text(source)
    try:
        re.compile(source, flags)
    except re.error as error:
        raise EvaldecoError(f"{caller()}: {source!r} is not a valid pattern: {error}.") from None

    @built_in("regex")
    def regex(output: Any) -> Score:
        found = re.search(source, as_composed_text(output), flags)
        return Score(1.0, {"match": found[0]}) if found else zero(f"no match for {source}")

    return scorer(regex, description=f"The output matches {source}")


@adjustable
def one_of(choices: Collection[Any] | None = None) -> Scorer[..., Score]:
    """Build a scorer that accepts these choices, or else the row's expected ones."""
    usage = 'one_of takes a list of choices: one_of(["yes", "no"]).'
    is_list = isinstance(choices, Collection) and not isinstance(choices, str) and len(choices)
    check_option(choices is None or is_list, usage)
    fixed = None if choices is None else tuple(map(as_text, choices))

    @built_in("one_of")
    def one_of(output: Any, expected: Any = MISSING) -> Score:
        """The output is one of the allowed answers, whatever its case and outer spaces."""
        allowed = fixed or tuple(map(as_text, expected_items(expected)))
        if not allowed:
            raise ScorerError("the expected list of answers is empty.")
        answer = label_key(output)
        if any(answer == label_key(each) for each in allowed):
            return Score(1.0)
        return zero(f"not one of {as_text(allowed)}")

    return scorer(one_of)


@scorer
@built_in("token_f1")
def token_f1(output: Any, expected: Any = MISSING) -> Score:
    """The score is the F1 of the words shared with the expected text, or the closest of a list."""
    references = expected_texts(expected)
    if not references:
        raise ScorerError("the expected list of answers is empty.")
    words = _words(output)
    return max((_f1(words, _words(each)) for each in references), key=lambda s: s.score)


def _f1(given: Counter[str], wanted: Counter[str]) -> Score:
    if not given or not wanted:
        return Score(float(given == wanted))
    shared = (given & wanted).total()
    return Score(
        2 * shared / (given.total() + wanted.total()),
        {"precision": shared / given.total(), "recall": shared / wanted.total()},
    )


_NUMBER_SIGNS = r"""(?x)(
    (?<=\d) (?: [-./:] | ,(?!\d{3}(?!\d)) ) (?=\d)    # 2.5, 3/4 and 2,5, but not 1,000
  | (?<![\w)%-]) - (?=[$€£¥]?\.?\d)                    # -4, but not GPT-4
  | (?<![\w.]) \. (?=\d)                               # .5
)"""


def _words(value: Any) -> Counter[str]:
    """Count a value's words as SQuAD does, but keep the punctuation that makes a number's value."""
    text = re.sub("[−–‐‑‒﹣－]", "-", as_caseless_text(value))
    pieces = re.split(_NUMBER_SIGNS, text)
    pieces[::2] = [piece.translate(_SPELLING) for piece in pieces[::2]]
    words = "".join(pieces).split()
    # "A" alone is an answer, not an article.
    return Counter([word for word in words if word not in ("a", "an", "the")] or words)


class _Spelling(dict[int, str]):
    """This translation table drops punctuation and sets Chinese and Japanese signs apart."""

    def __missing__(self, code: int) -> str:
        from unicodedata import category, name

        sign = chr(code)
        if category(sign).startswith("P") or sign in "$+<=>^`|~":
            sign = ""
        elif name(sign, "").startswith(("CJK", "HIRAGANA", "KATAKANA")):
            sign = f" {sign} "
        return self.setdefault(code, sign)


_SPELLING = _Spelling()
