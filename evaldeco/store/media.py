"""Keep the bytes of images and audio once, for as long as some run uses them."""

import sqlite3
from collections.abc import Mapping
from typing import TYPE_CHECKING

from evaldeco.records.media import Content, content_of

if TYPE_CHECKING:
    import aiosqlite


async def write_contents(
    connection: "aiosqlite.Connection", run_id: str, contents: Mapping[str, bytes | None]
) -> None:
    """Store what `detach_contents` found, in the transaction that stores the rows."""
    uses = [(digest, run_id) for digest in contents]
    known = [(digest, data) for digest, data in contents.items() if data]
    for table, rows in (("media_uses", uses), ("media", known)):
        statement = f"INSERT OR IGNORE INTO {table} VALUES (?, ?)"
        await (await connection.executemany(statement, rows)).close()


def read_content(connection: sqlite3.Connection, digest: str) -> Content | None:
    found = connection.execute("SELECT content FROM media WHERE digest = ?", [digest]).fetchone()
    return content_of(found[0]) if found else None


def release_contents(connection: sqlite3.Connection, run_id: str) -> None:
    """Forget a run's uses, and delete the bytes that no other run uses."""
    connection.execute("DELETE FROM media_uses WHERE run_id = ?", [run_id])
    connection.execute("DELETE FROM media WHERE digest NOT IN (SELECT digest FROM media_uses)")
