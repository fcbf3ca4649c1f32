"""Start a run in a process that ends, with its children, when the watcher says so or dies."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_PROGRAM = "evaldeco.cli.watched_run"

STOP_SECONDS = 3.0
"""A stopped run gets so long to save its finished rows."""


class RunProcess:
    """The process's stdin is a lifeline: the watcher never writes to it, and closes it to stop."""

    def __init__(self, journal: Path, arguments: list[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _PROGRAM, str(journal), "run", *arguments],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> int:
        """Stop the run and whatever it left behind, and return its exit code."""
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        if sys.platform == "win32":
            self._process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


def end_with_the_watcher() -> None:
    """Make this process stop when its watcher closes stdin. User code gets an empty stdin."""
    lifeline = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(lifeline, 1)
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGTERM)
        else:
            os.killpg(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, name="evaldeco_lifeline", daemon=True).start()
