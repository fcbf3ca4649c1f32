"""Scorers that compare text."""

import functools
from collections.abc import Callable
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import ScorerError, scorer
from evaldeco.scorers.values import as_data, as_list, as_text, required


@scorer
def exact_match(output: Any, expected: Any = MISSING) -> bool:
    """The output equals the expected value."""
    return bool(as_data(output) == as_data(required(expected, allow_none=True)))


@scorer
def levenshtein(output: Any, expected: Any = MISSING) -> float:
    """One minus the edit distance over the longer length."""
    return _edit_similarity()(as_text(output), as_text(required(expected)))


@functools.cache
def _edit_similarity() -> Callable[[str, str], float]:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_similarity


@scorer
def contains(output: Any, expected: Any = MISSING) -> bool:
    """The output holds the expected text, or each of a list of texts, ignoring case."""
    wanted = [as_text(each).casefold() for each in as_list(required(expected))]
    if not wanted or not all(map(str.strip, wanted)):
        raise ScorerError("the expected text is empty, and every output would contain it.")
    text = as_text(output).casefold()
    return all(each in text for each in wanted)
