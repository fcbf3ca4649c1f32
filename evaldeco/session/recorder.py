"""Total and store rows as they finish, on a thread that no task can hold up."""

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from evaldeco.analysis.grading import scored_run
from evaldeco.analysis.tally import GradedRow, Tally
from evaldeco.records.rows import RowResult
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run
from evaldeco.store.writer import Batch, open_writer

FLUSH_SECONDS = 0.02
BACKLOG_BYTES = 6_000_000
BACKLOG_ROWS = 2000
"""Past either, trials wait for the disk. That bounds memory, and what a kill can lose."""

# A write lets go of the GIL some 30 times. Were each thread that computes to keep it for Python's
# usual 5 ms, a trial would take a second to reach the disk.
TURN_WHILE_WRITING = 0.00002
TURN_BETWEEN_WRITES = 0.0005
_USUAL_TURN = sys.getswitchinterval()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class EvalLedger:
    """One eval's rows. A row with several trials comes again each time that another ends."""

    def __init__(self, definition: EvalDefinition, keep_rows: bool) -> None:
        self.definition = definition
        self.arrived: deque[RowResult] = deque()
        self.kept: dict[int, RowResult] = {}
        self._keep_rows = keep_rows
        self._unfinished: dict[int, RowResult] = {}
        self._tally = Tally(definition.scorers)
        self.record = EvalRecord(definition, self._tally.totals())

    def settle(self) -> list[GradedRow]:
        arrived = [self.arrived.popleft() for _ in range(len(self.arrived))]
        if (trials := self.definition.trials) > 1:
            newest = {row.position: row for row in arrived}
            outdated = [self._unfinished.pop(at) for at in newest if at in self._unfinished]
            self._tally.add(outdated, weight=-1)
            self._unfinished |= {at: row for at, row in newest.items() if len(row.trials) < trials}
            arrived = list(newest.values())
        if self._keep_rows:
            self.kept |= {row.position: row for row in arrived}
        graded = self._tally.add(arrived)
        self.record = EvalRecord(self.definition, self._tally.totals())
        return graded


class Recorder:
    def __init__(
        self,
        run: Run,
        ledgers: dict[str, EvalLedger],
        database: Path | None,
        on_failure: Callable[[], None],
    ) -> None:
        self.run = run
        """As of the last flush."""
        self._ledgers, self._database, self._on_failure = ledgers, database, on_failure
        self._unscored: deque[tuple[str, RowResult]] = deque()
        self._changes: deque[dict[str, Any]] = deque([{}])
        self._backlog = self._flushes_begun = self._flushes_ended = 0
        self._began = perf_counter()
        self._failure: BaseException | None = None
        self._wake, self._room, self._opened, self._closed = (threading.Event() for _ in range(4))

    def start(self) -> None:
        """Returns once the run is on disk, so an unusable database costs no call."""
        threading.Thread(target=self._work, name="evaldeco_recorder", daemon=True).start()
        self._opened.wait()
        if self._failure:
            raise self._failure

    def add(self, ledger: EvalLedger, row: RowResult, size: int) -> None:
        ledger.arrived.append(row)
        self._backlog += size + BACKLOG_BYTES // BACKLOG_ROWS
        if self._backlog > BACKLOG_BYTES // 2:
            self._hold_back()

    def add_unscored(self, eval_name: str, row: RowResult) -> None:
        self._unscored.append((eval_name, row))

    def change(self, **fields: Any) -> None:
        self._changes.append(fields)

    def flush(self) -> None:
        wanted = self._flushes_begun + 1
        while self._flushes_ended < wanted and not self._closed.is_set():
            self._wake.set()
            self._closed.wait(0.002)

    def finish(self, **fields: Any) -> Run:
        duration_ms = round((perf_counter() - self._began) * 1000)
        self.change(finished_at=now(), duration_ms=duration_ms, **fields)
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
                stack.callback(sys.setswitchinterval, _USUAL_TURN)
            while True:
                self._flushes_begun += 1
                if (batch := self._next_batch()) and writer:
                    sys.setswitchinterval(TURN_WHILE_WRITING)
                    await writer.write(batch)
                    sys.setswitchinterval(TURN_BETWEEN_WRITES)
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
        self._backlog = 0
        self._room.set()
        rows = {name: each.settle() for name, each in self._ledgers.items() if each.arrived}
        if not (changes or unscored or rows):
            return None
        fields = {key: value for change in changes for key, value in change.items()}
        evals = [ledger.record for ledger in self._ledgers.values()]
        self.run = scored_run(replace(self.run, evals=evals, **fields))
        return Batch(self.run, bool(changes), rows, unscored)
