"""Run an eval's tasks in a revision's process, and score their outputs in this one."""

import asyncio
import pickle
from contextlib import suppress
from functools import cached_property
from queue import SimpleQueue

from msgspec.structs import replace

from evaldeco.cluster import messages as m
from evaldeco.cluster.dispatch import Dispatcher
from evaldeco.cluster.pool import Process
from evaldeco.collect.plan import Plan
from evaldeco.execute.backend import ForwardingSink, Sink
from evaldeco.execute.feed import Feed, Jobs
from evaldeco.execute.local import LocalExecutor
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job, scores_needing_fixtures
from evaldeco.records.rows import CHECKS, Failure, Trial
from evaldeco.revisions.process import LocalPool
from evaldeco.tracing.caching import CallCache


class RevisionExecutor:
    """Act as the sink of the revision's tasks, and as the source of jobs for today's scorers."""

    def __init__(
        self, pool: LocalPool, plan: Plan, feed: Feed, sink: Sink, cache: CallCache | None
    ) -> None:
        self._plan, self._sink = plan, sink
        self._answered: SimpleQueue[Job | None] = SimpleQueue()
        self._tasks = _TaskDispatcher(pool, pool.loop, plan, feed, self, cache)
        scored = _ScoredSink(sink, self._tasks)
        self._scorers = LocalExecutor(plan, Feed(self._jobs_to_score()), scored, cache)

    async def run(self) -> None:
        scoring = asyncio.create_task(self._scorers.run())
        try:
            await self._tasks.run()
            self._answered.put(None)
            await scoring
        finally:
            self._answered.put(None)
            scoring.cancel()

    def close(self) -> None:
        self._tasks.close()
        self._scorers.close()

    def finished(self, job: Job, trial: Trial) -> None:
        if trial.error:
            zeros = self._plan.crash_scores(bool(job.row.checks))
            self._sink.finished(job, replace(trial, scores=zeros))
        else:
            job.trial = trial
            self._tasks.being_scored.add(id(job))
            self._answered.put(job)

    def unscored(self, job: Job) -> None:
        """Keep nothing, since only the scored trials of a revision's run are carried over."""

    def blocked(self, timeout: Failure) -> None:
        self._sink.blocked(timeout)

    def _jobs_to_score(self) -> Jobs:
        while job := self._answered.get():
            yield job


class _ScoredSink(ForwardingSink):
    """Pass a scored trial on, and only then make room for another task."""

    def __init__(self, inner: Sink, tasks: "_TaskDispatcher") -> None:
        super().__init__(inner)
        self._tasks = tasks

    def finished(self, job: Job, trial: Trial) -> None:
        super().finished(job, trial)
        self._tasks.scored(job)


class _TaskDispatcher(Dispatcher):
    """A trial is in flight until it is scored, or quick tasks would outrun a budget."""

    @cached_property
    def being_scored(self) -> set[int]:
        return set()

    def scored(self, job: Job) -> None:
        self.being_scored.remove(id(job))
        self._wake()

    def _in_flight(self) -> int:
        return super()._in_flight() + len(self.being_scored)

    def heard(self, process: Process, report: m.Report) -> None:
        if isinstance(report, m.Finished) and report.output and not self._closed:
            with suppress(Exception):  # Its class is gone. The scorers then get its stored JSON.
                self._out[process][report.ticket].job.output = pickle.loads(report.output)
        super().heard(process, report)

    def _row_to_send(self, row: LiveRow) -> LiveRow:
        """Leave out what only today's scorers read, since the revision may lack its classes."""
        needing = scores_needing_fixtures(self._plan, row)
        return replace(
            row,
            expected=row.expected if needing else None,
            metadata=row.metadata if self._plan.fixtures else {},
            checks=row.checks if CHECKS in needing else (),
        )
