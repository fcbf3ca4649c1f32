"""Where the marks of a chart go, as percentages of its width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple

from evaldeco.records.runs import Run, ScorerStats
from evaldeco.reports.wording import cut_middle

_STEPS = (0.01, 0.02, 0.05, 0.1, 0.25)
_MOST_TICKS = 5
_LABEL_LINES = 3
_LABEL_LENGTH = 22
_CHARACTER_WIDTH = 0.62


class Label(NamedTuple):
    text: str
    x: float
    line: int


class Point(NamedTuple):
    x: float
    y: float
    top: float
    bottom: float
    run: Run
    stats: ScorerStats
    label: Label | None


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[float, float]]
    """Each with its score."""
    slot: float
    """The width of one run."""

    @property
    def line(self) -> str:
        return _path([(point.x, point.y) for point in self._whole])

    @property
    def label_lines(self) -> int:
        return 1 + max((point.label.line for point in self.points if point.label), default=0)

    @property
    def band(self) -> str:
        tops = [(point.x, point.top) for point in self._whole]
        return _path(tops + [(point.x, point.bottom) for point in reversed(self._whole)])

    @property
    def _whole(self) -> list[Point]:
        return [point for point in self.points if is_whole(point.run)]


def is_whole(run: Run) -> bool:
    """A score over some of the rows is marked, and no part of a trend."""
    return run.status == "complete" and not run.partial


def score_chart(runs: Sequence[Run], eval_name: str, scorer: str) -> Chart | None:
    """`runs` are oldest first. Each keeps its place, so the charts of one eval line up."""
    found = [run.eval_named(eval_name).totals.stats.get(scorer) for run in runs]
    scored = [
        (at, stats, stats.mean, stats.interval or (stats.mean, stats.mean))
        for at, stats in enumerate(found)
        if stats and stats.mean is not None
    ]
    if not scored:
        return None
    trend = [bounds for at, _, _, bounds in scored if is_whole(runs[at])]
    ticks = _ticks([mean for _, _, mean, _ in scored] + [end for ends in trend for end in ends])

    def y(score: float) -> float:
        return round(100 * min(max((ticks[-1] - score) / (ticks[-1] - ticks[0]), 0), 1), 2)

    slot, points, taken_from = 100 / len(runs), [], [float("inf")] * _LABEL_LINES
    for at, stats, mean, (low, high) in reversed(scored):
        x = round((at + 0.5) * slot, 2)
        # A label goes on the first line with room for it. The newest get theirs first.
        label = cut_middle(runs[at].note or "", _LABEL_LENGTH)
        width = (len(label) + 2) * _CHARACTER_WIDTH
        left = min(x - width / 2, 103 - width)  # It may reach into the margin.
        free = [line for line, edge in enumerate(taken_from) if label and left + width <= edge]
        if free:
            taken_from[free[0]] = left
        placed = Label(label, round(left + width / 2, 2), free[0]) if free else None
        points.append(Point(x, y(mean), y(high), y(low), runs[at], stats, placed))
    return Chart(points[::-1], [(y(tick), tick) for tick in ticks], slot)


def sparkline(scores: Sequence[float]) -> list[tuple[float, float]]:
    """Its height stands for at least 0.1, so that noise looks flat."""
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
