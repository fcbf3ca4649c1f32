"""Open the database, and say in plain words why that failed."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.store.migrations import APPLICATION_ID, STEPS, migrate, version_of

BUSY_SECONDS = 60
OLDEST_SQLITE = (3, 32)
"""Older versions take at most 999 values in a statement, and the writer sends more."""

_ELSEWHERE = "choose another place with --db or EVALDECO_DB"
_DAMAGED = f"the file is damaged or is not a database. Move it aside, or {_ELSEWHERE}"
_READ_ONLY = f"the file or its folder cannot be written to. Mend that, or {_ELSEWHERE}"
_CAUSES = {
    sqlite3.SQLITE_FULL: f"the disk is full. Free some space, or {_ELSEWHERE}",
    sqlite3.SQLITE_IOERR: f"the disk is full or failing. Free some space, or {_ELSEWHERE}",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_BUSY: f"another program has kept it locked for {BUSY_SECONDS} s",
}


class StoreError(EvaldecoError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"Cannot use the database {short_path(path)}: {cause}.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Raise any SQLite error in the block as a StoreError that says what to do."""
    try:
        yield
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise StoreError(path, _CAUSES.get(primary_code, str(error))) from error


def sqlite_uri(path: PurePath, mode: str) -> str:
    """Return the URI by which SQLite opens this absolute path.

    `Path.as_uri` makes the server of a UNC path into the URI's host, which SQLite refuses.
    """
    text = path.as_posix()
    rooted = text if text.startswith("/") else f"/{text}"
    return f"file://{quote(os.fsencode(rooted), safe='/:')}?mode={mode}"


def connect(path: Path, mode: str = "rw") -> sqlite3.Connection:
    """Open the database and bring its schema up to date, even if it has nothing in it yet."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        cause = f"this Python has SQLite {sqlite3.sqlite_version}, and {needed} or newer is needed"
        raise StoreError(path, cause)
    with explained(path):
        connection = sqlite3.connect(
            sqlite_uri(path.absolute(), mode),
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            _refuse_if_not_ours(connection, path)
            if version_of(connection) < len(STEPS):
                if mode != "rwc" and not (mode == "rw" and os.access(path, os.W_OK)):
                    return _migrated_copy(connection)
                connection.execute("PRAGMA synchronous = NORMAL")
                _use_wal(connection)
                migrate(connection)
        except BaseException:
            connection.close()
            raise
    return connection


def connect_for_reading(path: Path) -> sqlite3.Connection:
    """Open the database without creating it. One that is not there reads as an empty one."""
    if not path.exists():
        empty = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        migrate(empty)
        return empty
    # WAL mode needs to create a file beside the database, unless told that nobody writes.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return connect(path, "ro&immutable=1" if frozen else "rw")


def create(path: Path) -> None:
    try:
        if path.parent.name == ".evaldeco" or not path.parent.exists():
            make_ignored_folder(path.parent)
    except OSError as error:
        cause = f"its folder cannot be written to ({error.strerror}). Mend that, or {_ELSEWHERE}"
        raise StoreError(path, cause) from error
    connect(path, "rwc").close()


def make_ignored_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def _migrated_copy(original: sqlite3.Connection) -> sqlite3.Connection:
    """Return a temporary copy in today's format, of a database that cannot be written to."""
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with closing(original):
        original.backup(copy)
    migrate(copy)
    return copy


def _refuse_if_not_ours(connection: sqlite3.Connection, path: Path) -> None:
    owner, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != APPLICATION_ID:
        raise StoreError(path, f"it belongs to another program. Please {_ELSEWHERE}")
    if version > len(STEPS):
        raise StoreError(
            path,
            f"a newer evaldeco wrote it (format {version}; this one reads up to {len(STEPS)}). "
            "Upgrade evaldeco",
        )


def _use_wal(connection: sqlite3.Connection) -> None:
    # This one statement fails at once, instead of waiting, when another process is at it too.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
