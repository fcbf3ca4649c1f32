"""Send orders to the processes that run trials, and pass their reports to a listener."""

import asyncio
import signal
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from evaldeco.cluster import messages as m
from evaldeco.errors import EvaldecoError

T = TypeVar("T")

ANSWER_SECONDS = 120


@dataclass(frozen=True)
class Shipment:
    """A shipment is what a worker needs in order to load the project."""

    archive: bytes | None
    """The zipped project is None where the workers see the project's own files."""
    folder: str
    """The worker's process starts in this folder."""
    load: m.Load
    tear_down_seconds: float
    """A process that is told to stop gets this much longer, to tear down its fixtures."""


class Process:
    """Queue the orders for one worker's process. Those sent together go as one batch."""

    def __init__(self) -> None:
        self._outbox: list[bytes] = []
        self._has_mail = asyncio.Event()
        self._begun: m.Begin | None = None

    def send(self, order: m.Order) -> None:
        self._outbox.append(m.line_of(order))
        self._has_mail.set()

    def assign(self, begin: m.Begin, work: m.Work) -> None:
        if self._begun is not begin:
            if self._begun:
                self.send(m.End())
            self._begun = begin
            self.send(begin)
        self.send(work)

    async def next_batch(self) -> bytes:
        await self._has_mail.wait()
        self._has_mail.clear()
        batch, self._outbox = self._outbox, []
        return b"".join(batch)


class Listener(Protocol):
    def heard(self, process: Process, report: m.Report) -> None: ...
    def lost(self, process: Process, how: str) -> None: ...


class Pool:
    """A pool holds the processes that are ready for trials. A subclass keeps them going."""

    def __init__(self, shipment: Shipment) -> None:
        self.ready: list[Process] = []
        self.listener: Listener | None = None
        """The listener is the dispatcher of the eval that is being run."""
        self.changed = asyncio.Event()
        self._shipment = shipment
        self._failure: Exception | None = None

    async def change(self) -> None:
        """Wait for a report or a change of workers. Raise if the run cannot go on."""
        if not self._failure:
            await self.changed.wait()
            self.changed.clear()
        if self._failure:
            raise self._failure

    def _fail(self, failure: Exception) -> None:
        self._failure = self._failure or failure
        self.changed.set()

    async def _run_process(self, relay: Any) -> tuple[bool, str]:
        """Run a process until it dies. Return whether it became ready, and how it ended."""
        process, how = Process(), "its Dask worker was lost"
        await answered(relay.start(self._shipment.folder, self._shipment.tear_down_seconds))
        process.send(self._shipment.load)
        sending = asyncio.create_task(_send_batches(process, relay))
        try:
            unread, code = bytearray(), None
            while code is None:
                if sending.done():
                    sending.result()
                output, code = await answered(relay.receive())
                lines, newline, rest = bytes(output).rpartition(b"\n")
                if newline:
                    self._hear(process, m.reports_in(bytes(unread) + lines))
                    unread.clear()
                unread += rest
            how = _ending(code)
            return process in self.ready, how
        finally:
            sending.cancel()
            if process in self.ready:
                self.ready.remove(process)
                if self.listener:
                    self.listener.lost(process, how)
                self.changed.set()

    def _hear(self, process: Process, reports: list[m.Report]) -> None:
        for report in reports:
            if isinstance(report, m.Refused):
                raise EvaldecoError(report.reason)
            if isinstance(report, m.Ready):
                self.ready.append(process)
            elif self.listener:
                try:
                    self.listener.heard(process, report)
                except Exception as fault:  # Not the worker's, so no other would fare better.
                    self._fail(fault)
        self.changed.set()


async def _send_batches(process: Process, relay: Any) -> None:
    while True:
        await relay.send(await process.next_batch())


async def answered(call: Awaitable[T]) -> T:
    """Return the result of a call to another process, or raise if none comes in time."""
    async with asyncio.timeout(ANSWER_SECONDS):
        return await call


def _ending(code: int) -> str:
    with suppress(ValueError):  # Only a signal's number, negated, has a name.
        return f"its process was killed by {signal.Signals(-code).name}"
    return f"its process exited with code {code}"
