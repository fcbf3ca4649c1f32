"""Scorers for a ranked list of documents, against the ids of the relevant ones."""

import math
from collections.abc import Callable
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, assume, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.values import as_items, as_text, required

Ranks = dict[str, int]
"""Where each relevant id first appears among the top k, from 1."""
Gains = dict[str, float]


def _recall(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """The share of the relevant documents that were retrieved."""
    return len(ranks) / len(gains)


def _reciprocal_rank(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """One over the rank of the first relevant document."""
    return 1 / min(ranks.values(), default=math.inf)


def _ndcg(ranks: Ranks, gains: Gains, k: int | None) -> float:
    """Discounted gain, as a share of the best possible ranking's."""
    best = enumerate(sorted(gains.values(), reverse=True)[:k], 1)
    ideal = math.fsum(gain / math.log2(rank + 1) for rank, gain in best)
    return math.fsum(gains[id] / math.log2(rank + 1) for id, rank in ranks.items()) / ideal


def _ranking_scorer(
    measure: Callable[[Ranks, Gains, int | None], float], name: str, k: int | None
) -> Scorer[..., Score]:
    check_option(k is None or (type(k) is int and k > 0), f"k is a count of 1 or more, not {k!r}.")

    def score(output: Any, expected: Any = MISSING) -> Score:
        gains = _gains(required(expected))
        assume(gains)  # with nothing to find, no ranking is better than another
        ranks: Ranks = {}
        for rank, id in enumerate(map(_id, as_items(output)[:k]), 1):
            if id in gains:
                ranks.setdefault(id, rank)
        missed = [id for id in gains if id not in ranks]
        return Score(measure(ranks, gains, k), {"ranks": ranks, "missed": missed})

    if k:
        name = f"{name.removesuffix('_at_k')}_at_{k}"
    return scorer(score, name=name, description=measure.__doc__ or "")


@adjustable
def recall_at_k(k: int | None = None) -> Scorer[..., Score]:
    return _ranking_scorer(_recall, "recall_at_k", k)


@adjustable
def mrr(k: int | None = None) -> Scorer[..., Score]:
    return _ranking_scorer(_reciprocal_rank, "mrr", k)


@adjustable
def ndcg(k: int | None = None) -> Scorer[..., Score]:
    return _ranking_scorer(_ndcg, "ndcg", k)


def _gains(expected: Any) -> Gains:
    items = as_items(expected)
    if len(items) != 1 or not isinstance(items[0], dict) or "id" in items[0]:
        return dict.fromkeys(map(_id, items), 1.0)
    if not all(isinstance(g, int | float) and math.isfinite(g) for g in items[0].values()):
        raise ScorerError("expected must list the relevant ids, or map each id to a number.")
    return {id: gain for id, gain in items[0].items() if gain > 0}


def _id(document: Any) -> str:
    """As text, since a CSV cell holds "7" where the app returns 7."""
    if type(document) is str:
        return document
    if isinstance(document, dict) and "id" in document:
        document = document["id"]
    if isinstance(document, dict | list):
        raise ScorerError(
            f"{document!r:.80} is neither an id nor a document with an 'id'. Pick out the ids "
            "in a scorer of your own: lambda output, expected: mrr(output['ids'], expected)."
        )
    return as_text(document)
