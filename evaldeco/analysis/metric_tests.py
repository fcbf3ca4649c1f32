"""Test whether a metric's change between two runs is more than noise."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import chain, combinations, islice
from math import comb
from operator import itemgetter
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple

from evaldeco.analysis.grading import ROUNDING
from evaldeco.analysis.measuring import (
    Counts,
    Measure,
    MetricError,
    Prediction,
    outputs_of,
    value_or_none,
)
from evaldeco.analysis.permutation import normal_cdf
from evaldeco.records.metrics import MetricStats, MetricTest
from evaldeco.records.rows import RowResult

MOST_DEALS = 2000
FEWEST_DEALS = 200
MOST_WORK = 1_000_000
"""Fewer deals are made where they would together handle more predictions than this."""
ENOUGH_AS_EXTREME = 40
"""Dealing stops once so many are as extreme as the real runs (Besag and Clifford, 1991)."""
MOST_LISTED_SPLITS = 20
"""Where a row's outputs split in no more ways than this, a deal picks from a list of them."""

RowPair = tuple[RowResult, RowResult]


class _Row(NamedTuple):
    """A row is reduced to its key, and the keys of its outputs in each run."""

    key: Hashable
    old: tuple[Hashable, ...]
    new: tuple[Hashable, ...]


_Split = tuple[list[Prediction], list[Prediction]]
"""A split gives some of one row's predictions to the earlier run, and the rest to the later."""


def permutation_test(measure: Measure, pairs: Sequence[RowPair]) -> MetricTest:
    """Deal each row's outputs between the runs at random, and count the deals that move as far.

    If the app has not changed, the real runs are one such deal, whatever the metric computes.
    """
    rows = _keyed(measure, pairs)
    before, after = _values(measure, rows)
    if before is None or after is None or abs(after - before) <= ROUNDING:
        return MetricTest(before, after)
    varying = [row for row in rows if len({*row.old, *row.new}) > 1]
    most = _most_trials(rows)
    fixed = _counts([_split(row, most) for row in rows if len({*row.old, *row.new}) == 1])
    work = len(fixed[0]) + sum(len(old) + len(new) for _, old, new in varying)
    deals = min(max(MOST_WORK // work, FEWEST_DEALS), MOST_DEALS)
    size, sign = abs(after - before), 1 if after > before else -1
    moves, extreme = list[float](), 0
    for splits in islice(_deals(varying, most), deals):
        old, new = (value_or_none(measure, counts) for counts in _counts(splits, fixed))
        # A deal on which the metric is undefined counts against the change.
        moves.append(size if old is None or new is None else sign * (new - old))
        if moves[-1] >= size - ROUNDING:
            extreme += 1
        if extreme == ENOUGH_AS_EXTREME:
            break
    p_value, spread = (extreme + 1) / (len(moves) + 1), pstdev(moves)
    if not extreme and len(varying) > 100 and spread:  # With so many rows, deals are near normal.
        p_value = min(p_value, normal_cdf((fmean(moves) - size) / spread))
    return MetricTest(before, after, spread, p_value)


def halves_test(before: MetricStats, after: MetricStats) -> MetricTest:
    """Test a user's metric from its stored values, for two runs of the same rows.

    The p-value is the share of the halves that do not move as the whole does. For a mean, that
    equals the share of sign flips that move as far, and so it is the permutation test's p-value.
    """
    if before.value is None or after.value is None or abs(after.value - before.value) <= ROUNDING:
        return MetricTest(before.value, after.value)
    sign = 1 if after.value > before.value else -1
    moves = [
        0.0 if old is None or new is None else sign * (new - old)
        for old, new in zip(before.halves, after.halves, strict=False)
    ]
    p_value = (sum(move <= ROUNDING for move in moves) + 1) / (len(moves) + 1)
    return MetricTest(before.value, after.value, pstdev(moves) if moves else None, p_value)


def paired_values(measure: Measure, pairs: Sequence[RowPair]) -> list[float | None]:
    """Return the metric before and after, over these rows."""
    return _values(measure, _keyed(measure, pairs))


def _keyed(measure: Measure, pairs: Sequence[RowPair]) -> list[_Row]:
    """Return no rows if the metric cannot read one of them."""
    try:
        # The earlier run may be a baseline file, which lacks inputs, so its row gives no key.
        rows = [
            _Row(measure.row_key(new), *(_sorted(outputs_of(measure, row)) for row in (old, new)))
            for old, new in sorted(pairs, key=lambda pair: pair[1].id)
        ]
    except MetricError:
        return []
    return sorted(rows, key=itemgetter(0))  # A user's metric sorts each deal, quickest if in order.


def _values(measure: Measure, rows: Sequence[_Row]) -> list[float | None]:
    if not rows:
        return [None, None]
    most = _most_trials(rows)
    splits = [_split(row, most) for row in rows]
    return [value_or_none(measure, counts) for counts in _counts(splits)]


def _most_trials(rows: Sequence[_Row]) -> tuple[int, int]:
    return max(len(row.old) for row in rows), max(len(row.new) for row in rows)


def _split(row: _Row, most: tuple[int, int]) -> _Split:
    """Return a row's predictions. Rows weigh alike, so those with fewer trials repeat theirs."""
    return (
        [(row.key, each) for each in row.old] * (most[0] // len(row.old)),
        [(row.key, each) for each in row.new] * (most[1] // len(row.new)),
    )


def _counts(
    splits: Sequence[_Split], start: Sequence[Counts] = ({}, {})
) -> list[Counter[Prediction]]:
    """Count each run's predictions, on top of those in `start`."""
    sides = [Counter(counts) for counts in start]
    for side, counts in enumerate(sides):
        counts.update(chain.from_iterable(map(itemgetter(side), splits)))
    return sides


def _deals(rows: Sequence[_Row], most: tuple[int, int]) -> Iterator[list[_Split]]:
    """Yield seeded deals without end. Each split of a row's outputs is as likely as any other."""
    random = Random(0)

    @cache
    def every_split(row: _Row) -> list[_Split]:
        places = range(len(row.old + row.new))
        return [_split(_dealt(row, old), most) for old in combinations(places, len(row.old))]

    def random_split(row: _Row) -> _Split:
        places = range(len(row.old + row.new))
        return _split(_dealt(row, random.sample(places, len(row.old))), most)

    if comb(sum(most), most[0]) > MOST_LISTED_SPLITS:
        while True:
            yield [random_split(row) for row in rows]
    choices = [every_split(row) for row in rows]
    while True:
        yield [splits[int(random.random() * len(splits))] for splits in choices]


def _dealt(row: _Row, places: Sequence[int]) -> _Row:
    """Give the earlier run the outputs at these places among all of the row's."""
    pooled = row.old + row.new
    rest = [each for place, each in enumerate(pooled) if place not in places]
    return _Row(row.key, tuple([pooled[place] for place in places]), tuple(rest))


def _sorted(outputs: list[Hashable]) -> tuple[Hashable, ...]:
    """Order a row's outputs, since which trial gave which must not reach the seeded deals."""
    return tuple(sorted(outputs, key=repr) if len(outputs) > 1 else outputs)
