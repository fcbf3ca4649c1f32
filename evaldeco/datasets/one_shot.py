"""Let several evals read a source that can be read only once, by keeping what it gave."""

import weakref
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterator
from contextlib import suppress
from itertools import count
from threading import Lock
from typing import Any

from evaldeco.datasets.raw_rows import snapshot
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.row import MISSING


def is_one_shot(source: object) -> bool:
    return isinstance(source, Iterator | AsyncIterator | Awaitable)


def first_use(source: object) -> bool:
    """Tell whether a function's iterator is new. Where that cannot be told, assume that it is."""
    with suppress(TypeError):
        if source in _used:
            return False
        _used.add(source)
    return True


def from_start(source: Any, wait: Wait) -> Any:
    """Return what the source gives, from its start, however much of it was read before."""
    tape = _tape_of(source)
    if isinstance(source, Iterator):
        return tape.play(source)
    # The next reader may have another event loop, so nothing is left half awaited.
    with tape.lock:
        if tape.result is MISSING and tape.failure is None:
            try:
                tape.result = wait(_settle(source))
            except BaseException as error:
                tape.failure = error
        if tape.failure:
            raise tape.failure
    return from_start(tape.result, wait) if is_one_shot(tape.result) else tape.result


async def _settle(source: Any) -> Any:
    if isinstance(source, AsyncIterable):
        return [snapshot(row) async for row in source]
    return await source


class _Tape:
    def __init__(self) -> None:
        self.lock = Lock()
        self.rows: list[Any] = []
        self.result: Any = MISSING
        self.failure: BaseException | None = None
        self.pinned: object = None

    def play(self, source: Iterator[Any]) -> Iterator[Any]:
        for position in count():
            if position >= len(self.rows) and not self.record(source, position):
                return
            yield self.rows[position]

    def record(self, source: Iterator[Any], position: int) -> bool:
        with self.lock:
            if position < len(self.rows):  # Another reader got here first.
                return True
            if self.failure:  # A generator that raised would now seem to have ended.
                raise self.failure
            try:
                self.rows.append(snapshot(next(source)))
            except StopIteration:
                return False
            except BaseException as error:
                self.failure = error
                raise
            return True


_used: weakref.WeakSet[object] = weakref.WeakSet()

_tapes: dict[int, _Tape] = {}
"""Tapes are kept by the source's id, because separate datasets may be built from one iterator."""


def _tape_of(source: object) -> _Tape:
    new = _Tape()
    tape = _tapes.setdefault(id(source), new)
    if tape is new:
        try:
            weakref.finalize(source, _tapes.pop, id(source))
        except TypeError:  # `map` and its like have no weak references: keep the id taken.
            tape.pinned = source
    return tape
