"""Build the Variants page: which variant of an eval is best, and what each costs and takes."""

from collections.abc import Callable
from math import ceil, floor, log10
from typing import Any, NamedTuple

from evaldeco.analysis.limits import cost_of_a_trial, p95_ms
from evaldeco.analysis.variants import Ranking, Variant, rankings
from evaldeco.records.runs import EvalRecord
from evaldeco.reports import wording
from evaldeco.reports.names import eval_labels
from evaldeco.reports.variants_report import scope_text
from evaldeco.ui.visit import Visit

_STEPS = 4
_CROWDED = 6
"""Points closer than this, in percent of a plot, are set side by side."""


class Point(NamedTuple):
    """A point is a variant's place on a plot, in percent from the top left."""

    number: int
    variant: Variant
    text: str
    x: float
    y: float
    top: float
    bottom: float
    crowding: int
    """So many better variants have their points at nearly the same place."""


class Plot(NamedTuple):
    measure: str
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, float]]


class Entry(NamedTuple):
    variant: Variant
    label: str
    cost: float | None
    p95_ms: float | None


class Family(NamedTuple):
    ranking: Ranking
    scope: str
    entries: list[Entry]
    cheapest: Entry | None
    """The cheapest entry within noise of the best is given if it costs less than the best."""
    plots: list[Plot]


def variants(visit: Visit) -> dict[str, Any]:
    run = visit.run(visit.text("run") or "latest")
    found = visit.remembered("variants", [run], lambda: rankings(visit.data(run)))
    return {"run": run, "families": None if found is None else list(map(_family, found))}


def _family(ranking: Ranking) -> Family:
    labels = eval_labels(ranking.records)
    entries = [
        Entry(variant, labels[record.name], cost_of_a_trial(record), p95_ms(record))
        for variant, record in zip(ranking.variants, ranking.records, strict=True)
    ]
    best_cost = entries[0].cost or 0
    cheaper = [
        each
        for each in entries
        if each.variant.place == "within_noise" and each.cost is not None and each.cost < best_cost
    ]
    plots = [
        _plot(ranking, "cost a trial", cost_of_a_trial, wording.cost_text),
        _plot(ranking, "p95 latency", p95_ms, wording.duration_text),
    ]
    cheapest = min(cheaper, key=lambda each: each.cost or 0, default=None)
    return Family(ranking, scope_text(ranking), entries, cheapest, list(filter(None, plots)))


def _plot(
    ranking: Ranking,
    measure: str,
    value_of: Callable[[EvalRecord], float | None],
    text_of: Callable[[float], str],
) -> Plot | None:
    """Lay out the score against one measure, for the variants that have both."""
    known = [
        (number, variant, value, variant.score, variant.interval or (variant.score, variant.score))
        for number, variant in enumerate(ranking.variants, start=1)
        if variant.score is not None and (value := value_of(variant.record)) is not None
    ]
    if not (most := max((value for _, _, value, _, _ in known), default=0)):
        return None
    magnitude = 10 ** floor(log10(most))
    right = ceil(most / magnitude) * magnitude
    lowest = min(floor(min(low for *_, (low, _) in known) * 5) / 5, 0.8)

    def y_of(score: float) -> float:
        return round(100 * (1 - score) / (1 - lowest), 1)

    points: list[Point] = []
    for number, variant, value, score, (low, high) in known:
        x, y = round(100 * value / right, 1), y_of(score)
        near = [p for p in points if max(abs(p.x - x), abs(p.y - y) / 2) < _CROWDED]
        points.append(
            Point(number, variant, text_of(value), x, y, y_of(high), y_of(low), len(near))
        )
    scores = [lowest + (1 - lowest) * step / _STEPS for step in range(_STEPS + 1)]
    x_ticks = [(0.0, "0"), (50, text_of(right / 2)), (100, text_of(right))]
    return Plot(measure, points, x_ticks, [(y_of(score), score) for score in scores])
