"""What a trial did on its way to the output. Outside a run, recording does nothing."""

from dataclasses import dataclass, field
from typing import Any

from evaldeco.dsl.scope import TrialScope, current_scope


@dataclass(frozen=True)
class Usage:
    """One model call. `input_tokens` includes the cached ones."""

    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """US dollars, or None where the price is unknown."""


@dataclass(frozen=True)
class Span:
    name: str
    start_ms: float
    """Since the trial's first span began."""
    duration_ms: float
    id: str
    parent_id: str | None = None
    error: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    logs: list[dict[str, Any]] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    judge_usage: list[Usage] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


def trace_of(scope: TrialScope) -> Trace:
    # `setdefault` is atomic, and a trial's threads may race to record first.
    return scope.trace or vars(scope).setdefault("trace", Trace())


def log(**fields: Any) -> None:
    """Attach one entry to the current trial."""
    if scope := current_scope.get():
        trace_of(scope).logs.append(fields)
