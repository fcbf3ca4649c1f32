"""Run each recheck on both sides, so that what a provider changed is seen on both."""

from msgspec.structs import replace

from evaldeco.collect.plan import Plan
from evaldeco.execute.backend import Backend, Executor, ForwardingSink, Sink
from evaldeco.execute.feed import Feed
from evaldeco.execute.retrying import pause_between_executors
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Failure, Trial
from evaldeco.tracing.caching import CallCache


class TrialsByJob(dict[tuple[int, int], Trial]):
    """Act as a sink that keeps each trial under its row's position and its number."""

    def finished(self, job: Job, trial: Trial) -> None:
        self[job.row.result.position, job.number] = trial

    def unscored(self, job: Job) -> None:
        """Keep nothing, since only a finished trial is evidence."""

    def blocked(self, timeout: Failure) -> None:
        """Leave the trial to its timeout."""


class PairExecutor(ForwardingSink):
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
        super().__init__(sink)
        self._base, self._today, self._plan = base, today, plan
        self._feed, self._cache = feed, cache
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
        super().finished(job, replace(trial, base=base))

    async def _run_side(self, backend: Backend, jobs: list[Job], sink: Sink) -> None:
        self._executor = backend(self._plan, Feed(job for job in jobs), sink, self._cache)
        await self._executor.run()
        await pause_between_executors(self._plan.settings.rate_limit)
