"""Carry one run from its start to its end, for the command line, Python and pytest alike."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, closing, suppress

from msgspec.structs import replace

from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.execute.backend import Backend, Executor, Sink
from evaldeco.execute.feed import Feed, Jobs
from evaldeco.execute.retrying import pause_between_executors
from evaldeco.execute.trial import Job
from evaldeco.records.failures import load_error_from
from evaldeco.records.rows import Failure
from evaldeco.records.runs import Gating, Run, RunStatus
from evaldeco.records.source import RunInMemory
from evaldeco.session.app_reads import recording_reads
from evaldeco.session.exit_guard import exit_guarded
from evaldeco.session.ledger import EvalLedger
from evaldeco.session.recorder import Recorder, now
from evaldeco.session.requests import RunRequest
from evaldeco.session.sinks import EvalSink, RecheckSink
from evaldeco.session.sources.base import waiting_on
from evaldeco.tracing.caching import CallCache
from evaldeco.tracing.capturing import capturing

COUNT_ROWS_AFTER_SECONDS = 1.0
"""Counting reads the datasets a second time, which a quick run is spared."""

Order = AsyncGenerator[Plan, None]
"""An order yields the evals to run, and is resumed each time that one has ended."""


class Session:
    """A session executes one request, and has the recorder store what comes of it."""

    def __init__(self, request: RunRequest) -> None:
        self.request = request
        self.plan: Plan | None = None
        """The session is running this eval."""
        self.dataset_errors: list[BaseException] = []
        self.interrupted = self.is_rechecking = False
        self.on_blocked: Callable[[Failure], None] = lambda timeout: None
        self._source = request.source
        self._budget, self._backend = request.budget, request.backend
        if self._budget:
            self._backend = self._budget.guarding(request.backend, self._source.stop_waiting)
        self._is_out_of_budget = False
        self._feed: Feed | None = None
        self._executor: Executor | None = None
        self._running: asyncio.Task[None] | None = None
        self._status: RunStatus = "incomplete"
        self._concluding = threading.Lock()
        self._ledgers = {
            plan.name: EvalLedger(plan, request.keep_rows) for plan in request.collected.plans
        }
        gating = Gating(request.gate, request.max_rechecks, request.against_commit)
        run = Run(
            run_id=os.urandom(6).hex(),
            status="running",
            note=request.note,
            started_at=now(),
            git=request.git,
            against=request.against.run.run_id if request.against else None,
            against_file=request.against.file if isinstance(request.against, RunInMemory) else None,
            gating=gating if request.against else Gating(),
            watched_since=request.watched_since,
            selection=request.selection,
            load_errors=request.collected.load_errors,
        )
        self._recorder = Recorder(
            self._source.annotate(run), self._ledgers, request.database, self._hear, self.interrupt
        )

    @property
    def run(self) -> Run:
        return self._recorder.run

    @property
    def is_stopped(self) -> bool:
        """Say whether the run is ending with trials left undone, so that it is incomplete."""
        return self.interrupted or self._is_out_of_budget

    @property
    def kept(self) -> RunInMemory:
        rows = {name: each.kept for name, each in self._ledgers.items()}
        rechecks = {name: each.kept_rechecks for name, each in self._ledgers.items()}
        return RunInMemory(self.run, rows, rechecks=rechecks)

    async def run_to_end(self, order: Order | None = None) -> Run:
        """Store the run, execute its evals and conclude it, also when this is cancelled."""
        counting = threading.Timer(COUNT_ROWS_AFTER_SECONDS, self._count_rows)
        counting.daemon = True
        try:
            await asyncio.to_thread(self._recorder.start)
            if self.request.database:
                counting.start()
            with capturing(), exit_guarded():
                await self._execute(order or self._as_collected())
        finally:
            counting.cancel()
            await asyncio.to_thread(self.conclude)
        return self.run

    def flush(self) -> None:
        """Wait until `run` counts every row that has finished."""
        self._recorder.flush()

    def interrupt(self) -> None:
        """Stop the run. Safe to call from any thread or signal handler."""
        self.interrupted = True
        if running := self._running:
            with suppress(RuntimeError):  # The loop has closed.
                running.get_loop().call_soon_threadsafe(running.cancel)

    def interrupt_or_raise(self) -> None:
        """Stop the run at a first signal, and raise KeyboardInterrupt at a second."""
        if self.interrupted:
            raise KeyboardInterrupt  # The first did not get through: a call blocks the loop.
        self.interrupt()

    def conclude(self) -> Run:
        """Store the run's end, once. Any thread may call this while the event loop is stuck."""
        with self._concluding:
            if self._executor:
                self._executor.close()
                self._executor = None
            budget = self._budget.use(self._is_out_of_budget) if self._budget else None
            return self._recorder.finish(
                lambda run: self._source.annotate(replace(run, status=self._status, budget=budget))
            )

    async def _as_collected(self) -> Order:
        for plan in self.request.collected.plans:
            yield plan

    async def _execute(self, order: Order) -> None:
        async with aclosing(order):
            async for plan in order:
                if self.is_stopped or self._source.is_settled:
                    break
                await self._execute_eval(plan)
        if not self.is_stopped:
            await self._until_interrupted(self._source.before_rechecks(self._flushed_run))
        if not self.is_stopped:
            for plan, jobs in self._source.rechecks(self._flushed_run):
                await self._recheck(plan, jobs)
                if self.is_stopped:
                    return
            self._status = "complete"

    def _flushed_run(self) -> Run:
        self.flush()
        return self.run

    async def _recheck(self, plan: Plan, jobs: list[Job]) -> None:
        self.is_rechecking = True
        await pause_between_executors(plan.settings.rate_limit)
        sink = RecheckSink(self._recorder, self._ledgers[plan.name], self.on_blocked)
        backend = self._source.recheck_backend(self._backend)
        await self._drain(backend, plan, Feed(job for job in jobs), sink, cache=None)
        self._ledgers[plan.name].keep_rechecks(jobs)

    async def _execute_eval(self, plan: Plan) -> None:
        sink = EvalSink(self._recorder, self._ledgers[plan.name], self.on_blocked)
        wait = waiting_on(asyncio.get_running_loop())

        def jobs() -> Jobs:
            with closing(self._source.rows(plan, wait)) as rows:
                yield from self._source.jobs(plan, rows, sink)

        feed = Feed(jobs())
        cache = CallCache(self.request.cache) if self.request.cache else None
        with recording_reads(self.request.collected, plan.name, self._recorder.change):
            await self._drain(self._backend, plan, feed, sink, cache)
        if plan.metrics and not (self.is_stopped or feed.error):
            await asyncio.to_thread(self._take_metrics, plan)
        if feed.error and not self.interrupted:
            self.dataset_errors.append(feed.error)
            error = load_error_from(feed.error, plan.case.place, plan.name)
            self._recorder.change(lambda run: replace(run, load_errors=[*run.load_errors, error]))

    async def _drain(
        self, backend: Backend, plan: Plan, feed: Feed, sink: Sink, cache: CallCache | None
    ) -> None:
        """Run the feed's jobs on the back end, until they end or the run is interrupted."""
        self.plan, self._feed = plan, feed
        self.request.collected.enter(plan)
        self._executor = backend(plan, feed, sink, cache)
        await self._until_interrupted(self._executor.run())
        self._executor = None
        if self._budget and self._budget.has_cut_short and not self._source.is_settled:
            self._is_out_of_budget = True

    async def _until_interrupted(self, work: Coroutine[None, None, None]) -> None:
        self._running = asyncio.create_task(work)
        try:
            if self.interrupted:
                self._running.cancel()
            await self._running
        except asyncio.CancelledError:
            if not self.interrupted:
                raise

    def _take_metrics(self, plan: Plan) -> None:
        self.flush()
        self._ledgers[plan.name].take_metrics()
        self._recorder.change(lambda run: run)  # Any change makes the recorder read the ledgers.

    def _count_rows(self) -> None:
        """Store how many rows there are to do, for the pages that show the run's progress."""
        counts = [self._source.row_count(plan) for plan in self.request.collected.plans]
        if None not in counts:
            total = sum(filter(None, counts))
            self._recorder.change(lambda run: replace(run, planned_rows=total))

    def _hear(self, plan: Plan, rows: list[GradedRow]) -> None:
        self._source.hear(plan, rows)
        if self._source.is_settled and self._feed:
            self._feed.close()
