"""Place the marks of a chart, in percentages of its width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple

from evaldeco.records.runs import Run, ScorerStats

_STEPS = (0.01, 0.02, 0.05, 0.1, 0.25)
_MOST_TICKS = 5
_NUMBER_WIDTH, _DATE_WIDTH = 6, 40
"""A version's number and a date need this much room on the narrowest screen."""


class Point(NamedTuple):
    x: float
    y: float
    top: float
    bottom: float
    run: Run
    stats: ScorerStats


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[float, float]]
    """Each tick gives the height and the score of a grid line."""
    slot: float
    """Each run gets a slot of this width."""

    @property
    def line(self) -> str:
        return _path([(point.x, point.y) for point in self._whole])

    @property
    def versions(self) -> list[tuple[int, Point]]:
        """Number the versions. Their notes go in a key, where any length will do."""
        return list(enumerate((point for point in self.points if point.run.note), start=1))

    @property
    def numbered(self) -> list[tuple[int, Point]]:
        """Return the versions whose number has room under the chart, newest first."""
        placed: list[tuple[int, Point]] = []
        for number, point in reversed(self.versions):
            if not placed or placed[-1][1].x - point.x >= _NUMBER_WIDTH:
                placed.append((number, point))
        return placed

    @property
    def dated(self) -> list[Point]:
        """Return the first, middle and last points, or as many as have room for a date."""
        first, middle, last = self.points[0], self.points[len(self.points) // 2], self.points[-1]
        if min(middle.x - first.x, last.x - middle.x) >= _DATE_WIDTH:
            return [first, middle, last]
        return [first, last] if last.x - first.x >= _DATE_WIDTH else [last]

    @property
    def band(self) -> str:
        tops = [(point.x, point.top) for point in self._whole]
        return _path(tops + [(point.x, point.bottom) for point in reversed(self._whole)])

    @property
    def _whole(self) -> list[Point]:
        return [point for point in self.points if point.run.is_whole]


def score_chart(runs: Sequence[Run], eval_name: str, scorer: str) -> Chart | None:
    """Chart runs that are given oldest first. Each keeps its place in all of an eval's charts."""
    found = [run.eval_named(eval_name).totals.stats.get(scorer) for run in runs]
    scored = [
        (at, stats, stats.mean, stats.interval or (stats.mean, stats.mean))
        for at, stats in enumerate(found)
        if stats and stats.mean is not None
    ]
    if not scored:
        return None
    trend = [bounds for at, _, _, bounds in scored if runs[at].is_whole]
    ticks = _ticks([mean for _, _, mean, _ in scored] + [end for ends in trend for end in ends])

    def y(score: float) -> float:
        return round(100 * min(max((ticks[-1] - score) / (ticks[-1] - ticks[0]), 0), 1), 2)

    slot = 100 / len(runs)
    points = [
        Point(round((at + 0.5) * slot, 2), y(mean), y(high), y(low), runs[at], stats)
        for at, stats, mean, (low, high) in scored
    ]
    return Chart(points, [(y(tick), tick) for tick in ticks], slot)


def sparkline(scores: Sequence[float]) -> list[tuple[float, float]]:
    """Return the points of a trend. Its height stands for at least 0.1, so noise looks flat."""
    if not scores:
        return []
    middle, span = (max(scores) + min(scores)) / 2, max(max(scores) - min(scores), 0.1)
    gaps = max(len(scores) - 1, 1)
    return [
        (round(100 * (1 - age / gaps), 1), round(50 - 100 * (score - middle) / span, 1))
        for age, score in enumerate(reversed(scores))
    ]


def _ticks(scores: Sequence[float]) -> list[float]:
    for step in _STEPS:
        low, high = floor(min(scores) / step + 1e-6), ceil(max(scores) / step - 1e-6)
        if high - low < _MOST_TICKS:
            break
    if low == high:
        low, high = (low - 1, high) if low else (low, high + 1)
    return [round(tick * step, 2) for tick in range(low, high + 1)]


def _path(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
