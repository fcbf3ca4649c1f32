"""Define `metric`, which makes one number of all of an eval's rows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from evaldeco.dsl.registry import name_of
from evaldeco.errors import EvaldecoError, Place, caller

P = ParamSpec("P")
R = TypeVar("R")
Metrics = Callable[..., Any] | Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


class MetricOptions(TypedDict, total=False):
    name: str
    description: str
    threshold: float | None
    scale: tuple[float, float] | None


class Metric(Generic[P, R]):
    """`metric` builds one of these from a function over all rows. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        place: Place,
        name: str,
        description: str = "",
        threshold: float | None = None,
        scale: tuple[float, float] | None = None,
    ) -> None:
        self.function = function
        self.place = place
        self.name = name
        self.description = description
        self.threshold = threshold
        self.scale = scale

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


@overload
def metric(source: Callable[P, R], /, **options: Unpack[MetricOptions]) -> Metric[P, R]: ...
@overload
def metric(**options: Unpack[MetricOptions]) -> Callable[[Callable[P, R]], Metric[P, R]]: ...
def metric(source: Any = None, /, **options: Unpack[MetricOptions]) -> Any:
    """Build a metric from a function, or from another metric with new options.

    The function asks by parameter name for any of the lists `inputs`, `outputs`, `expected` and
    `metadata`, which have an item for each trial. `scale=(worst, best)` maps its result onto 0 to
    1, and the run fails if the mapped value is under `threshold`.
    """
    if source is None:
        return lambda function: metric(function, **options)
    if not callable(source):
        raise EvaldecoError(
            f"{caller()}: a metric is built from a function, not from {source!r}. "
            "To name one, write metric(name=...)."
        )
    if not isinstance(source, Metric):
        source = Metric(source, caller(), name_of(source), (source.__doc__ or "").strip())
    place = caller() if options else source.place
    kept = {key: getattr(source, key) for key in MetricOptions.__annotations__}
    return Metric(source.function, place, **{**kept, **options})


def as_metrics(metrics: Metrics) -> list[Metric[..., Any]]:
    if isinstance(metrics, Mapping):
        return [metric(source, name=name) for name, source in metrics.items()]
    return [metric(source) for source in ([metrics] if callable(metrics) else metrics)]
