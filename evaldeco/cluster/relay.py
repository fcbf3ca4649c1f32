"""Start a process for the run from an actor on a Dask worker, and pass its messages on.

In a process of its own, the user's code is imported afresh, cannot crash or stall a shared
worker, and leaves nothing behind in it.
"""

import asyncio
import io
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil  # type: ignore[import-untyped]
from distributed import get_worker

from evaldeco.cluster.worker import EXIT_SECONDS

POLL_SECONDS = 1

# Ctrl-C reaches the whole process group, and is for the coordinator to act on.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGINT, lambda *_: None)
sys.path.append({str(Path(__file__).parents[2])!r})
from evaldeco.cluster.worker import main
main()
"""


class Relay:
    """A relay is the Dask actor that unpacks the project, and starts and talks to its process."""

    def __init__(self) -> None:
        self._scratch = get_worker().local_directory
        self._project = Path()
        self._cleanup = ExitStack()
        # Dask drops the actor when its client goes away, even one that was killed.
        weakref.finalize(self, self._cleanup.close)

    def unpack(self, archive: bytes) -> None:
        self._project = Path(tempfile.mkdtemp(prefix="evaldeco-", dir=self._scratch))
        self._cleanup.callback(shutil.rmtree, self._project, ignore_errors=True)
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            for entry in files.infolist():
                os.chmod(files.extract(entry, self._project), entry.external_attr >> 16 | 0o600)
        # Ends the search for a config, which must not find someone else's further up.
        (self._project / ".git").mkdir()

    async def start(self, folder: str, tear_down_seconds: float) -> None:
        """Start the process in `folder`, which is within the unpacked project if there is one."""
        (self._project / folder).mkdir(parents=True, exist_ok=True)
        self._process = _WatchedSubprocess(self._project / folder, tear_down_seconds)
        self._cleanup.callback(self._process.stop)

    async def send(self, data: bytes) -> None:
        await asyncio.to_thread(self._process.write, data)

    async def receive(self) -> tuple[bytes, int | None]:
        """Wait a while for output, and return it with the exit code if the process has ended."""
        process = self._process
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await process.has_news.wait()
        process.has_news.clear()
        code, chunks = process.exit_code, process.chunks[:]
        del process.chunks[: len(chunks)]
        return b"".join(chunks), code

    async def stop(self) -> None:
        await asyncio.to_thread(self._cleanup.close)


class _WatchedSubprocess:
    """Watch a subprocess from threads, since Dask's event loop on Windows has no subprocesses."""

    def __init__(self, folder: Path, tear_down_seconds: float) -> None:
        self._exit_seconds = EXIT_SECONDS + tear_down_seconds
        self.chunks: list[bytes] = []
        self.exit_code: int | None = None
        self.has_news = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
        self._popen = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, cwd=folder)
        self._handle = psutil.Process(self._popen.pid)
        threading.Thread(target=self._watch, name="evaldeco_relay", daemon=True).start()

    def write(self, data: bytes) -> None:
        assert self._popen.stdin
        rest = memoryview(data)
        with suppress(OSError, ValueError):  # It has died, and `receive` will say so.
            while rest:
                rest = rest[self._popen.stdin.write(rest) :]

    def stop(self) -> None:
        """Stop the process, along with any that the user's code has started."""
        assert self._popen.stdin
        family = [self._handle]
        with suppress(psutil.Error):
            family += self._handle.children(recursive=True)
        self._popen.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(self._exit_seconds)
        for process in family:
            with suppress(psutil.Error):
                process.kill()

    def _watch(self) -> None:
        reader = threading.Thread(target=self._read, name="evaldeco_relay", daemon=True)
        reader.start()
        code = self._popen.wait()
        reader.join(EXIT_SECONDS)  # A fork of the process may hold the pipe open for ever.
        self.exit_code = code
        self._announce()
        self.stop()

    def _read(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as output:
            while chunk := output.read(2**16):
                self.chunks.append(chunk)
                self._announce()

    def _announce(self) -> None:
        with suppress(RuntimeError):  # The worker has closed.
            self._loop.call_soon_threadsafe(self.has_news.set)
