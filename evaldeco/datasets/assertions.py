"""Spot promptfoo's assertion syntax in an expected answer, where it would never equal an output."""

import re
from typing import NoReturn

from evaldeco.datasets.records import RowProblem, brief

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
        return (":" in expected or "-" in expected or "(" in expected) and _matches(expected)
    return type(expected) is list and any(type(each) is str and _matches(each) for each in expected)


def _matches(text: str) -> bool:
    return bool(re.match(_ASSERTION, text))  # Compiled on first use, which most runs never reach.


def refuse_assertion(expected: object, column: str) -> NoReturn:
    raise RowProblem(
        f"{brief(expected)} in column {column!r} looks like a promptfoo assertion, not an answer. "
        "Take the answer out with .map(...) and choose the scorer that makes the same check. "
        "If it is the answer, pass dataset(..., literal_expected=True)."
    )
