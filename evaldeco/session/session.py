"""Run the planned evals, one after another, and record what happens."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field
from msgspec.structs import replace

from evaldeco.collect.collection import Collected
from evaldeco.collect.plan import Plan
from evaldeco.datasets.records import awaited
from evaldeco.execute.backend import Backend, Executor
from evaldeco.execute.feed import Feed
from evaldeco.execute.rows import LiveRow, rows_of
from evaldeco.execute.scheduler.lanes import Lanes
from evaldeco.execute.trial import Job
from evaldeco.provenance.opened_files import on_task_open
from evaldeco.provenance.task_files import TaskFiles
from evaldeco.records.failures import load_error_from
from evaldeco.records.rows import Failure, Trial
from evaldeco.records.runs import GitState, LoadError, Origin, Run, Selection
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.session.filters import count_rows, filter_text, filtered
from evaldeco.session.recorder import EvalLedger, Recorder, now
from evaldeco.session.reuse import Resumption, rescoring_jobs
from evaldeco.store.cache import ResultFiles
from evaldeco.store.history import StoredRun
from evaldeco.tracing.caching import CallCache
from evaldeco.tracing.capturing import capturing

if TYPE_CHECKING:
    from evaldeco.session.early_stop import EarlyStop


class RunRequest(Struct, frozen=True):
    collected: Collected
    database: Path | None
    """None stores nothing, and keeps the rows in memory."""
    selection: Selection = field(default_factory=Selection)
    note: str | None = None
    git: GitState | None = None
    cache: ResultFiles | None = None
    only_ids: dict[str, set[str]] | None = None
    resume: Resumption | None = None
    rescore: StoredRun | None = None
    against: RunData | None = None
    early_stop: "EarlyStop | None" = None
    backend: Backend = Lanes
    keep_rows: bool = False


def selected_rows(
    request: RunRequest, plan: Plan, loop: asyncio.AbstractEventLoop
) -> Generator[LiveRow, None, None]:
    """To be read on any thread but the loop's, where async datasets run."""

    def wait(awaitable: Awaitable[Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(awaited(awaitable), loop).result()

    ids = None if request.only_ids is None else request.only_ids.get(plan.name, set())
    with closing(rows_of(plan, wait)) as rows:
        yield from filtered(rows, request.selection, ids)


class Session:
    """`start`, then `execute` on an event loop, then `conclude`."""

    def __init__(self, request: RunRequest) -> None:
        self.request = request
        self.plan: Plan | None = None
        """The eval being run."""
        self._row_counts: dict[str, int | None] = {}
        self.dataset_errors: list[BaseException] = []
        self.interrupted = False
        self.on_blocked: Callable[[Failure], None] = lambda timeout: None
        self._load_errors: list[LoadError] = list(request.collected.load_errors)
        self._executor: Executor | None = None
        self._running: asyncio.Task[None] | None = None
        self._finished = False
        self._ledgers = {
            plan.name: EvalLedger(plan.definition, request.keep_rows)
            for plan in request.collected.plans
        }
        self._recorder = Recorder(self._new_run(), self._ledgers, request.database, self.interrupt)
        self._task_files = self.run.task_files

    @property
    def run(self) -> Run:
        return self._recorder.run

    @property
    def kept(self) -> RunInMemory:
        return RunInMemory(self.run, {name: each.kept for name, each in self._ledgers.items()})

    def expected_rows(self, plan: Plan) -> int | None:
        """Known once the dataset has been read to its end, or sooner where it can be counted."""
        if plan.name not in self._row_counts:
            request = self.request
            if request.rescore:
                count: int | None = request.rescore.run.eval_named(plan.name).totals.total_tests
            else:
                count = count_rows(plan, request.selection, request.only_ids)
            self._row_counts.setdefault(plan.name, count)
        return self._row_counts[plan.name]

    def start(self) -> None:
        self._recorder.start()

    async def execute(self) -> None:
        early_stop = self.request.early_stop
        with capturing():
            async with aclosing(self.turns()) as turns:
                async for plan in turns:
                    if self.interrupted or (early_stop and early_stop.certain):
                        break
                    await self._execute_eval(plan)
        self._finished = not self.interrupted

    async def turns(self) -> AsyncGenerator[Plan, None]:
        """The evals in the order to run them. It is resumed when the one it gave has ended."""
        for plan in self.request.collected.plans:
            yield plan

    def flush(self) -> None:
        """Wait until `run` counts every row that has finished."""
        self._recorder.flush()

    def interrupt(self) -> None:
        """From any thread or signal handler."""
        self.interrupted = True
        if running := self._running:
            with suppress(RuntimeError):  # The loop has closed.
                running.get_loop().call_soon_threadsafe(running.cancel)

    def conclude(self) -> Run:
        """From any thread, also while `execute` is stuck."""
        if self._executor:
            self._executor.close()
        early, source = self.request.early_stop, self.request.rescore
        whole = self._finished and (source is None or source.run.status == "complete")
        stopped = ["stopped early"] if early and early.certain and early.calls_saved else []
        partial = ", ".join(filter(None, [self.run.partial, *stopped])) or None
        return self._recorder.finish(status="complete" if whole else "incomplete", partial=partial)

    def _new_run(self) -> Run:
        request, origin, partial = self.request, None, filter_text(self.request.selection)
        earlier = request.resume or request.rescore
        if request.resume:
            origin = Origin("resume", request.resume.run.run_id)
        if request.rescore:
            origin, partial = (
                Origin("rescore", request.rescore.run.run_id),
                request.rescore.run.partial,
            )
        return Run(
            run_id=os.urandom(6).hex(),
            status="running",
            note=request.note,
            started_at=now(),
            partial=partial,
            git=request.git,
            origin=origin,
            selection=request.selection,
            task_files=earlier.run.task_files if earlier else {},
            load_errors=list(self._load_errors),
        )

    async def _execute_eval(self, plan: Plan) -> None:
        self.plan = plan
        # Anew for each eval, since it hashes a large global only once.
        cache = CallCache(self.request.cache) if self.request.cache else None
        self.request.collected.enter(plan)
        if self.request.collected.importer:  # Only then can the run be resumed.
            on_task_open.set(TaskFiles(lambda read: self._keep_task_files(plan.name, read)).opened)
        sink = _EvalSink(self, plan, self._recorder, self._ledgers[plan.name])
        feed: Feed = Feed(self._jobs(plan, sink, asyncio.get_running_loop(), lambda: feed.close()))
        self._executor = self.request.backend(plan, feed, sink, cache)
        self._running = asyncio.create_task(self._executor.run())
        try:
            if self.interrupted:
                self._running.cancel()
            await self._running
        except asyncio.CancelledError:
            if not self.interrupted:
                raise
        self._executor = None
        if feed.error and not self.interrupted:
            self.dataset_errors.append(feed.error)
            self._load_errors.append(load_error_from(feed.error, plan.case.place, plan.name))
            self._recorder.change(load_errors=list(self._load_errors))

    def _keep_task_files(self, eval_name: str, hashes: dict[str, str]) -> None:
        earlier = self.request.resume.run.task_files if self.request.resume else {}
        self._task_files = self._task_files | {eval_name: earlier.get(eval_name, {}) | hashes}
        self._recorder.change(task_files=self._task_files)

    def _jobs(
        self,
        plan: Plan,
        sink: "_EvalSink",
        loop: asyncio.AbstractEventLoop,
        stop: Callable[[], None],
    ) -> Generator[Job, None, None]:
        request = self.request
        if request.rescore:
            yield from rescoring_jobs(request.rescore, plan, sink)
            return
        with closing(selected_rows(request, plan, loop)) as selected:
            rows: Iterator[LiveRow] = selected
            if request.early_stop:
                rows = request.early_stop.order(plan, rows, stop)
            if request.resume:
                yield from request.resume.jobs(plan, rows, sink)
                return
            numbers, count = range(plan.settings.trials), 0
            for row in rows:
                count += 1
                for number in numbers:
                    yield Job(row, number)
            if not request.early_stop:
                self._row_counts[plan.name] = count


class _EvalSink:
    """Gathers one eval's trials into rows."""

    def __init__(
        self, session: Session, plan: Plan, recorder: Recorder, ledger: EvalLedger
    ) -> None:
        self._session, self._plan, self._recorder, self._ledger = session, plan, recorder, ledger
        self._early_stop = session.request.early_stop
        self._one_trial = plan.definition.trials == 1
        self._lock = threading.Lock()

    def finished(self, job: Job, trial: Trial) -> None:
        row = job.row.result
        size = len(row.input) + len(row.expected) + len(trial.output) + len(trial.trace)
        if self._one_trial:
            row.trials.append(trial)
            self._recorder.add(self._ledger, row, size)
        else:
            with self._lock:  # A row's versions must reach the recorder in order.
                trials = sorted([*job.row.result.trials, trial], key=lambda each: each.number)
                row = job.row.result = replace(row, trials=trials)
                self._recorder.add(self._ledger, row, size)
        if self._early_stop:
            self._early_stop.observe(self._plan, row)

    def unscored(self, job: Job) -> None:
        if trial := job.trial:
            so_far = replace(trial, scores=dict(trial.scores))
            self._recorder.add_unscored(self._plan.name, replace(job.row.result, trials=[so_far]))

    def blocked(self, timeout: Failure) -> None:
        self._session.on_blocked(timeout)
