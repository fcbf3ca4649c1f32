"""Which of the user's files are opened, such as a prompt, and by which lines of their code."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from evaldeco.dsl.scope import current_scope
from evaldeco.provenance import audit
from evaldeco.user_code import is_users_file

MAX_FILES = 100
"""For one place in the code. It has more only if it reads a file for each row."""
MAX_HASHED_BYTES = 10_000_000
_CODE = (".py", ".pyc")
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")


_project = ""

on_task_open: ContextVar[Callable[[str, bool], None] | None] = ContextVar("on_open", default=None)
"""Is told of each file that a task opens, and whether for writing."""
_is_own_work = ContextVar("own_work", default=False)


def name_paths_from(project: Path) -> None:
    """So that what is known of a file holds in another checkout too."""
    global _project
    _project = os.path.join(os.path.realpath(project), "")


@cache
def listen() -> None:
    """From now on, since an audit hook cannot be removed."""
    audit.listen({"open": _opened})


def is_project_source(path: str) -> bool:
    """A .env file is not: it is the environment, and differs between checkouts."""
    return not os.path.isabs(path) and ".env" not in os.path.basename(path)


@contextmanager
def own_work() -> Iterator[None]:
    """The files that evaldeco itself opens meanwhile are not heard of."""
    token = _is_own_work.set(True)
    try:
        yield
    finally:
        _is_own_work.reset(token)


def content_hash(path: str) -> str | None:
    """None for what is not a file that can be read. A large one goes by its size and time."""
    path = os.path.join(_project, path)
    try:
        status = os.stat(path)
        if status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size}@{status.st_mtime_ns}"
        # Two writes within one tick of the file system's clock leave the same times.
        is_fresh = time.time() - status.st_mtime < 2
        version = object() if is_fresh else (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        return _hash(path, version) if os.path.isfile(path) else None
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _hash(path: str, version: object) -> str:
    with own_work(), open(path, "rb") as file:
        return xxh3_64_hexdigest(file.read().replace(b"\r\n", b"\n"))  # Git may change line ends.


def _opened(file: Any, mode: str | None, flags: int) -> None:
    scope, tell = current_scope.get(), on_task_open.get()
    if not (scope and tell) or isinstance(file, int) or _is_own_work.get():
        return
    name, for_writing = os.fsdecode(file), bool(flags & (os.O_WRONLY | os.O_RDWR))
    if (
        not name.endswith(_CODE)
        and "__pycache__" not in name
        and (for_writing or not scope.scoring)
    ):
        path = os.path.realpath(name)
        if is_users_file(path) and not path.startswith(_SYSTEM):
            tell(path.removeprefix(_project), for_writing)
