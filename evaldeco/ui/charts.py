"""Where the marks of a chart go, as percentages of its width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, inf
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
        return [point for point in self.points if point.run.is_whole]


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
    trend = [bounds for at, _, _, bounds in scored if runs[at].is_whole]
    ticks = _ticks([mean for _, _, mean, _ in scored] + [end for ends in trend for end in ends])

    def y(score: float) -> float:
        return round(100 * min(max((ticks[-1] - score) / (ticks[-1] - ticks[0]), 0), 1), 2)

    slot, points, labels = 100 / len(runs), [], _LabelLines()
    for at, stats, mean, (low, high) in reversed(scored):  # The newest get their labels first.
        x = round((at + 0.5) * slot, 2)
        label = labels.place(note, x) if (note := runs[at].note) else None
        points.append(Point(x, y(mean), y(high), y(low), runs[at], stats, label))
    return Chart(points[::-1], [(y(tick), tick) for tick in ticks], slot)


class _LabelLines:
    """The lines under a chart, which fill up from the right."""

    def __init__(self) -> None:
        self._taken_from = [inf] * _LABEL_LINES

    def place(self, note: str, x: float) -> Label | None:
        """On the first line with room for it, if any has."""
        text = cut_middle(note, _LABEL_LENGTH)
        width = (len(text) + 2) * _CHARACTER_WIDTH
        left = min(x - width / 2, 103 - width)  # It may reach into the margin.
        for line, edge in enumerate(self._taken_from):
            if left + width <= edge:
                self._taken_from[line] = left
                return Label(text, round(left + width / 2, 2), line)
        return None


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
