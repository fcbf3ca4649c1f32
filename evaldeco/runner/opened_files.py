"""The user's files that a trial opens, such as a prompt that a cached function reads."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from xxhash import xxh3_64

from evaldeco.dsl.scope import TrialScope, current_scope
from evaldeco.runner.failures import is_users_file

_CODE = (".py", ".pyc")
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")


def files_opened_by(scope: TrialScope) -> list[tuple[str, bool]]:
    """A list that grows from now on."""
    _listen()
    opened: list[tuple[str, bool]] = vars(scope).setdefault("files_opened", [])
    return opened


@contextmanager
def unheard() -> Iterator[None]:
    """For the files that the cache itself opens."""
    token = current_scope.set(None)
    try:
        yield
    finally:
        current_scope.reset(token)


def content_hash(path: str) -> str | None:
    """None for what is not a file that can be read."""
    try:
        status = os.stat(path)
        version = status.st_mtime_ns, status.st_ctime_ns, status.st_size
        return _hash(path, version) if os.path.isfile(path) else None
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
    sys.addaudithook(_hear)  # For good, so only in a process that has had a cache miss.


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not (scope := current_scope.get()) or scope.files_opened is None:
        return
    name, _, flags = arguments
    if not isinstance(name, int):
        path = os.path.abspath(os.fsdecode(name))
        if is_users_file(path) and not (path.endswith(_CODE) or path.startswith(_SYSTEM)):
            scope.files_opened.append((path, bool(flags & (os.O_WRONLY | os.O_RDWR))))
