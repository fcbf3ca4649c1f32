"""Run each recheck on both sides, so that what a provider changed is seen on both."""

import asyncio

from msgspec.structs import replace

from evaldeco.collect.plan import Plan
from evaldeco.execute.backend import Backend, Executor, Sink
from evaldeco.execute.feed import Feed
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Failure, Trial
from evaldeco.tracing.caching import CallCache


class TrialsByJob(dict[tuple[int, int], Trial]):
    """This sink keeps each trial under its row's position and its number."""

    def finished(self, job: Job, trial: Trial) -> None:
        self[job.row.result.position, job.number] = trial

    def unscored(self, job: Job) -> None:
        """Keep nothing, since only a finished trial is evidence."""

    def blocked(self, timeout: Failure) -> None:
        """Leave the trial to its timeout."""


class PairExecutor:
    """Run a round on the base and then on today's app. Each trial carries its base's with it."""

    def __init__(
        self,
        base: Backend,
        today: Backend,
        plan: Plan,
        feed: Feed,
        sink: Sink,
        cache: CallCache | None,
    ) -> None:
        self._base, self._today, self._plan = base, today, plan
        self._feed, self._sink, self._cache = feed, sink, cache
        self._of_base = TrialsByJob()
        self._executor: Executor | None = None

    async def run(self) -> None:
        jobs = self._feed.read_all()
        await self._run_side(self._base, [Job(job.row, job.number) for job in jobs], self._of_base)
        await self._run_side(self._today, jobs, self)

    def close(self) -> None:
        if self._executor:
            self._executor.close()

    def finished(self, job: Job, trial: Trial) -> None:
        base = self._of_base[job.row.result.position, job.number]
        self._sink.finished(job, replace(trial, base=base))

    def unscored(self, job: Job) -> None:
        self._sink.unscored(job)

    def blocked(self, timeout: Failure) -> None:
        self._sink.blocked(timeout)

    async def _run_side(self, backend: Backend, jobs: list[Job], sink: Sink) -> None:
        self._executor = backend(self._plan, Feed(job for job in jobs), sink, self._cache)
        await self._executor.run()
        await pause_for_rate_limit(self._plan)


async def pause_for_rate_limit(plan: Plan) -> None:
    """Wait for one turn, since each executor paces only its own calls."""
    if rate_limit := plan.settings.rate_limit:
        await asyncio.sleep(60 / rate_limit)
