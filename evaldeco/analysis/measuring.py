"""Take a metric over a run's rows, and say how well those rows pin it down."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from math import fsum, hypot, sqrt
from statistics import pstdev
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128_intdigest

from evaldeco.analysis.intervals import interval
from evaldeco.metrics.classification import from_rate, shares_of, stored_class, value_of
from evaldeco.records.media import without_contents
from evaldeco.records.metrics import Formula, MetricStats
from evaldeco.records.rows import RowResult, Trial

HALVES = 256
_BITS = bytes.maketrans(b"01", b"\0\1")

Prediction = tuple[Any, Any]
"""A metric sees a trial as a key for its row and a key for its output."""
Counts = Mapping[Prediction, int]


class MetricError(Exception):
    """A metric cannot be taken on these rows."""


class Measure(Protocol):
    """A measure is a metric as a function of counts, which is quick to take on many resamples."""

    def row_key(self, row: RowResult) -> Hashable:
        """Return a key that rows share if the metric cannot tell them apart."""

    def output_key(self, stored: bytes) -> Hashable:
        """Return such a key for an output. That of a crash is None."""

    def value(self, counts: Counts) -> float | None:
        """Return the metric, or raise MetricError."""


class BuiltIn:
    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def row_key(self, row: RowResult) -> str:
        if name := stored_class(bytes(row.expected)):
            return name
        shown = bytes(row.expected).decode() or "missing"
        raise MetricError(
            f"row {row.position + 1} expects no class: its expected value is {shown:.60}. "
            "A class is a text, a number, a bool or an enum."
        )

    def output_key(self, stored: bytes) -> str | None:
        return stored_class(stored)

    def value(self, counts: Counts) -> float | None:
        return value_of(self.formula, counts)


def for_metrics(row: RowResult) -> RowResult:
    """Return the row without its traces and scores, which no metric reads."""
    return replace(row, trials=[Trial(t.output, 0, {}, t.number, t.error) for t in row.trials])


def output_json(stored: bytes) -> bytes | None:
    """Return the same JSON for equal outputs, wherever they were kept, or None for a crash."""
    if stored == b"null":
        return None
    return msgspec.json.encode(msgspec.json.decode(without_contents(stored)), order="sorted")


def outputs_of(measure: Measure, row: RowResult) -> list[Hashable]:
    return [measure.output_key(bytes(trial.output)) for trial in row.trials]


def counts_of(measure: Measure, rows: Iterable[RowResult]) -> Counter[Prediction]:
    return Counter(_predictions(measure, rows))


def _predictions(measure: Measure, rows: Iterable[RowResult]) -> Iterator[Prediction]:
    return ((measure.row_key(row), key) for row in rows for key in outputs_of(measure, row))


def value_or_none(measure: Measure, counts: Counts) -> float | None:
    """Take the metric on a resample, which may lack the class that it divides by."""
    with suppress(MetricError):
        return measure.value(counts)
    return None


def stats_of(measure: Measure, rows: Sequence[RowResult]) -> MetricStats:
    try:
        counts = counts_of(measure, rows)
        if isinstance(measure, BuiltIn):
            _refuse_structured_outputs(counts, rows)
        value = measure.value(counts) if rows else None
    except MetricError as error:
        return MetricStats(error=str(error))
    if value is None:
        return MetricStats()
    if isinstance(measure, BuiltIn):
        return MetricStats(value, _formula_interval(measure.formula, counts, len(rows), value))
    # A statistic varies among random halves of the rows as much as among fresh sets of rows.
    halves = _halves(measure, rows)
    known = [each for each in halves if each is not None]
    stderr = pstdev(known) if len(known) > 1 and len(rows) > 1 else None
    return MetricStats(value, interval(value, stderr, len(rows), binary=False), halves=halves)


def _refuse_structured_outputs(counts: Counts, rows: Sequence[RowResult]) -> None:
    """Refuse a task that never returns a class. One stray answer is just a wrong prediction."""
    if all(given is None for _, given in counts):
        for output in (bytes(trial.output) for row in rows for trial in row.trials):
            if output.startswith((b"{", b"[")):
                raise MetricError(
                    f"the task returns {output.decode():.60}, which is not a class. "
                    "Return the class alone, or pick it out in a @metric of your own."
                )


def _halves(measure: Measure, rows: Sequence[RowResult]) -> tuple[float | None, ...]:
    """Take the metric on halves that depend on the rows' ids alone, so that runs share them."""
    trials = list(_predictions(measure, rows))
    flips = b"".join(_coin_flips(row.id) * len(row.trials) for row in rows)
    values = []
    for half in range(HALVES):
        counts = Counter(compress(trials, flips[half::HALVES]))
        value = value_or_none(measure, counts) if counts else None
        values.append(None if value is None else round(value, 6))
    return tuple(values)


def _coin_flips(row_id: str) -> bytes:
    """Return a byte for each half, which is 1 if the row is in it and 0 if not."""
    first, second = (xxh3_128_intdigest(row_id.encode(), seed) for seed in (0, 1))
    return f"{first << 128 | second:0{HALVES}b}"[::-1].encode().translate(_BITS)


def _formula_interval(
    formula: Formula, counts: Counts, rows: int, value: float
) -> tuple[float, float]:
    """Combine each class's Wilson interval, by adding their reaches in quadrature."""
    trials = sum(counts.values()) / rows
    below, above = [], []
    for hits, chances, weight in shares_of(formula, counts):
        rate = hits / chances if chances else 0.0
        # More trials of the same rows tell no more about other rows.
        bounds = interval(rate, None, round(chances / trials), binary=True) or (0.0, 1.0)
        low, middle, high = (from_rate(formula.kind, x) for x in (bounds[0], rate, bounds[1]))
        below.append(weight * (middle - low))
        above.append(weight * (high - middle))
    # One mistake lowers the F1 of two classes, so their variances may add up to twice as much.
    overlap = sqrt(2) if formula.kind == "f1" else 1
    down, up = (min(overlap * hypot(*reaches), fsum(reaches)) for reaches in (below, above))
    return max(value - down, 0.0), min(value + up, 1.0)
