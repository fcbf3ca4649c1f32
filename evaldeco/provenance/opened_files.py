"""Name and hash the files of the project that an app reads, such as its prompts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from evaldeco.user_code import is_users_file

MAX_HASHED_BYTES = 10_000_000

is_own_work = ContextVar("evaldeco_own_work", default=False)


@contextmanager
def own_work() -> Iterator[None]:
    """Mark the files that are opened meanwhile as evaldeco's business, and not the app's."""
    token = is_own_work.set(True)
    try:
        yield
    finally:
        is_own_work.reset(token)


def name_in_project(file: str, root: Path) -> str | None:
    """Return a data file's path from the root, or None if the file is no part of the app.

    Code has its fingerprint, and a .env file is seen through the variables that it sets.
    """
    if file.endswith((".py", ".pyc")) or "__pycache__" in file or ".env" in os.path.basename(file):
        return None
    path, folder = os.path.realpath(file), os.path.join(root, "")
    is_inside = path.startswith(folder) and is_users_file(path) and path.isprintable()
    return path.removeprefix(folder) if is_inside else None


def content_hash(path: Path) -> str | None:
    """Hash a file, or return None if it cannot be read. A large one goes by its size and time."""
    try:
        if not path.is_file():
            return None
        if (status := path.stat()).st_size > MAX_HASHED_BYTES:
            return f"{status.st_size}@{status.st_mtime_ns}"
        with own_work():
            # Git may change line ends.
            return xxh3_64_hexdigest(path.read_bytes().replace(b"\r\n", b"\n"))
    except (OSError, ValueError):
        return None
