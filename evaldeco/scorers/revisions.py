"""Number the revisions of each built-in's scores, so that `diff` never blames the app for one."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

REVISIONS = {
    "contains": 2,
    "exact_match": 1,
    "json_match": 2,
    "json_schema": 1,
    "judge": 2,
    "levenshtein": 2,
    "mrr": 2,
    "ndcg": 2,
    "numeric": 2,
    "one_of": 2,
    "recall_at_k": 2,
    "regex": 2,
    "similarity": 2,
    "token_f1": 2,
    "tool_calls": 2,
    "valid_json": 1,
}
"""Raise one in the release that gives some row another score, and say so in the changelog."""


def built_in(name: str) -> Callable[[Function], Function]:
    """Mark a scoring function with its revision, for the fingerprint of whatever calls it."""

    def mark(function: Function) -> Function:
        if REVISIONS[name] > 1:  # Stored fingerprints of a first revision name none.
            vars(function)["__evaldeco_revision__"] = f"{name}.{REVISIONS[name]}"
        return function

    return mark
