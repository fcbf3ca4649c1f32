"""Define the interface through which a session learns what to run."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence

from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait, awaited
from evaldeco.execute.backend import Backend, Sink
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.records.runs import Run

Rows = Generator[LiveRow, None, None]
Round = tuple[Plan, list[Job]]
"""A round asks for further trials of some of an eval's rows."""


def waiting_on(loop: asyncio.AbstractEventLoop) -> Wait:
    """Return the way for another thread to read an async dataset, which runs on this loop."""
    return lambda awaitable: asyncio.run_coroutine_threadsafe(awaited(awaitable), loop).result()


class JobSource(ABC):
    """A source chooses a run's rows and trials, and hears what became of them."""

    @abstractmethod
    def rows(self, plan: Plan, wait: Wait) -> Rows:
        """Yield the eval's rows. This runs on the feed's thread, so it may block."""

    @abstractmethod
    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        """Yield the trials to run. One that needs no call goes straight to the sink."""

    @abstractmethod
    def row_count(self, plan: Plan) -> int | None:
        """Return how many rows the eval has, if that can be known yet."""

    @abstractmethod
    def annotate(self, run: Run) -> Run:
        """Return the run with what this source knows of it. It is asked at the start and end."""

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:  # noqa: B027
        """Hear of rows on the recorder's thread, each time that more of their trials end."""

    async def before_rechecks(self, run: Callable[[], Run]) -> None:  # noqa: B027
        """Do what must come between the end of the last eval and the rechecks."""

    def recheck_backend(self, backend: Backend) -> Backend:
        """Return the back end for the rechecks, given that of the run."""
        return backend

    def stop_waiting(self) -> None:  # noqa: B027
        """Hear that no more trials will start, so that `rows` must not wait for any."""

    def rechecks(self, run: Callable[[], Run]) -> Iterator[Round]:
        """Ask for more trials, once all evals have ended. It resumes with each `job.trial` set."""
        return iter(())

    @property
    def is_settled(self) -> bool:
        """Say whether the trials that have not started are no longer needed."""
        return False


class Wrapper(JobSource):
    """A wrapper changes some of another source's choices, and passes the rest on."""

    def __init__(self, inner: JobSource) -> None:
        self._inner = inner

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        return self._inner.rows(plan, wait)

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        return self._inner.jobs(plan, rows, sink)

    def row_count(self, plan: Plan) -> int | None:
        return self._inner.row_count(plan)

    def annotate(self, run: Run) -> Run:
        return self._inner.annotate(run)

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        self._inner.hear(plan, rows)

    async def before_rechecks(self, run: Callable[[], Run]) -> None:
        await self._inner.before_rechecks(run)

    def recheck_backend(self, backend: Backend) -> Backend:
        return self._inner.recheck_backend(backend)

    def stop_waiting(self) -> None:
        self._inner.stop_waiting()

    def rechecks(self, run: Callable[[], Run]) -> Iterator[Round]:
        return self._inner.rechecks(run)

    @property
    def is_settled(self) -> bool:
        return self._inner.is_settled
