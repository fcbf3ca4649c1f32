"""Spot promptfoo's assertion syntax in an expected answer, where it would never equal an output."""

import functools
import re
from collections.abc import Callable
from typing import NoReturn

from evaldeco.datasets.raw_rows import RowProblem, brief

_TAKES_A_VALUE = """
    answer-relevance bleu classifier contains contains-all contains-any context-faithfulness
    context-recall context-relevance cost equals eval factuality fn g-eval grade icontains
    icontains-all icontains-any javascript latency levenshtein llm-rubric model-graded-closedqa
    model-graded-factuality moderation perplexity python regex rouge-n select-best similar
    starts-with webhook
"""
_STANDS_ALONE = r"(?:is|contains)-(?:json|sql|xml|html)|is-refusal|is-valid-[a-z-]+-call"
_THRESHOLD = r"\([\d.]+\)"
_ASSERTION = (
    rf"\s*(?:not-)?(?:(?:{'|'.join(_TAKES_A_VALUE.split())})(?::|{_THRESHOLD}(?::|$))"
    rf"|(?:{_STANDS_ALONE})(?::|$))"
)


def is_assertion(expected: object) -> bool:
    if type(expected) is str:
        # Most answers have none of these marks, and looking is quicker than matching.
        is_marked = ":" in expected or "-" in expected or "(" in expected
        return is_marked and bool(_matcher()(expected))
    return type(expected) is list and any(map(_matcher(), (e for e in expected if type(e) is str)))


@functools.cache
def _matcher() -> Callable[[str], object]:
    return re.compile(_ASSERTION).match  # On first use, which most runs never reach.


def refuse_assertion(expected: object, column: str) -> NoReturn:
    raise RowProblem(
        f"{brief(expected)} in column {column!r} looks like a promptfoo assertion, not an answer. "
        "Take the answer out with .map(...) and choose the scorer that makes the same check. "
        "If it is the answer, pass dataset(..., literal_expected=True)."
    )
