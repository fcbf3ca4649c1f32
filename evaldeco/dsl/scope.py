"""What application code can know of the trial that is running it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace


class Cache(Protocol):
    def key(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: "TrialScope"
    ) -> str: ...
    def load(self, key: str) -> Any:
        """Raises KeyError on a miss."""

    def save(self, key: str, value: Any) -> None: ...


class TrialScope:
    """One is made for every trial, so all but the first two fields cost nothing until used."""

    scoring = False
    """The task has ended, so any model call is a judge's."""
    trace: "Trace | None" = None
    cache_hits = 0
    cache_calls: dict[str, int] | None = None

    def __init__(self, number: int, cache: Cache | None) -> None:
        self.number = number
        self.cache = cache


current_scope: ContextVar[TrialScope | None] = ContextVar("evaldeco_trial", default=None)


def trial_number() -> int:
    """The running trial of the current row, from 0: a ready seed. It is 0 outside a run."""
    scope = current_scope.get()
    return scope.number if scope else 0
