"""What runs an eval's trials, and what it reports them to."""

from collections.abc import Callable
from typing import Protocol

from evaldeco.collect.plan import Plan
from evaldeco.execute.feed import Feed
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Failure, Trial
from evaldeco.tracing.caching import CallCache


class Sink(Protocol):
    """Called from any thread."""

    def finished(self, job: Job, trial: Trial) -> None: ...

    def unscored(self, job: Job) -> None:
        """The output in `job.trial` is paid for, and its scorers are taking their time."""

    def blocked(self, timeout: Failure) -> None:
        """An async call holds the event loop long past its timeout, so no other can run."""


class Executor(Protocol):
    async def run(self) -> None:
        """Start the feed and run its jobs. Cancelling this abandons the trials in flight."""

    def close(self) -> None:
        """From any thread: start no more calls."""


Backend = Callable[[Plan, Feed, Sink, CallCache | None], Executor]
"""Called on the event loop, once for each eval."""
