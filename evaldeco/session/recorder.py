"""Total and store rows as they finish, on a thread that no task can hold up."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

from msgspec.structs import replace

from evaldeco.analysis.grading import scored_run
from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.records.credentials import Credentials
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import Run
from evaldeco.session.ledger import EvalLedger
from evaldeco.session.switch_interval import switching_within
from evaldeco.store.writer import Batch, open_writer

FLUSH_SECONDS = 0.02
BACKLOG_BYTES = 6_000_000
BACKLOG_ROWS = 2000
"""Past either backlog, trials wait for the disk. That bounds memory, and what a kill can lose."""

# A write lets go of the GIL some 30 times. Were each thread that computes to keep it for Python's
# usual 5 ms, a trial would take a second to reach the disk.
SWITCH_INTERVAL_WHILE_WRITING = 0.00002
SWITCH_INTERVAL_BETWEEN_WRITES = 0.0005


Change = Callable[[Run], Run]


def now() -> str:
    """Return the present time in UTC, in the form in which runs store it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Recorder:
    """Gather trials and changes to the run from any thread, and write them in batches."""

    def __init__(
        self,
        run: Run,
        ledgers: dict[str, EvalLedger],
        database: Path | None,
        on_rows: Callable[[Plan, list[GradedRow]], None],
        on_failure: Callable[[], None],
    ) -> None:
        self.run = run
        """The last flush left the run in this state."""
        self._ledgers, self._database = ledgers, database
        self._on_rows, self._on_failure = on_rows, on_failure
        self._unscored: deque[tuple[str, RowResult]] = deque()
        self._rechecks: deque[tuple[str, int, Trial]] = deque()
        self._changes: deque[Change] = deque([lambda run: run])
        self._backlog = self._flushes_begun = self._flushes_ended = 0
        self._began = perf_counter()
        self._failure: BaseException | None = None
        self._wake, self._room, self._opened, self._closed = (threading.Event() for _ in range(4))

    def start(self) -> None:
        """Return once the run is on disk, so an unusable database costs no call."""
        threading.Thread(target=self._work, name="evaldeco_recorder", daemon=True).start()
        self._opened.wait()
        if self._failure:
            raise self._failure

    def add(self, ledger: EvalLedger, row: RowResult, trial: Trial) -> None:
        ledger.arrived.append((row, trial))
        size = len(row.input) + len(row.expected) + len(trial.output) + len(trial.trace)
        self._backlog += size + BACKLOG_BYTES // BACKLOG_ROWS
        if self._backlog > BACKLOG_BYTES // 2:
            self._hold_back()

    def add_unscored(self, eval_name: str, row: RowResult) -> None:
        self._unscored.append((eval_name, row))

    def add_recheck(self, eval_name: str, position: int, trial: Trial) -> None:
        self._rechecks.append((eval_name, position, trial))

    def change(self, change: Change) -> None:
        self._changes.append(change)

    def flush(self) -> None:
        """Wait until everything that was added before this call has been written."""
        wanted = self._flushes_begun + 1
        while self._flushes_ended < wanted and not self._closed.is_set():
            self._wake.set()
            self._closed.wait(0.002)

    def finish(self, change: Change) -> Run:
        """Store the run's end. A second call only returns the run, or raises, as the first did."""
        duration_ms = round((perf_counter() - self._began) * 1000)
        self.change(lambda run: replace(change(run), finished_at=now(), duration_ms=duration_ms))
        self._wake.set()
        self._closed.wait()
        if self._failure:
            raise self._failure
        return self.run

    def _hold_back(self) -> None:
        if not self._wake.is_set():
            self._wake.set()
        while self._backlog > BACKLOG_BYTES and not self._closed.is_set():
            self._room.clear()
            self._room.wait(FLUSH_SECONDS)

    def _work(self) -> None:
        try:
            asyncio.run(self._flush_until_finished())
        except BaseException as failure:
            self._failure = failure
            self._on_failure()
        finally:
            self._opened.set()
            self._closed.set()

    async def _flush_until_finished(self) -> None:
        async with AsyncExitStack() as stack:
            writer = None
            if self._database:
                opening = open_writer(self._database, self.run.run_id)
                writer = await stack.enter_async_context(opening)
                stack.enter_context(switching_within(SWITCH_INTERVAL_BETWEEN_WRITES))
            while True:
                self._flushes_begun += 1
                if (batch := self._next_batch()) and writer:
                    with switching_within(SWITCH_INTERVAL_WHILE_WRITING):
                        await writer.write(batch)
                self._flushes_ended += 1
                self._opened.set()
                if self.run.finished_at:
                    return
                self._wake.wait(FLUSH_SECONDS)  # Nothing else runs on this loop.
                self._wake.clear()

    def _next_batch(self) -> Batch | None:
        # Changes are taken first: once the end is among them, every row has arrived.
        changes = [self._changes.popleft() for _ in range(len(self._changes))]
        unscored = [self._unscored.popleft() for _ in range(len(self._unscored))]
        rechecks = [self._rechecks.popleft() for _ in range(len(self._rechecks))]
        self._backlog = 0
        self._room.set()
        rows = {name: each.settle() for name, each in self._ledgers.items() if each.arrived}
        if not (changes or unscored or rechecks or rows):
            return None
        for name, graded in rows.items():
            self._on_rows(self._ledgers[name].plan, graded)
        run = replace(self.run, evals=[ledger.record for ledger in self._ledgers.values()])
        for change in changes:
            run = change(run)
        if run.finished_at:  # The reports are made from this, and not from the database.
            run = Credentials().out_of_record(run, Run)
        self.run = scored_run(run)
        return Batch(self.run, bool(changes), rows, unscored, rechecks)
