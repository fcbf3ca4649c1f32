"""Set up a trial's fixtures, and tear each down exactly once, however the trial or the run ends.

A trial normally does both through the scheduler, so that they are timed out like any call. What
an interrupted trial leaves open is torn down by `OpenFixtures.tear_down_all`.
"""

import asyncio
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from msgspec.structs import replace

from evaldeco.collect.bound_fixture import BoundFixture
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError
from evaldeco.execute.calls import Call, CallResult, as_failure
from evaldeco.execute.rows import LiveRow
from evaldeco.records.copying import own_copy
from evaldeco.records.rows import Failure

TEAR_DOWN_SECONDS = 10.0
"""An eval that has ended or been interrupted waits this long for its fixtures to close."""


def tear_down_seconds(plans: Sequence[Plan]) -> float:
    """Return how long a process that runs these evals may need to close their fixtures."""
    return TEAR_DOWN_SECONDS if any(plan.fixtures for plan in plans) else 0


class OpenFixtures:
    """Keep track of every resource of one eval that has not finished closing."""

    def __init__(self) -> None:
        self._open: dict[_Resource, TrialFixtures] = {}
        self._changed = threading.Condition()
        self._deadline: float | None = None

    def __bool__(self) -> bool:
        return bool(self._open)

    def add(self, resource: "_Resource", owner: "TrialFixtures") -> None:
        with self._changed:
            if self._deadline is not None:
                raise EvaldecoError("the run has stopped")
            self._open[resource] = owner

    def remove(self, resource: "_Resource") -> None:
        with self._changed:
            del self._open[resource]
            self._changed.notify_all()

    def tear_down_all(self) -> None:
        """Close what is still open, and wait for that. Call it from any thread but the loop's."""
        with self._changed:
            if self._deadline is None:
                self._deadline = monotonic() + TEAR_DOWN_SECONDS
                by_trial: dict[TrialFixtures, list[_Resource]] = {}
                for resource, owner in self._open.items():
                    by_trial.setdefault(owner, []).append(resource)
                for resources in by_trial.values():
                    threading.Thread(target=self._tear_down, args=[resources], daemon=True).start()
            self._changed.wait_for(lambda: not self._open, self._deadline - monotonic())

    def _tear_down(self, resources: list["_Resource"]) -> None:
        for resource in reversed(resources):
            try:
                resource.tear_down()
            except BaseException as error:  # No trial is left to record it.
                print(_tear_down_failure(resource, error), file=sys.stderr)
            self._wait_until_closed(resource)

    def _wait_until_closed(self, resource: "_Resource") -> None:
        """Wait for half of the time at most, so that one that hangs leaves time for the others."""
        with self._changed:
            self._changed.wait_for(lambda: resource not in self._open, TEAR_DOWN_SECONDS / 2)


class TrialFixtures:
    """Hold the fixtures of one trial. Each attempt at the task sets them up anew."""

    def __init__(
        self, fixtures: Sequence[BoundFixture], tracker: OpenFixtures, timeout: float | None
    ) -> None:
        self.values: dict[str, Any] = {}
        self._fixtures, self._tracker, self._timeout = fixtures, tracker, timeout
        self._resources: list[_Resource] = []

    def set_up(self, row: LiveRow) -> Generator[Call, CallResult, Failure | None]:
        """Yield the calls that set up the fixtures in order, and return the first failure."""
        for fixture in self._fixtures:
            keywords = {name: own_copy(getattr(row, name)) for name in fixture.asks}
            resource = _Resource(fixture, keywords, self._tracker, self)
            self._resources.append(resource)
            value = error = None
            if not fixture.is_async:
                value, error, _ = yield Call(resource.set_up, (), {}, False, self._timeout)
            if error is None and resource.is_async:
                value, error, _ = yield Call(resource.set_up_async, (), {}, True, self._timeout)
            if error is not None:
                return _failure_of(error, f"setting up fixture {fixture.name!r}")
            self.values[fixture.name] = value
        return None

    def tear_down(self) -> Generator[Call, CallResult, Failure | None]:
        """Yield the calls that tear down all in reverse order, and return the first failure."""
        failure = None
        while self._resources:
            resource = self._resources.pop()
            function = resource.tear_down_async if resource.is_async else resource.tear_down
            _, error, _ = yield Call(function, (), {}, resource.is_async, self._timeout)
            if error is not None:
                failure = failure or _tear_down_failure(resource, error)
        return failure


class _Resource:
    """A resource is one use of one fixture. Its context manager is never told of the trial's error.

    So, as in pytest, the lines after a `yield` run without a `try` around it.
    """

    def __init__(
        self,
        fixture: BoundFixture,
        keywords: dict[str, Any],
        tracker: OpenFixtures,
        owner: TrialFixtures,
    ) -> None:
        self.name, self.is_async = fixture.name, fixture.is_async
        self._fixture, self._keywords = fixture, keywords
        self._tracker, self._owner = tracker, owner
        self._manager: Any = None
        self._lock = threading.Lock()
        self._is_entered = self._is_released = False
        self._holder: asyncio.Task[None] | None = None
        self._release = asyncio.Event()

    def set_up(self) -> Any:
        """Make the context manager and enter it, unless it proves to be an async one."""
        self._tracker.add(self, self._owner)
        try:
            self._make()
            value = None if self.is_async else self._manager.__enter__()
        except BaseException:
            self._tracker.remove(self)
            raise
        if self.is_async:
            self._tracker.remove(self)
            return None
        with self._lock:
            self._is_entered = True
        if self._is_released:  # The set-up timed out or was interrupted, and nobody else will.
            self.tear_down()
        return value

    def tear_down(self) -> None:
        """Exit a sync context manager, or tell an async one to. Any thread may call this again."""
        with self._lock:
            must_exit, self._is_entered, self._is_released = self._is_entered, False, True
        if must_exit:
            try:
                self._manager.__exit__(None, None, None)
            finally:
                self._tracker.remove(self)
        elif self._holder:
            with suppress(RuntimeError):  # The loop has closed, which cancelled the holder.
                self._holder.get_loop().call_soon_threadsafe(self._release.set)

    async def set_up_async(self) -> Any:
        ready = asyncio.get_running_loop().create_future()
        self._tracker.add(self, self._owner)
        self._holder = holder = asyncio.create_task(self._hold(ready))
        holder.add_done_callback(lambda _: self._tracker.remove(self))
        try:
            await asyncio.wait([ready, holder], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not (ready.done() or holder.done()):
                holder.cancel()
        if not ready.done():
            self._holder = None  # Its error is the set-up's, and is not to be reported twice.
            holder.result()
        return ready.result()

    async def tear_down_async(self) -> None:
        self._release.set()
        if holder := self._holder:
            await asyncio.wait([holder])  # Unlike `await holder`, Ctrl-C does not cut this short.
            if not holder.cancelled():
                holder.result()

    async def _hold(self, ready: asyncio.Future[Any]) -> None:
        """Enter and exit in one asyncio task, as task groups and cancel scopes require."""
        self._make()
        async with self._manager as value:
            ready.set_result(value)
            if not self._is_released:
                await self._release.wait()

    def _make(self) -> None:
        if self._manager is None:
            self._manager = self._fixture.make(**self._keywords)
        kind = type(self._manager)
        self.is_async = hasattr(kind, "__aenter__")
        if not (self.is_async or hasattr(kind, "__enter__")):
            raise TypeError(f"it returned a {kind.__name__}, not a context manager. Yield it.")


def _tear_down_failure(resource: _Resource, error: BaseException | Failure) -> Failure:
    return _failure_of(error, f"tearing down fixture {resource.name!r}")


def _failure_of(error: BaseException | Failure, step: str) -> Failure:
    failure = as_failure(error)
    return replace(failure, message=f"{step}: {failure.message}")
