"""Define the options of an eval: their defaults, and the values that each may take."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Any

from msgspec import Struct, field

from evaldeco.dsl.metric import Metrics
from evaldeco.dsl.options import Rule
from evaldeco.errors import EvaldecoError


class Settings(Struct, frozen=True):
    """Settings are an eval's options, once the config, the decorator and the flags are merged."""

    trials: int = 1
    concurrency: int = 8
    timeout: float | None = 600
    retries: int = 0
    rate_limit: float | None = None
    capture: bool = True
    cache: bool = False
    min_score: float | None = None
    max_errors: float = 0
    max_cost: float | None = None
    max_p95_ms: float | None = None
    tags: Sequence[str] = ()
    params: Mapping[str, Sequence[Any] | Mapping[str, Any]] = field(default_factory=dict)
    metrics: Metrics = ()
    fixtures: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.cache and not self.capture:
            raise EvaldecoError(
                "cache replays captured calls, so it cannot go with capture = false."
            )


def is_number(value: Any, low: float, high: float = math.inf) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high


def is_list(value: Any, of: Any = object) -> bool:
    many = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    return many and all(isinstance(each, of) for each in value)


def float_or_none(number: float | None) -> float | None:
    """Return an option's number as a plain float, which a record can store."""
    return None if number is None else float(number)


def _whole(low: int, high: int) -> Rule:
    return (
        lambda value: isinstance(value, int) and is_number(value, low, high),
        f"a whole number from {low} to {high:,}",
    )


def _positive_or_none(value: Any) -> bool:
    return value is None or (is_number(value, 0) and value > 0)


def _are_params(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        is_list(list(each), str) and each
        if isinstance(each, Mapping)
        else is_list(each) and len(each)
        for each in value.values()
    )


def _are_metrics(value: Any) -> bool:
    functions = list(value.values()) if isinstance(value, Mapping) else value
    return callable(value) or (is_list(functions) and all(map(callable, functions)))


def _are_fixtures(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(name, str) and name.isidentifier() and callable(function)
        for name, function in value.items()
    )


_TRUE_OR_FALSE: Rule = (lambda value: isinstance(value, bool), "true or false")

RULES: dict[str, Rule] = {
    "trials": _whole(1, 1000),
    "concurrency": _whole(1, 10_000),
    "timeout": (_positive_or_none, "a number of seconds above 0"),
    "retries": _whole(0, 100),
    "rate_limit": (_positive_or_none, "a number of calls a minute above 0"),
    "capture": _TRUE_OR_FALSE,
    "cache": _TRUE_OR_FALSE,
    "min_score": (lambda value: value is None or is_number(value, 0, 1), "a number from 0 to 1"),
    "max_errors": (lambda value: is_number(value, 0, 1), "a share of the trials, from 0 to 1"),
    "max_cost": (lambda value: value is None or is_number(value, 0, 1e9), "a number of dollars"),
    "max_p95_ms": (
        lambda value: value is None or is_number(value, 0, 1e9),
        "a number of milliseconds",
    ),
    "tags": (lambda value: is_list(value, str), 'a list of text, such as ["slow"]'),
    "params": (_are_params, 'names with lists or dicts of values, such as {"model": ["a", "b"]}'),
    "metrics": (_are_metrics, "a list of functions, such as [macro_f1]"),
    "fixtures": (_are_fixtures, 'names with uncalled functions, such as {"db": fresh_db}'),
}
