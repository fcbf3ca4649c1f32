"""Which of the user's files are opened, such as a prompt, and by which lines of their code."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from evaldeco.dsl.scope import TrialScope, current_scope
from evaldeco.user_code import is_installed_file, is_users_file

MAX_FILES = 100
"""For one place in the code. It has more only if it reads a file for each row."""
MAX_HASHED_BYTES = 10_000_000
WRITTEN = "written"
"""Stands for the hash of a file that was opened for writing."""

_CODE = (".py", ".pyc")
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")


class Lines(NamedTuple):
    file: str
    numbers: range
    may_keep: bool
    """When called, they may keep what they read for other calls."""


class _Frame(NamedTuple):
    file: str
    line: int
    is_import: bool


_ANY_CODE: tuple[_Frame, ...] = ()
_reads: dict[tuple[_Frame, ...], dict[str, str | None]] = {}
"""By the user's frames that led to it, each file's hash when it was read."""
_written_by_trials: set[str] = set()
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
    sys.addaudithook(_hear)


def is_project_source(path: str) -> bool:
    """A .env file is not: it is the environment, and differs between checkouts."""
    return not os.path.isabs(path) and ".env" not in os.path.basename(path)


def files_kept_by(code: Sequence[Lines], at_import: bool = False) -> set[tuple[str, str]]:
    """The files that the code may have read once and still holds, each with its hash then."""

    def keeps(frame: _Frame) -> bool:
        return any(
            frame.file == file and frame.line in numbers and (may_keep or frame.is_import)
            for file, numbers, may_keep in code
        )

    return {
        (path, hash)
        for frames, files in list(_reads.items())
        if not at_import or any(frame.is_import for frame in frames)
        if frames == _ANY_CODE or any(map(keeps, frames))
        for path, hash in list(files.items())
        if hash and path not in _written_by_trials
    }


def note_opened(scope: TrialScope, path: str, for_writing: bool = False) -> None:
    if scope.files_opened is not None:
        scope.files_opened.append((path, WRITTEN if for_writing else content_hash(path)))
    if (tell := on_task_open.get()) and (for_writing or not scope.scoring):
        tell(path, for_writing)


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


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int) and not _is_own_work.get():
        # An error here, such as a working folder that is gone, would be raised in the user's code.
        with suppress(OSError, ValueError):
            _opened(os.fsdecode(arguments[0]), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))


def _opened(name: str, for_writing: bool) -> None:
    if name.endswith(_CODE) or "__pycache__" in name:
        return
    path = os.path.realpath(name)
    if not is_users_file(path) or path.startswith(_SYSTEM):
        return
    path, scope = path.removeprefix(_project), current_scope.get()
    if not for_writing:
        keepers = _keepers(sys._getframe(1), bool(scope) and is_project_source(path))
        for files in (_reads.setdefault(frames, {}) for frames in keepers):
            if len(files) < MAX_FILES or path in files:
                files[path] = content_hash(path)
    elif scope:
        _written_by_trials.add(path)
    if scope:
        note_opened(scope, path, for_writing)


def _keepers(frame: FrameType | None, may_be_shared: bool) -> list[tuple[_Frame, ...]]:
    """The user's frames up to the nearest import. A library that reads a file, as a template
    loader does, may keep it for any caller."""
    frames, by_a_library = list[_Frame](), False
    while frame:
        file, is_import = frame.f_code.co_filename, frame.f_code.co_name == "<module>"
        if is_users_file(file):
            frames.append(_Frame(frame.f_globals.get("__file__", ""), frame.f_lineno, is_import))
        elif not frames and is_installed_file(file):
            by_a_library = True
        frame = None if is_import else frame.f_back
    return [tuple(frames)] * bool(frames) + [_ANY_CODE] * (by_a_library and may_be_shared)
