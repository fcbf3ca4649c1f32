"""The user's files that a trial opens, such as a prompt that a task or cached function reads."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

from evaldeco.dsl.scope import TrialScope, current_scope
from evaldeco.runner.failures import is_users_file

_CODE = (".py", ".pyc")
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")

MAX_TASK_FILES = 100
MAX_TASK_FILE_BYTES = 10_000_000


class TaskFiles:
    """The project's files that one eval's task reads and never writes: in effect, its code."""

    def __init__(self, root: Path, on_change: Callable[[dict[str, str]], None]) -> None:
        """`on_change` gets each file's hash by its path from the root, on any thread."""
        self._root, self._on_change = os.path.join(root, ""), on_change
        self._hashes: dict[str, str] = {}
        self._seen: set[str] = set()
        self._lock = threading.RLock()

    def opened(self, path: str, for_writing: bool) -> None:
        if (name := path.removeprefix(self._root)) == path:
            return
        with outside_the_trial(), self._lock:
            is_new = name not in self._seen and len(self._seen) < MAX_TASK_FILES
            if is_new:
                self._seen.add(name)
            if for_writing:
                if self._hashes.pop(name, None):
                    self._on_change(dict(self._hashes))
            elif is_new and (content := content_hash(path, MAX_TASK_FILE_BYTES)):
                self._hashes[name] = content
                self._on_change(dict(self._hashes))


_task_files: ContextVar[TaskFiles | None] = ContextVar("evaldeco_task_files", default=None)


def note_task_files(root: Path, on_change: Callable[[dict[str, str]], None]) -> None:
    """For the trials that start from this context."""
    _listen()
    _task_files.set(TaskFiles(root, on_change))


def files_opened_by(scope: TrialScope) -> list[tuple[str, bool]]:
    """A list that grows from now on."""
    _listen()
    opened: list[tuple[str, bool]] = vars(scope).setdefault("files_opened", [])
    return opened


@contextmanager
def outside_the_trial() -> Iterator[None]:
    """For the files that evaldeco itself opens."""
    token = current_scope.set(None)
    try:
        yield
    finally:
        current_scope.reset(token)


def content_hash(path: str, max_bytes: float = math.inf) -> str | None:
    """None for what is not a file that can be read."""
    try:
        status = os.stat(path)
        version = status.st_mtime_ns, status.st_ctime_ns, status.st_size
        return (
            _hash(path, version) if os.path.isfile(path) and status.st_size <= max_bytes else None
        )
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _hash(path: str, version: object) -> str:
    digest = xxh3_64()
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def note_opened(scope: TrialScope, path: str, for_writing: bool = False) -> None:
    if scope.files_opened is not None:
        scope.files_opened.append((path, for_writing))
    if (task_files := _task_files.get()) and (for_writing or not scope.scoring):
        task_files.opened(path, for_writing)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not (scope := current_scope.get()):
        return
    name, _, flags = arguments
    if not isinstance(name, int):
        path = os.path.abspath(os.fsdecode(name))
        if is_users_file(path) and not (
            "__pycache__" in path or path.endswith(_CODE) or path.startswith(_SYSTEM)
        ):
            note_opened(scope, path, bool(flags & (os.O_WRONLY | os.O_RDWR)))
