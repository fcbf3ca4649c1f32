"""Keep what application code can know of the trial that is running it."""

from _thread import RLock
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from evaldeco.dsl.row import MISSING

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace
    from evaldeco.tracing.calls import CallCounter, Evidence
    from evaldeco.tracing.spans import SpanCollector


class CacheEntry:
    """An entry holds the result of one pure `@cached` call, or MISSING until that is known."""

    value: Any = MISSING


class Recording(NamedTuple):
    """A recording holds what a pure `@cached` call added to the trace, for a hit to replay."""

    logs: list[dict[str, Any]]
    evidence: "list[Evidence]"
    simulator_evidence: "list[Evidence]"


class Cache(Protocol):
    def load(self, key: str) -> Any:
        """Return the value that was saved under the key, or MISSING."""

    def save(self, key: str, value: Any) -> None:
        """Keep a value for later runs. This never raises."""

    def entry(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: "TrialScope"
    ) -> AbstractContextManager[CacheEntry]:
        """Look up a call of a pure function. On a miss, keep the value that the caller enters."""


class TrialScope:
    """A scope holds the state of one trial, and follows the app into its tasks and threads.

    A scope is made for every trial, so most fields are class defaults that cost nothing until set.
    """

    scoring = False
    """The task has ended, so any model call is a judge's."""
    capture = True
    replays_all = False
    """Every model request may be replayed, and not only those inside a `@cached` function."""
    trace: "Trace | None" = None
    task_calls: "CallCounter | None" = None
    judge_calls: "CallCounter | None" = None
    simulator_calls: "CallCounter | None" = None
    simulator_seconds = 0.0
    span_collector: "SpanCollector | None" = None
    stored_entries = 0
    """The trial's record already holds this many entries of the trace."""
    cache_hits = 0
    cache_keys: set[str] | None = None
    cached_functions: dict[str, bool] | None = None
    """Each bare `@cached` function that ran is mapped to whether it made a model request."""

    def __init__(
        self, number: int, cache: Cache | None, row_id: str = "", params_hash: str = ""
    ) -> None:
        self.row_id = row_id
        self.number = number
        self.params_hash = params_hash
        self.cache = cache


current_scope: ContextVar[TrialScope | None] = ContextVar("evaldeco_trial", default=None)

open_recordings: ContextVar[tuple[Recording, ...]] = ContextVar("evaldeco_recordings", default=())
"""Each pure `@cached` call that the running code is inside has a recording here."""

open_cached_calls: ContextVar[tuple[str, ...]] = ContextVar("evaldeco_cached_calls", default=())
"""Each bare `@cached` function that the running code is inside has its name here."""

is_simulating = ContextVar("evaldeco_simulating", default=False)
"""The value is true while the running code is inside `simulated_user()`."""

first_use = RLock()
"""Hold this lock to fill in a scope's field, since a trial's threads may race to use it first."""


def note_cached_calls(scope: TrialScope, made_request: bool) -> None:
    """Note that the open bare `@cached` calls ran, and whether they have made a model request."""
    if names := open_cached_calls.get():
        with first_use:
            seen = scope.cached_functions = scope.cached_functions or {}
            for name in names:
                seen[name] = made_request or seen.get(name, False)


def trial_number() -> int:
    """Return the number of the row's running trial, from 0, for use as a seed. Outside a run, 0."""
    scope = current_scope.get()
    return scope.number if scope else 0
