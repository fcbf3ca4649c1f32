"""These scorers compare a ranked list of documents with the ids of the relevant ones."""

import math
import re
from collections.abc import Callable
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, assume, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.values import (
    as_composed_text,
    as_items,
    expected_items,
    without_zero_decimals,
)

Ranks = dict[str, int]
"""The ranks say where each relevant id first appears among the top k, from 1."""
Gains = dict[str, float]


def _recall(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """The score is the share of the relevant documents that were retrieved."""
    return len(ranks) / len(gains)


def _reciprocal_rank(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """The score is one over the rank of the first relevant document."""
    return 1 / min(ranks.values(), default=math.inf)


def _ndcg(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """The score is the discounted gain, as a share of the best possible ranking's."""
    best = enumerate(sorted(gains.values(), reverse=True)[:k], 1)
    ideal = math.fsum([gain / math.log2(rank + 1) for rank, gain in best])
    return math.fsum([gains[id] / math.log2(rank + 1) for id, rank in ranks.items()]) / ideal


def _ranking_scorer(
    measure: Callable[[Ranks, Gains, int | None], float], name: str, k: int | None
) -> Scorer[..., Score]:
    check_option(k is None or (type(k) is int and k > 0), f"k is a count of 1 or more, not {k!r}.")

    @built_in(name)
    def score(output: Any, expected: Any = MISSING) -> Score:
        gains = _gains(expected)
        assume(gains)  # with nothing to find, no ranking is better than another
        retrieved = [_id(document) for document in as_items(output)]
        _refuse_joined_ids(expected, retrieved)
        ranks: Ranks = {}
        for rank, id in enumerate(retrieved[:k], 1):
            if id in gains:
                ranks.setdefault(id, rank)
        missed = [id for id in gains if id not in ranks]
        return Score(measure(ranks, gains, k), {"ranks": ranks, "missed": missed})

    if k:
        name = f"{name.removesuffix('_at_k')}_at_{k}"
    return scorer(score, name=name, description=measure.__doc__ or "")


@adjustable
def recall_at_k(k: int | None = None) -> Scorer[..., Score]:
    """Build a scorer for the share of the relevant documents that are among the top `k`."""
    return _ranking_scorer(_recall, "recall_at_k", k)


@adjustable
def mrr(k: int | None = None) -> Scorer[..., Score]:
    """Build a scorer for the reciprocal rank of the first relevant document in the top `k`."""
    return _ranking_scorer(_reciprocal_rank, "mrr", k)


@adjustable
def ndcg(k: int | None = None) -> Scorer[..., Score]:
    """Build a scorer for the normalised discounted cumulative gain of the top `k`."""
    return _ranking_scorer(_ndcg, "ndcg", k)


def _gains(expected: Any) -> Gains:
    items = expected_items(expected)
    if len(items) != 1 or not isinstance(items[0], dict) or "id" in items[0]:
        return dict.fromkeys(map(_id, items), 1.0)
    if not all(isinstance(g, int | float) and math.isfinite(g) for g in items[0].values()):
        raise ScorerError("expected must list the relevant ids, or map each id to a number.")
    return {_id(id): gain for id, gain in items[0].items() if gain > 0}


def _refuse_joined_ids(expected: Any, retrieved: list[str]) -> None:
    """Refuse the cell "d1, d2". One id may hold a comma, so only a retrieved part gives it away."""
    if not isinstance(expected, str) or as_items(expected) != [expected] or expected in retrieved:
        return
    parts = {part.strip() for part in re.split(r"[,;|\n]", expected.strip())}
    if len(parts) > 1 and not parts.isdisjoint(retrieved):
        raise ScorerError(
            f'the expected {expected!r:.80} is read as one id. Write several like ["a", "b"].'
        )


def _id(document: Any) -> str:
    """Return a document's id as text, since a CSV cell holds "7" where the app returns 7."""
    if type(document) is str and document.isascii() and "." not in document:
        return document.strip()  # Most ids need no more reading than this.
    if isinstance(document, dict) and "id" in document:
        document = document["id"]
    if isinstance(document, dict | list):
        raise ScorerError(
            f"{document!r:.80} is neither an id nor a document with an 'id'. Pick out the ids "
            "in a scorer of your own: lambda output, expected: mrr(output['ids'], expected)."
        )
    text = as_composed_text(document).strip()
    return without_zero_decimals(text)
