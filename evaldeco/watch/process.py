"""A run's process, which ends with all that it started when the watcher says so, or dies."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_PROGRAM = "evaldeco.cli.watched_run"

STOP_SECONDS = 3.0
"""The time that a stopped run gets to save its finished rows."""


class RunProcess:
    """Its stdin is a lifeline: the watcher never writes to it, and closes it to say stop."""

    def __init__(self, journal: Path, arguments: list[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _PROGRAM, str(journal), "run", *arguments],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> int:
        """Stop the run if it is still going, and whatever it left behind. Returns its exit code."""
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
    """Called in the run, whose own stdin is empty from then on."""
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
