"""Work out shares of labelled outputs, each with its 95% interval."""

from collections.abc import Mapping
from typing import NamedTuple

from evaldeco.analysis.intervals import interval

PairCounts = Mapping[tuple[str, str], int]
"""Outputs are counted by their label and the scorer's verdict."""


class Rate(NamedTuple):
    value: float
    interval: tuple[float, float]


def rate(hits: float, total: int) -> Rate | None:
    """Return a share with its Wilson interval, or None for a share of nothing."""
    bounds = interval(hits / total, None, total, binary=True) if total else None
    return Rate(hits / total, bounds) if bounds else None


def matching_rate(pairs: PairCounts, label: str) -> Rate | None:
    """Return the share of the outputs with this label that got the same verdict."""
    labelled = sum(count for (given, _), count in pairs.items() if given == label)
    return rate(pairs.get((label, label), 0), labelled)
