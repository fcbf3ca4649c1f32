"""Work out precision, recall and F1 from the counts of a confusion matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import fsum
from typing import Any, NamedTuple

import msgspec

from evaldeco.records.metrics import Formula, MetricKind
from evaldeco.records.values import dump
from evaldeco.scorers.values import label_key

ConfusionCounts = Mapping[tuple[Any, Any], int]
"""Predictions are counted by their expected and predicted class. A crash predicts None."""


class Share(NamedTuple):
    """One class has these right answers, out of so many chances, and this weight in the average."""

    hits: float
    chances: float
    weight: float


def class_of(value: Any) -> str | None:
    """Return the class that a value names, or None if it is not a text, number, bool or enum."""
    return stored_class(dump(value))


@lru_cache(maxsize=4096)
def stored_class(stored: bytes) -> str | None:
    """Return the class that a stored value names. Case and outer spaces do not count."""
    value = msgspec.json.decode(stored or b"null")
    if isinstance(value, dict):
        value = value["value"] if value.get("$type") == "numpy" else value.get("$value")
    return (label_key(value) or None) if isinstance(value, str | int | float) else None


def shares_of(formula: Formula, confusion: ConfusionCounts) -> list[Share]:
    """Return the terms of the formula's average, or none if no row has any of its classes."""
    hits: Counter[str] = Counter()
    actual: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for (wanted, given), count in confusion.items():
        actual[wanted] += count
        predicted[given] += count
        if given == wanted:
            hits[wanted] += count
    occurring = {name for name in (*actual, *predicted) if name is not None}
    classes = formula.classes or sorted(occurring)
    if occurring.isdisjoint(classes):
        return []
    chances = [_chances(formula.kind, hits[c], actual[c], predicted[c]) for c in classes]
    if formula.average == "micro":
        return [Share(fsum(hits[name] for name in classes), fsum(chances), 1)]
    weights = [actual[name] if formula.average == "weighted" else 1 for name in classes]
    total = fsum(weights) or 1
    return [
        Share(hits[name], count, weight / total)
        for name, count, weight in zip(classes, chances, weights, strict=True)
    ]


def value_of(formula: Formula, confusion: ConfusionCounts) -> float | None:
    """Return the metric. A class with no chances scores 0, as it does in scikit-learn."""
    shares = shares_of(formula, confusion)
    terms = [s.weight * from_rate(formula.kind, s.hits / s.chances) for s in shares if s.chances]
    return min(fsum(terms), 1.0) if shares else None


def from_rate(kind: MetricKind, rate: float) -> float:
    """Turn a class's rate of hits into its score. F1 is a function of the Jaccard index."""
    return 2 * rate / (1 + rate) if kind == "f1" else rate


def _chances(kind: MetricKind, hits: float, actual: float, predicted: float) -> float:
    return {"precision": predicted, "recall": actual, "f1": actual + predicted - hits}[kind]


class FormulaFunction:
    """A built-in metric takes the form that a user's has, which is a function of two lists."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __call__(self, outputs: Iterable[Any], expected: Iterable[Any]) -> float | None:
        pairs = zip(map(class_of, expected), map(class_of, outputs), strict=True)
        return value_of(self.formula, Counter(pairs))
