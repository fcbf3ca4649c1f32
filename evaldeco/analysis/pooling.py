"""Judge the means of all the scorers of a diff together, so that many small evals add up."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evaldeco.analysis.permutation import Pair
from evaldeco.analysis.significance import (
    PairedTest,
    Verdict,
    collapse_would_show,
    detectable_drop,
    paired_test,
    verdicts,
)

POOLED_SHARE = 0.2
"""This share of the false alarms goes to the pools, where there are several evals."""


class MeanVerdict(NamedTuple):
    verdict: Verdict
    detectable_drop: float | None
    could_fail: bool
    """A fall of every row to 0 would be significant, alone or in its pool."""


def judge_means(
    evals: Sequence[Sequence[PairedTest]], alpha: float, metrics: Sequence[PairedTest] = ()
) -> tuple[list[list[MeanVerdict]], list[Verdict]]:
    """Return a verdict for each scorer of each eval, and one for each metric.

    Each scorer is tested alone, and then pooled with those that have the same place in the other
    evals. A pool so holds each row once, which keeps its rows independent. Metrics share the
    false alarms, and join no pool.
    """
    tests = [test for scorers in evals for test in scorers]
    places = [place for scorers in evals for place in range(len(scorers))]
    pools = {
        place: [scorers[place] for scorers in evals if place < len(scorers)]
        for place, count in Counter(places).items()
        if count > 1
    }
    own_alpha = alpha * (1 - POOLED_SHARE) if pools else alpha
    pool_alpha = alpha * POOLED_SHARE / max(len(pools), 1)
    judged = verdicts([*tests, *metrics], own_alpha)
    alone = judged[: len(tests)]
    # A scorer that regressed alone would carry its pool, and get the others blamed.
    fallen = [] if "regressed" in alone else [p for p in pools if _fell(pools[p], pool_alpha)]
    able = [place for place in pools if collapse_would_show(pools[place], pool_alpha)]

    def judge(test: PairedTest, place: int, verdict: Verdict) -> MeanVerdict:
        if place in fallen and (test.delta or 0) < 0:
            verdict = "regressed"
        if verdict != "within_noise":
            return MeanVerdict(verdict, None, could_fail=True)
        drop = detectable_drop(test, len(judged), own_alpha)
        return MeanVerdict(verdict, drop, could_fail=drop is not None or place in able)

    found = map(judge, tests, places, alone)
    return [[next(found) for _ in scorers] for scorers in evals], judged[len(tests) :]


def _fell(pool: Sequence[PairedTest], alpha: float) -> bool:
    if all((test.delta or 0) >= 0 for test in pool):
        return False
    pairs: Counter[Pair] = Counter()
    for test in pool:
        pairs.update(test.pairs)
    pooled = paired_test(pairs)
    return (pooled.delta or 0) < 0 and pooled.p_value <= alpha
