"""The options of an eval and of a project, as users write them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

Gate = Literal["threshold", "noise"]


class EvalOptions(TypedDict, total=False):
    trials: int
    concurrency: int
    timeout: float | None
    retries: int
    rate_limit: float | None
    min_score: float | None
    tags: Sequence[str]
    params: Mapping[str, Sequence[Any]]


class ProjectOptions(EvalOptions, total=False):
    db_path: str | os.PathLike[str]
    paths: Sequence[str | os.PathLike[str]]
    gate: Gate


def define_config(**options: Unpack[ProjectOptions]) -> ProjectOptions:
    """Write `config = define_config(...)` in evaldeco.config.py."""
    return options
