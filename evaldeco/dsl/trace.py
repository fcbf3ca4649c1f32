"""What a trial did on its way to the output. Outside a run, recording does nothing."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from evaldeco.dsl.scope import TrialScope, current_scope, first_use


@dataclass(frozen=True)
class Usage:
    """One model call. `input_tokens` includes the cached ones."""

    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """US dollars, or None where the price is unknown."""
    cache_write_tokens: int = 0
    tokens_known: bool = True
    """False where the server reported no usage, so the counts of 0 say nothing."""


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
    """The task's spans, in the order they were opened."""

    def logged(self, name: str) -> list[Any]:
        """Every value that `log` was given under this name, in order."""
        return [entry[name] for entry in self.logs if name in entry]


def trace_of(scope: TrialScope) -> Trace:
    if scope.trace is None:
        with first_use:
            scope.trace = scope.trace or Trace()
    return scope.trace


def log(**fields: Any) -> None:
    """Attach one entry to the current trial."""
    if scope := current_scope.get():
        trace_of(scope).logs.append({name: _as_it_is_now(each) for name, each in fields.items()})


def _as_it_is_now(value: Any) -> Any:
    """An agent logs its list of messages, and then goes on appending to it."""
    if isinstance(value, list | dict | set):
        with suppress(Exception):  # it holds a lock or a connection: logging must not fail
            return deepcopy(value)
    return value
