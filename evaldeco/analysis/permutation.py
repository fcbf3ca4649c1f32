"""Work out the p-value of the permutation test that shuffles trials within each row.

If nothing changed, each of a row's trials could have fallen to either run. The shuffles are counted
exactly where that is cheap or needed, and a normal curve stands in for the other rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import cbrt, comb, erfc, exp, fsum, lgamma, log, remainder, sqrt
from random import Random
from typing import NamedTuple

from evaldeco.analysis.grading import ROUNDING

Pair = tuple[tuple[float, ...], tuple[float, ...]]
"""A pair holds one row's trial scores, before and after."""

_FINEST_STEP = 1e-12
_SMALLEST_P = 1e-300
_NEGLIGIBLE = 1e-24  # a total less likely than this is not carried through a convolution
_NORMAL_JUMPS = 6  # a normal sum's variance is this many squared jumps: 24 equal one-trial rows
_CONVOLUTION_WORK = 200_000  # multiplications
_ROW_WORK = 20_000  # multiplications, for each distinct score of a row
_SAMPLING_WORK = 1_000_000  # trials drawn


class _Row(NamedTuple):
    """A row stands for `repeats` equal rows whose trials disagree.

    Its moments are those of the difference between the runs, when its trials are shuffled.
    """

    jump: float  # the most that swapping two trials moves the difference
    variance: float
    third_moment: float
    difference: float
    repeats: int
    before: tuple[float, ...]
    after: tuple[float, ...]

    def pulls(self) -> list[float]:
        """Return what each trial would add to the difference in the later run, its own first."""
        scores = self.after + self.before
        lowest, weight = min(scores), 1 / len(self.before) + 1 / len(self.after)
        return [(score - lowest) * weight for score in scores]


def chance_of_drop(pairs: Mapping[Pair, int], *, reverse: bool = False) -> float:
    """Return the chance that shuffling each row's trials gives a total difference this low.

    `reverse` swaps the runs, to test a rise. The result does not depend on the order of the rows.
    """
    rows = _varying_rows(pairs, reverse)
    if not rows:
        return 1.0
    if all(_is_coin_flip(row, rows[0].jump) for row in rows):
        rose = sum(row.repeats for row in rows if row.difference > 0)
        chance = _binomial_cdf(rose, sum(row.repeats for row in rows))
    elif _affordable(rows, step := _lattice(rows)):
        chance = _lower_tail(rows, step, [])
    else:
        counted, normal = _split(rows)
        chance = _lower_tail(counted, _grid(counted), normal)
    return min(max(chance, _SMALLEST_P), 1.0)


def difference_variance(scores: Sequence[float], n: int, m: int) -> float:
    """Return the variance of a difference of means when `scores` are dealt into n and m."""
    return _central_sum(scores, 2) / (n + m - 1) * (1 / n + 1 / m)


def normal_cdf(z: float) -> float:
    return erfc(-z / sqrt(2)) / 2


def _central_sum(scores: Sequence[float], power: int) -> float:
    mean = fsum(scores) / len(scores)
    return fsum([(score - mean) ** power for score in scores])


def _varying_rows(pairs: Mapping[Pair, int], reverse: bool) -> list[_Row]:
    """Return the rows that a shuffle can change, in a fixed order with the smallest jump first."""
    rows = []
    for (before, after), repeats in pairs.items():
        if reverse:
            before, after = after, before
        n, m = len(before), len(after)
        if n == m == 1:  # the usual case, three times faster
            difference = after[0] - before[0]
            spread, variance, third = abs(difference), difference**2, 0.0
        else:
            scores = before + after
            difference = fsum(after) / m - fsum(before) / n
            spread, variance = max(scores) - min(scores), difference_variance(scores, n, m)
            lean = (n - m) * (1 / n + 1 / m) ** 2 / (n + m - 1) / (n + m - 2)
            third = lean and lean * _central_sum(scores, 3)
        if spread > ROUNDING:
            jump = spread * (1 / n + 1 / m)
            rows.append(_Row(jump, variance, third, difference, repeats, before, after))
    rows.sort()
    return rows


def _is_coin_flip(row: _Row, jump: float) -> bool:
    return len(row.before) == len(row.after) == 1 and abs(row.jump - jump) < _FINEST_STEP


def _binomial_cdf(heads: int, flips: int) -> float:
    """Return the chance of at most so many heads, which is McNemar's exact test."""
    if flips <= 1000:
        return sum(comb(flips, k) for k in range(heads + 1)) / (1 << flips)
    scale = lgamma(flips + 1) - flips * log(2)
    return fsum(exp(scale - lgamma(k + 1) - lgamma(flips - k + 1)) for k in range(heads + 1))


def _split(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """Return the rows that are too few or too large for a normal curve, and those that fit it."""
    variance = roughness = 0.0
    end = 0
    for index, row in enumerate(rows, 1):
        variance += row.repeats * row.variance
        roughness += row.repeats * row.variance * row.jump**2
        # Never cut between equal jumps: they are ordered by the very outcome under test.
        if variance**2 >= _NORMAL_JUMPS * roughness and (
            index == len(rows) or rows[index].jump > row.jump
        ):
            end = index
    return rows[end:], rows[:end]


def _lattice(rows: Iterable[_Row]) -> float:
    """Return the largest step that divides every pull, by Euclid's algorithm."""
    step = 0.0
    for row in rows:
        for pull in sorted(set(row.pulls())):
            while pull > ROUNDING:
                step, pull = pull, abs(remainder(step, pull))
        if step < 1e-4:  # below this, the rounding error of each remainder outgrows ROUNDING
            return _FINEST_STEP
    return step


def _affordable(rows: Iterable[_Row], step: float) -> bool:
    """Say whether convolving the rows' differences, rounded to `step`, is within the budget."""
    work = width = 0.0
    totals = 1.0
    for row in rows:
        n, m = len(row.before), len(row.after)
        pulls = sorted(row.pulls())
        span = (sum(pulls[-m:]) - sum(pulls[:m])) / step
        outcomes = min(comb(n + m, m), span + 1)
        for _ in range(row.repeats):
            work += totals * outcomes
            width += span
            totals = min(totals * outcomes, width + 1)
            if work > _CONVOLUTION_WORK:
                return False
    return True


def _grid(rows: list[_Row]) -> float:
    """Return the finest affordable step, but never one whose rounding passes 5% of the noise."""
    step = _lattice(rows)
    if _affordable(rows, step):
        return step
    variance = fsum(row.repeats * row.variance for row in rows)
    coarsest = 0.05 * sqrt(12 * variance / sum(row.repeats for row in rows))
    if step >= coarsest:
        return step
    step = coarsest
    while step > _FINEST_STEP and _affordable(rows, step / 1.25):
        step /= 1.25
    return step


def _lower_tail(counted: list[_Row], step: float, normal: list[_Row]) -> float:
    """Convolve the `counted` rows on a grid, then add the `normal` ones as one curve.

    What was seen is rounded just as its shuffles are, so a coarse grid keeps the test valid.
    """
    counted = [row for row in counted for _ in range(row.repeats)]
    random = Random(0)
    draws = min(20_000, max(200, _SAMPLING_WORK // (1 + sum(len(row.after) for row in counted))))
    totals = {0: 1.0}  # by steps above the total that was seen
    for row in counted:
        size, unit = len(row.after), _lattice([row])
        ticks = [round(pull / unit) for pull in row.pulls()]
        sums = _every_sum(ticks, size) or _sampled_sums(ticks, size, draws, random)
        ways, seen = sum(sums.values()), round(sum(ticks[:size]) * unit / step)
        outcomes: defaultdict[int, float] = defaultdict(float)
        for total, count in sums.items():
            outcomes[round(total * unit / step) - seen] += count / ways
        totals = _convolve(totals, outcomes)

    if not normal:
        tail = [chance for total, chance in totals.items() if total * step <= ROUNDING]
        return max(fsum(tail), _NEGLIGIBLE)
    variance = fsum([row.repeats * row.variance for row in normal])
    skew = fsum([row.repeats * row.third_moment for row in normal]) / variance**1.5
    edge = fsum([row.repeats * row.difference for row in normal]) + _stair(normal, variance) / 2
    return fsum(
        chance * _skewed_cdf((edge - total * step) / sqrt(variance), skew)
        for total, chance in totals.items()
    )


def _convolve(first: Mapping[int, float], second: Mapping[int, float]) -> dict[int, float]:
    totals: defaultdict[int, float] = defaultdict(float)
    for shift, weight in second.items():
        for total, chance in first.items():
            totals[total + shift] += chance * weight
    return {total: chance for total, chance in totals.items() if chance > _NEGLIGIBLE}


def _every_sum(ticks: list[int], size: int) -> Mapping[int, int] | None:
    """Count the ways in which `size` ticks reach each sum, or return None if that is too slow."""
    ways = {(0, 0): 1}
    left = len(ticks)
    for tick, copies in sorted(Counter(ticks).items()):
        if len(ways) * min(copies, size) > _ROW_WORK:
            return None
        left -= copies
        grown: defaultdict[tuple[int, int], int] = defaultdict(int)
        for (taken, total), count in ways.items():
            for more in range(max(0, size - taken - left), min(copies, size - taken) + 1):
                grown[taken + more, total + more * tick] += count * comb(copies, more)
        ways = grown
    return {total: count for (_, total), count in ways.items()}


def _sampled_sums(ticks: list[int], size: int, draws: int, random: Random) -> Mapping[int, int]:
    """Count the sums of random deals. The real deal is one of them, which keeps the test valid."""
    deck = sorted(ticks)
    return Counter([sum(ticks[:size]), *(sum(random.sample(deck, size)) for _ in range(draws))])


def _stair(rows: list[_Row], variance: float) -> float:
    """Return the gap between the totals that the rows can reach, for the continuity correction.

    Scores that are nearly all near 0 or 1 bunch a whole jump apart, though no step divides them.
    """
    below = 0.0
    for typical in rows:
        below += typical.repeats * typical.variance
        if below >= variance / 2:
            break
    blur = 0.0
    for row in reversed(rows):
        strays = [remainder(pull, typical.jump) for pull in row.pulls()]
        blur += row.repeats * _central_sum(strays, 2) / 2
        if blur > (typical.jump / 3) ** 2:
            return _lattice(rows)
    return typical.jump


def _skewed_cdf(z: float, skew: float) -> float:
    """Bend the normal curve to a skew, by Wilson-Hilferty in the long tail, else Cornish-Fisher."""
    if skew * z > ROUNDING:
        return normal_cdf((cbrt(1 + skew * z / 2) - 1) * 6 / skew + skew / 6)
    return normal_cdf(z - skew * (z * z - 1) / 6)
