"""Record what a trial does on its way to the output. Outside a run, recording does nothing."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from evaldeco.dsl.scope import TrialScope, current_scope, first_use, open_recordings


@dataclass(frozen=True)
class ToolCall:
    """A tool call is a model's request that a tool be run."""

    name: str
    arguments: Any = None
    """The arguments are data, or text where the model did not send JSON."""


@dataclass(frozen=True)
class Message:
    """A message of a conversation has this form for every vendor."""

    role: str
    """The role is one of "system", "user", "assistant" and "tool"."""
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool: str | None = None
    """For a tool's result, this names the tool."""


@dataclass(frozen=True)
class Usage:
    """A usage record describes one model call. `input_tokens` includes the cached ones."""

    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """The cost is in US dollars, or None where the price is unknown."""
    cache_write_tokens: int = 0
    tokens_known: bool = True
    """Where the server reported no usage, this is false and the counts of 0 say nothing."""
    replayed: bool = False
    """The reply came from an earlier run, so this run did not pay `cost`."""
    # The rest is known only of a call that was captured at the HTTP client.
    duration_ms: float | None = None
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    messages: tuple[Message, ...] = field(default=(), hash=False)
    reply: Message | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Span:
    """A span is one step of the task, as OpenTelemetry reported it."""

    name: str
    start_ms: float
    """The start is measured from that of the trial's first span."""
    duration_ms: float
    id: str
    parent_id: str | None = None
    error: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    """A trace holds what one trial did on its way to the output."""

    logs: list[dict[str, Any]] = field(default_factory=list)
    """Each call of `log` adds a dict."""
    usage: list[Usage] = field(default_factory=list)
    """The task made these model calls."""
    judge_usage: list[Usage] = field(default_factory=list)
    """The scorers made these model calls."""
    spans: list[Span] = field(default_factory=list)
    """The task opened these spans, in this order."""
    simulator_usage: list[Usage] = field(default_factory=list)
    """The code inside `simulated_user()` made these model calls."""

    @property
    def tool_calls(self) -> list[ToolCall]:
        """Return the tools that the model asked for in the task's captured calls, in order."""
        return [tool for call in self.usage if call.reply for tool in call.reply.tool_calls]

    def logged(self, name: str) -> list[Any]:
        """Return every value that `log` was given under this name, in order."""
        return [entry[name] for entry in self.logs if name in entry]


def trace_of(scope: TrialScope) -> Trace:
    if scope.trace is None:
        with first_use:
            scope.trace = scope.trace or Trace()
    return scope.trace


def settled_trace(scope: TrialScope) -> Trace:
    """Return the trial's trace, with the model calls seen so far counted and priced."""
    for counter in (scope.task_calls, scope.judge_calls, scope.simulator_calls):
        if counter:
            counter.settle()
    return trace_of(scope)


def log(**fields: Any) -> None:
    """Add these fields to the running trial's trace, where scorers and the UI can read them."""
    if scope := current_scope.get():
        entry = {name: _as_it_is_now(each) for name, each in fields.items()}
        trace_of(scope).logs.append(entry)
        for recording in open_recordings.get():
            recording.logs.append(entry)


def _as_it_is_now(value: Any) -> Any:
    """Copy a container, since an agent logs its list of messages and goes on appending to it."""
    if isinstance(value, list | dict | set):
        with suppress(Exception):  # it holds a lock or a connection: logging must not fail
            return deepcopy(value)
    return value
