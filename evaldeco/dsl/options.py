"""Define the options of an eval and of a project, as users write them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack, get_args

from evaldeco.dsl.metric import Metrics
from evaldeco.errors import EvaldecoError, suggest

Gate = Literal["auto", "threshold", "noise"]
GATES: tuple[Gate, ...] = get_args(Gate)
Rule = tuple[Callable[[Any], bool], str]
"""A rule is a test of an option's value, and the words for what the test wants."""


class EvalOptions(TypedDict, total=False):
    trials: int
    concurrency: int
    timeout: float | None
    retries: int
    rate_limit: float | None
    capture: bool
    cache: bool
    min_score: float | None
    max_errors: float
    max_cost: float | None
    max_p95_ms: float | None
    tags: Sequence[str]
    params: Mapping[str, Sequence[Any] | Mapping[str, Any]]
    metrics: Metrics
    fixtures: Mapping[str, Callable[..., Any]]


class ProjectOptions(EvalOptions, total=False):
    db_path: str | os.PathLike[str]
    paths: Sequence[str | os.PathLike[str]]
    gate: Gate


def define_config(**options: Unpack[ProjectOptions]) -> ProjectOptions:
    """Return a project's options. Assign the result to `config` in evaldeco.config.py."""
    return options


def check_options(
    options: Mapping[str, Any], rules: Mapping[str, Rule], place: object, also: Sequence[str] = ()
) -> None:
    """Raise for an unknown or invalid option. Messages also offer the option names in `also`."""
    known = [*also, *rules]
    for key, value in options.items():
        if key not in rules:
            raise EvaldecoError(
                f"{place}: unknown option {key!r}.{suggest(key, known)}\n"
                f"The options are: {', '.join(known)}."
            )
        is_valid, wanted = rules[key]
        if not is_valid(value):
            raise EvaldecoError(f"{place}: {key} must be {wanted}, not {value!r}.")
