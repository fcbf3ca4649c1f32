"""Keep a process of this run going on each of the cluster's workers, as they come and go."""

import asyncio
import operator
import pkgutil
import signal
import sys
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Protocol, TypeVar

from evaldeco import __version__
from evaldeco.cluster import messages as m
from evaldeco.errors import EvaldecoError

T = TypeVar("T")

ROLL_CALL_SECONDS = 0.25
NO_WORKERS_SECONDS = 10
STRAGGLER_SECONDS = 5
ANSWER_SECONDS = 120
UPLOADS_AT_ONCE = 4
FAILED_STARTS = 2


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
    def __init__(self, client: Any, shipment: Shipment) -> None:
        self.ready: list[Process] = []
        self.listener: Listener | None = None
        """The listener is the dispatcher of the eval that is being run."""
        self.changed = asyncio.Event()
        self._client, self._shipment = client, shipment
        self._failure: Exception | None = None
        self._serving: dict[str, asyncio.Task[None]] = {}
        self._relays: dict[str, Any] = {}
        self._uploads = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self._last_trouble = ""

    async def open(self) -> None:
        """Wait for one worker, and briefly for the rest, lest the first get every row."""
        self._roll_call = asyncio.create_task(self._follow_cluster())
        while not self.ready:
            await self.change()
        with suppress(TimeoutError):
            async with asyncio.timeout(STRAGGLER_SECONDS):
                while len(self.ready) < self._workers:
                    await self.change()

    async def change(self) -> None:
        """Wait for a report or a change of workers. Raise if the run cannot go on."""
        if not self._failure:
            await self.changed.wait()
            self.changed.clear()
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        relays = list(self._relays.values())
        for task in (self._roll_call, *self._serving.values()):
            task.cancel()
        await asyncio.gather(*map(_stop, relays))

    @property
    def _workers(self) -> int:
        return sum(not task.done() for task in self._serving.values())

    def _fail(self, failure: Exception) -> None:
        self._failure = self._failure or failure
        self.changed.set()

    async def _follow_cluster(self) -> None:
        scheduler, staffed_at = self._client.scheduler.address, monotonic()
        while monotonic() - staffed_at < NO_WORKERS_SECONDS:
            try:
                addresses = await _answered(self._addresses())
            except Exception:
                self._fail(EvaldecoError(f"Lost the Dask scheduler at {scheduler}."))
                return
            for address in self._serving.keys() - addresses:
                self._serving.pop(address).cancel()
            for address in addresses - self._serving.keys():
                self._serving[address] = asyncio.create_task(self._serve(address))
            if self._workers:
                staffed_at = monotonic()
            await asyncio.sleep(ROLL_CALL_SECONDS)
        problem = f"The Dask cluster has had no workers for {NO_WORKERS_SECONDS} s."
        self._fail(
            EvaldecoError(
                f"{problem} Start one with `dask worker {scheduler}`.{self._last_trouble}"
            )
        )

    async def _addresses(self) -> set[str]:
        asking = asyncio.ensure_future(self._client.nthreads())
        # Dask would spend half a minute trying to reconnect, though the actors are gone by then.
        while self._client.status == "running" and not asking.done():
            await asyncio.wait([asking], timeout=ROLL_CALL_SECONDS)
        if asking.cancel():
            raise ConnectionError
        return set(asking.result())

    async def _serve(self, address: str) -> None:
        try:
            relay = self._relays[address] = await self._start_relay(address)
            if archive := self._shipment.archive:
                async with self._uploads:
                    await relay.unpack(archive)
            failed_starts = 0
            while failed_starts < FAILED_STARTS:
                was_ready, how = await self._run_process(relay)
                failed_starts = 0 if was_ready else failed_starts + 1
            raise EvaldecoError(f"cannot load the project: {how}.")
        except EvaldecoError as refusal:
            who = f"The worker at {address}" if self._shipment.archive else "A worker"
            self._fail(EvaldecoError(f"{who} {refusal}"))
        except Exception as error:
            self._last_trouble = f"\nThe worker at {address} was given up: {error!r}"
            self.changed.set()
        finally:
            self._relays.pop(address, None)

    async def _start_relay(self, address: str) -> Any:
        """Start the relay by its name, since Dask hangs on an object that it cannot import."""
        client, only_there = self._client, {"workers": [address], "pure": False}
        install = f"Install evaldeco[dask]=={__version__} in its environment."
        try:
            asking = client.run(pkgutil.resolve_name, "evaldeco:__version__", workers=[address])
            if (version := (await _answered(asking))[address]) != __version__:
                raise EvaldecoError(f"has evaldeco {version}. {install}")
            kind = client.submit(pkgutil.resolve_name, "evaldeco.cluster.relay:Relay", **only_there)
            return await client.submit(operator.call, kind, actor=True, **only_there)
        except ImportError as error:
            raise EvaldecoError(f"cannot import evaldeco: {error}. {install}") from error

    async def _run_process(self, relay: Any) -> tuple[bool, str]:
        """Run a process until it dies. Return whether it became ready, and how it ended."""
        process, how = Process(), "its Dask worker was lost"
        await _answered(relay.start(self._shipment.folder, self._shipment.tear_down_seconds))
        process.send(self._shipment.load)
        sending = asyncio.create_task(_send_batches(process, relay))
        try:
            unread, code = bytearray(), None
            while code is None:
                if sending.done():
                    sending.result()
                output, code = await _answered(relay.receive())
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


def warn(message: str) -> None:
    with suppress(OSError):
        print(f"evaldeco: {message}", file=sys.stderr)


async def _send_batches(process: Process, relay: Any) -> None:
    while True:
        await relay.send(await process.next_batch())


async def _stop(relay: Any) -> None:
    with suppress(Exception):  # Its worker is gone, and the process went with it.
        await relay.stop()


async def _answered(call: Awaitable[T]) -> T:
    async with asyncio.timeout(ANSWER_SECONDS):
        return await call


def _ending(code: int) -> str:
    with suppress(ValueError):  # Only a signal's number, negated, has a name.
        return f"its process was killed by {signal.Signals(-code).name}"
    return f"its process exited with code {code}"
