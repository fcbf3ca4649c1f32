"""Define the interfaces of what runs an eval's trials, and of what hears their results."""

from collections.abc import Callable
from typing import Protocol

from evaldeco.collect.plan import Plan
from evaldeco.execute.feed import Feed
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Failure, Trial
from evaldeco.tracing.caching import CallCache


class Sink(Protocol):
    """A sink hears what becomes of each job. Its methods may be called from any thread."""

    def finished(self, job: Job, trial: Trial) -> None:
        """Take the job's trial. This is called once for each job that ends."""

    def unscored(self, job: Job) -> None:
        """Keep the output in `job.trial`, which is paid for while its scorers are still busy."""

    def blocked(self, timeout: Failure) -> None:
        """Hear that an async call is blocking the event loop long past its timeout."""


class ForwardingSink:
    """Pass everything on to another sink. A subclass overrides what it does differently."""

    def __init__(self, inner: Sink) -> None:
        self._inner = inner

    def finished(self, job: Job, trial: Trial) -> None:
        self._inner.finished(job, trial)

    def unscored(self, job: Job) -> None:
        self._inner.unscored(job)

    def blocked(self, timeout: Failure) -> None:
        self._inner.blocked(timeout)


class Executor(Protocol):
    """An executor runs the jobs of one eval, in this process or in others."""

    async def run(self) -> None:
        """Start the feed and run its jobs. Cancelling this abandons the trials in flight."""

    def close(self) -> None:
        """Start no more calls. Safe to call from any thread."""


Backend = Callable[[Plan, Feed, Sink, CallCache | None], Executor]
"""A back end makes an executor. It is called on the event loop, once for each eval."""
