"""Keep a watcher going in the terminal until Ctrl-C, for `evaldeco run --watch`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from evaldeco.session.signals import handling
from evaldeco.watch.watcher import TICK_SECONDS, Watcher


def watch_in_terminal(arguments: list[str], database: Path | None) -> NoReturn:
    signals: list[None] = []  # Not an Event, whose lock a signal handler must not take.
    with (
        handling(lambda: signals.append(None), signal.SIGINT, signal.SIGTERM),
        Watcher(arguments, database) as watcher,
    ):
        if os.isatty(0):
            _on_keys({b"r": watcher.rerun, b"s": watcher.stop_run})
        while not signals and not watcher.stopped:
            time.sleep(TICK_SECONDS)
    sys.exit(130 if signals else 2)


def _on_keys(actions: dict[bytes, Callable[[], None]]) -> None:
    """Act on a key followed by Enter. Enter alone is too easy to press for what costs money."""
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # Or reading would stop a background job.
    print("Type r and Enter to run again by hand, or s to stop a run.", file=sys.stderr)

    def read() -> None:
        with suppress(OSError):
            while typed := os.read(0, 1024):
                if action := actions.get(typed.strip()):
                    action()

    threading.Thread(target=read, name="evaldeco_keys", daemon=True).start()
