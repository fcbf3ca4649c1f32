"""Observe the files and environment variables that an app reads, for `--resume` to check."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evaldeco.dsl.scope import current_scope
from evaldeco.provenance import audit
from evaldeco.provenance.environment import watching_variables
from evaldeco.provenance.opened_files import content_hash, is_own_work, name_in_project

MAX_FILES = 1000
"""An app reads more than this only if it has a file for each row."""

_listeners: list[Callable[["Access"], None]] = []


class Access(NamedTuple):
    """An access is the reading or writing of a file, or the reading of an environment variable."""

    kind: Literal["read", "write", "variable"]
    name: str
    """The name is that of a variable, or a file's path from the project's root."""


@contextmanager
def observing(root: Path, listener: Callable[[Access], object], *, tasks: bool) -> Iterator[None]:
    """Tell the listener once of each access, on the thread that makes it.

    With `tasks`, only what a task reads counts, and not what a dataset or a scorer does.
    """
    root, told = root.resolve(), set[Access]()

    def is_the_app(is_writing: bool = False) -> bool:
        scope = current_scope.get()
        in_task = scope is not None and (is_writing or not scope.scoring)
        return (in_task or not tasks) and not is_own_work.get()

    def tell(access: Access) -> None:
        if access not in told:
            told.add(access)
            listener(access)

    def opened(file: Any, mode: str | None, flags: int) -> None:
        is_writing = bool(flags & (os.O_WRONLY | os.O_RDWR))
        if isinstance(file, int) or not is_the_app(is_writing):
            return
        if name := name_in_project(os.fsdecode(file), root):
            tell(Access("write" if is_writing else "read", name))

    def renamed(source: Any, target: Any, *folders: Any) -> None:
        opened(target, "w", os.O_WRONLY)

    def variable_read(name: str) -> None:
        if is_the_app() and name.isprintable():
            tell(Access("variable", name))

    _listeners.append(tell)
    try:
        with (
            audit.listening({"open": opened, "os.rename": renamed}),
            watching_variables(variable_read),
        ):
            yield
    finally:
        _listeners.remove(tell)


def report(access: Access) -> None:
    """Pass on an access that a worker's process has observed."""
    for tell in _listeners[-1:]:
        tell(access)


class Reads:
    """Gather the accesses of one stretch of code, such as the import of a project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: dict[str, str] = {}
        """Each file has the hash of its content at the time when it was first read."""
        self.written: set[str] = set()
        """A file that the app writes, such as a log, is no part of it."""
        self.variables: set[str] = set()

    def add(self, access: Access) -> bool:
        """Note an access, and return whether that changed anything."""
        kind, name = access
        if kind == "variable":
            self.variables.add(name)
        elif kind == "write":
            self.written.add(name)
        elif len(self.files) < MAX_FILES and (content := content_hash(self.root / name)):
            self.files[name] = content
        else:
            return False
        return True
