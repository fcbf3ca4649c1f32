"""Test whether a scorer's change between two runs is more than noise, and what noise could hide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import comb, fsum, hypot, log, sqrt
from typing import Literal

from evaldeco.analysis.grading import ROUNDING
from evaldeco.analysis.permutation import (
    Pair,
    chance_of_drop,
    difference_variance,
    normal_cdf,
)
from evaldeco.records.runs import ScorerStats

ALPHA = 0.05
THRESHOLD = 0.001
"""The `threshold` gate counts no smaller fall than this."""
_Z_80 = 0.8416212335729143

Verdict = Literal["regressed", "improved", "within_noise", "unchanged"]


@dataclass(frozen=True)
class PairedTest:
    """A test describes one scorer's change over the rows that two runs share."""

    delta: float | None
    stderr: float | None
    p_value: float
    moved: bool
    pairs: Mapping[Pair, int] = field(repr=False, compare=False)


def is_fall(delta: float | None) -> bool:
    return delta is not None and delta <= -THRESHOLD + 1e-12


def paired_test(pairs: Mapping[Pair, int]) -> PairedTest:
    """Test a count of rows by their (before, after) trial scores, in the direction they moved."""
    pairs = _with_sorted_trials(pairs)
    rows = sum(pairs.values())
    if not rows:
        return PairedTest(None, None, 1.0, moved=False, pairs=pairs)
    differences = [
        (fsum(after) / len(after) - fsum(before) / len(before), count)
        for (before, after), count in pairs.items()
    ]
    total = fsum([difference * count for difference, count in differences])
    moved = any(abs(difference) > ROUNDING for difference, _ in differences)
    delta = total / rows if moved and abs(total) > ROUNDING else 0.0
    squares = fsum([(difference - delta) ** 2 * count for difference, count in differences])
    return PairedTest(
        delta=delta,
        stderr=sqrt(squares / (rows - 1) / rows) if rows > 1 else None,
        p_value=chance_of_drop(pairs, reverse=delta > 0) if delta else 1.0,
        moved=moved,
        pairs=pairs,
    )


def unpaired_test(before: ScorerStats, after: ScorerStats) -> PairedTest:
    """Test whole means, for runs with no row in common, as if rows were shuffled between them."""
    if before.mean is None or after.mean is None:
        return PairedTest(None, None, 1.0, moved=False, pairs={})
    delta = after.mean - before.mean
    stderr = None
    if before.stderr is not None and after.stderr is not None:
        stderr = hypot(before.stderr, after.stderr)
    if abs(delta) <= ROUNDING:
        return PairedTest(0.0, stderr, 1.0, moved=False, pairs={})
    weight = 1 / before.scored + 1 / after.scored
    within = sum((run.stderr or 0) ** 2 * run.scored * (run.scored - 1) for run in (before, after))
    variance = (within * weight + delta**2) / (before.scored + after.scored - 1)
    # The rows are not at hand, so correct for continuity as if each scored 0 or 1.
    p_value = normal_cdf((weight / 2 - abs(delta)) / sqrt(variance))
    return PairedTest(delta, stderr, p_value, moved=True, pairs={})


def verdicts(tests: Sequence[PairedTest], alpha: float = ALPHA) -> list[Verdict]:
    """Judge all the scorers of a diff together, with Holm's correction.

    Each direction gets its own pass. In a shared one, a scorer that rose by chance would lower the
    bar for one that fell by chance, and false alarms could pass 5%.
    """
    found: list[Verdict] = [
        "within_noise" if test.moved or test.delta is None else "unchanged" for test in tests
    ]
    directions: dict[Verdict, int] = {"regressed": -1, "improved": 1}
    for verdict, sign in directions.items():
        ranked = sorted(
            (test.p_value, index)
            for index, test in enumerate(tests)
            if test.delta and test.delta * sign > 0
        )
        for rank, (p_value, index) in enumerate(ranked):
            if p_value > alpha / (len(tests) - rank) * (1 + ROUNDING):
                break
            found[index] = verdict
    return found


def detectable_drop(test: PairedTest, scorer_count: int, alpha: float = ALPHA) -> float | None:
    """Return a drop in the mean that this suite would call `regressed` at least 80% of the time.

    It assumes the drop that is hardest to see, in which a random share of the rows or trials falls
    to 0. None if not even a fall of every row to 0 would be significant, or no row is paired.
    """
    alpha /= scorer_count
    if not collapse_would_show([test], alpha):
        return None

    # Sums over rows: what there is to lose, and the variance that losing it would add to the
    # total difference (`luck`, from which rows fall) and to its permutations (`shuffle`).
    height = noise = luck = shuffle = steps = 0.0
    for (before, after), count in test.pairs.items():
        n, m = len(before), len(after)
        square = count * fsum([score * score for score in before]) / n
        height += count * fsum(before) / n
        luck += square
        shuffle += square / n
        steps += square * (1 / n + 1 / m)
        noise += count * difference_variance(before + after, n, m)

    def detected(share: float) -> bool:
        unlucky_drop = share * height - _Z_80 * sqrt(noise + share * (1 - share) * luck)
        continuity = steps / height / 2
        return normal_cdf((continuity - unlucky_drop) / sqrt(noise + share * shuffle)) <= alpha

    missed, caught = 0.0, 1.0
    for _ in range(40):
        share = (missed + caught) / 2
        missed, caught = (missed, share) if detected(share) else (share, caught)
    return caught * height / sum(test.pairs.values())


def collapse_would_show(tests: Sequence[PairedTest], alpha: float) -> bool:
    """Say whether it would be significant if all the rows of these tests fell to 0."""
    return fsum(_log_p_of_collapse(test.pairs) for test in tests) <= log(alpha) + ROUNDING


def _with_sorted_trials(pairs: Mapping[Pair, int]) -> dict[Pair, int]:
    """Sort each side's trials, so that their order cannot reach the seeded draws or rounding."""
    merged: dict[Pair, int] = {}
    for pair, count in pairs.items():
        before, after = pair
        if len(before) > 1 or len(after) > 1:
            pair = tuple(sorted(before)), tuple(sorted(after))
        merged[pair] = merged.get(pair, 0) + count
    return merged


def _log_p_of_collapse(pairs: Mapping[Pair, int]) -> float:
    """Return the log of the p-value had every trial of the second run scored 0."""
    total = 0.0
    for (before, after), count in pairs.items():
        zeros, m = sum(score <= ROUNDING for score in before), len(after)
        total += count * (log(comb(zeros + m, m)) - log(comb(len(before) + m, m)))
    return total
