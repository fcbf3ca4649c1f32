"""Tell a run in progress from one whose process was killed.

The process holds a lock that the operating system frees when it dies. SQLite's own file
locking serves, since it works on every platform, and between connections of one process.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from evaldeco.store.database import sqlite_uri


def lock_path(database: Path, run_id: str) -> Path:
    return Path(f"{database.resolve()}-{run_id}.lock")


@contextmanager
def alive(database: Path, run_id: str) -> Iterator[None]:
    """Hold the run's lock, so that `is_alive` is true for as long as the block lasts."""
    path = lock_path(database, run_id)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as lock:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
            yield
    finally:
        with suppress(OSError):
            path.unlink()


def is_alive(database: Path, run_id: str) -> bool:
    uri = sqlite_uri(lock_path(database, run_id), "ro")
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
