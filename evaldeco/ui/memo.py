"""Keep what was computed from runs' rows, up to a number of rows in all."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")

KEPT_ROWS = 1_500_000
_LEAST_WEIGHT = 1000
_ALWAYS_KEPT = 8
"""The newest few entries serve the open page, and stay however large they are."""


class _Entry(NamedTuple):
    revision: Hashable
    weight: int
    value: Any


class Memo:
    def __init__(self, capacity: int = KEPT_ROWS) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def has(self, key: Hashable, revision: Hashable) -> bool:
        entry = self._entries.get(key)
        return entry is not None and entry.revision == revision

    def get(self, key: Hashable, revision: Hashable, rows: int, compute: Callable[[], T]) -> T:
        """Return the kept value, or compute it. A key's new revision replaces its old one."""
        entry = self._entries.get(key)
        if entry is None or entry.revision != revision:
            entry = _Entry(revision, max(rows, _LEAST_WEIGHT), compute())
        with self._lock:
            self._entries[key] = entry
            self._entries.move_to_end(key)
            weight = sum(each.weight for each in self._entries.values())
            while weight > self._capacity and len(self._entries) > _ALWAYS_KEPT:
                _, oldest = self._entries.popitem(last=False)
                weight -= oldest.weight
        return cast(T, entry.value)
