"""Define what is stored of a metric, which is one number for all of an eval's rows."""

from typing import Literal

from msgspec import Struct

from evaldeco.records.json_object import JsonObject

MetricKind = Literal["precision", "recall", "f1"]
Average = Literal["macro", "weighted", "micro"]


class Formula(Struct, JsonObject, frozen=True):
    """A formula defines a built-in metric, so that it can be worked out without the project."""

    kind: MetricKind
    average: Average
    classes: tuple[str, ...]
    """The average is over these or, if there are none, over every class that occurs."""


class MetricInfo(Struct, frozen=True, omit_defaults=True):
    name: str
    fingerprint: str = ""
    threshold: float | None = None
    description: str = ""
    formula: Formula | None = None


class MetricStats(Struct, frozen=True, omit_defaults=True):
    value: float | None = None
    """The value is None after an error, and where no row has the metric's class."""
    interval: tuple[float, float] | None = None
    error: str | None = None
    halves: tuple[float | None, ...] = ()
    """A user's metric was also taken on these halves of the rows, the same halves in every run."""


class MetricTest(Struct, frozen=True):
    """A test compares a metric between two runs, over the rows that they share."""

    before: float | None
    after: float | None
    stderr: float | None = None
    p_value: float = 1.0
    rechecked_p_value: float | None = None
    """The `auto` gate uses this one, which takes the rechecks of rare classes into account."""
    standing: Literal["confirmed", "unexplained"] | None = None
    """Rechecks repeated the fall in an app that showed no noise, or ended too soon to tell."""


class MetricTests(Struct, frozen=True):
    """A run keeps these tests against its baseline, since `diff` cannot call the user's code."""

    baseline_digest: str
    tests: dict[str, MetricTest]


class MetricState(Struct, frozen=True):
    """The state gathers all that a run holds of one eval's metrics."""

    infos: tuple[MetricInfo, ...] = ()
    stats: dict[str, MetricStats] = {}
    tests: MetricTests | None = None
