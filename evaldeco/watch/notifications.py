"""Hear from the system that something may have changed. A scan then says what did."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from evaldeco.watch.versions import is_litter

MAX_FOLDERS = 4000
"""The system's watches are few, and shared with editors. Other folders are left to the scans."""


class Notifications:
    """Watch each folder by itself, so that a virtual environment or node_modules costs nothing."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._folders: list[str] = []
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def follow(self, folders: Iterable[str]) -> None:
        wanted = sorted(folders, key=lambda folder: (folder.count(os.sep), folder))[:MAX_FOLDERS]
        if wanted != self._folders:
            self.close()
            self._folders, self._stop = wanted, threading.Event()
            self._thread = threading.Thread(target=self._listen, name="evaldeco_files", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _listen(self) -> None:
        import watchfiles

        batches = watchfiles.watch(
            *filter(os.path.isdir, self._folders),
            watch_filter=lambda change, path: not is_litter(path),
            recursive=False,
            step=20,
            debounce=200,
            rust_timeout=100,
            yield_on_timeout=True,
            stop_event=self._stop,
            ignore_permission_denied=True,
        )
        # Out of watches, or a name that is not Unicode: the regular scans still find each change.
        with suppress(OSError, RuntimeError, TypeError, UnicodeError):
            for number, batch in enumerate(batches):
                if batch or not number:  # The first covers the gap before the watches were set.
                    self._on_change()
