"""What application code can know of the trial that is running it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from evaldeco.dsl.row import MISSING

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace


class CacheEntry:
    value: Any = MISSING


class Cache(Protocol):
    def entry(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: "TrialScope"
    ) -> AbstractContextManager[CacheEntry]:
        """On a miss, the value that the caller puts in the entry is kept."""


class TrialScope:
    """One is made for every trial, so all but the first two fields cost nothing until used."""

    scoring = False
    """The task has ended, so any model call is a judge's."""
    trace: "Trace | None" = None
    cache_hits = 0
    cache_keys: set[str] | None = None
    files_opened: list[tuple[str, str | None]] | None = None
    """Each with the hash of its content, from the trial's first cache miss on."""

    def __init__(self, number: int, cache: Cache | None) -> None:
        self.number = number
        self.cache = cache


current_scope: ContextVar[TrialScope | None] = ContextVar("evaldeco_trial", default=None)


def trial_number() -> int:
    """The running trial of the current row, from 0: a ready seed. It is 0 outside a run."""
    scope = current_scope.get()
    return scope.number if scope else 0
