"""Keep one worker's process going in a checkout, as a pool that needs no Dask."""

import asyncio
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import evaldeco
from evaldeco.cluster import messages as m
from evaldeco.cluster.pool import Pool, Process, Shipment
from evaldeco.cluster.worker import EXIT_SECONDS
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import LoadError

POLL_SECONDS = 0.2

# Ctrl-C reaches the whole process group, and is for the first process to act on.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGINT, lambda *_: None)
sys.path.insert(0, {str(Path(evaldeco.__file__).parents[1])!r})
import evaldeco
del sys.path[0]
from evaldeco.revisions.worker import main
main()
"""


class LocalRelay:
    """Start a worker's process and pass its messages on, as a Dask worker's relay does."""

    def __init__(self, argument: Path, environment: Mapping[str, str]) -> None:
        self._command = [sys.executable, "-P", "-c", _PROGRAM, str(argument)]
        self._environment = environment
        self._process: asyncio.subprocess.Process | None = None

    async def start(self, folder: str, tear_down_seconds: float) -> None:
        self._exit_seconds = 2 * EXIT_SECONDS + tear_down_seconds
        pipe, environment = asyncio.subprocess.PIPE, {**self._environment, "PWD": folder}
        self._process = await asyncio.create_subprocess_exec(
            *self._command, stdin=pipe, stdout=pipe, cwd=folder, env=environment
        )

    async def send(self, data: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(data)

    async def receive(self) -> tuple[bytes, int | None]:
        """Wait a while for output, and return it, or else the exit code if there is one."""
        assert self._process and self._process.stdout
        try:
            async with asyncio.timeout(POLL_SECONDS):
                output = await self._process.stdout.read(2**16)
                return output, None if output else await self._process.wait()
        except TimeoutError:  # A fork of the process may hold the pipe open for ever.
            return b"", self._process.returncode

    async def stop(self) -> None:
        if process := self._process:
            assert process.stdin
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), self._exit_seconds)
            with suppress(ProcessLookupError):
                process.kill()


class LocalPool(Pool):
    """A local pool has one process, which is started again if a trial kills it."""

    def __init__(self, relay: LocalRelay, shipment: Shipment, label: str) -> None:
        """`label` names the revision in messages."""
        super().__init__(shipment)
        self.loop = asyncio.new_event_loop()
        self.loaded = Future[m.Ready]()
        self._relay, self._label = relay, label

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Serve on a thread, whose event loop the user's code cannot block."""
        stopped = asyncio.Event()
        work = self._serve_until(stopped)
        thread = threading.Thread(target=self.loop.run_until_complete, args=[work], daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.loop.call_soon_threadsafe(stopped.set)
            thread.join()
            self.loop.close()

    async def _serve_until(self, stopped: asyncio.Event) -> None:
        restarting = asyncio.create_task(self._keep_going())
        await stopped.wait()
        restarting.cancel()
        await asyncio.wait([restarting])
        await self._relay.stop()

    async def _keep_going(self) -> None:
        try:
            was_ready = True
            while was_ready:
                was_ready, how = await self._run_process(self._relay)
            if not self.loaded.done():
                self.loaded.set_result(m.Ready([], [LoadError(f"While importing, {how}.")]))
            raise EvaldecoError(f"cannot be loaded again: {how}.")
        except Exception as error:
            failure = EvaldecoError(f"The app of {self._label} {error}")
            self._fail(failure)
            if not self.loaded.done():
                self.loaded.set_exception(failure)

    def _hear(self, process: Process, reports: list[m.Report]) -> None:
        super()._hear(process, reports)
        for report in reports:
            if isinstance(report, m.Ready) and not self.loaded.done():
                self.loaded.set_result(report)
