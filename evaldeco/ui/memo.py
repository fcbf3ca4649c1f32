"""Keeps what was computed from a run's rows, up to a number of rows in all."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

KEPT_ROWS = 1_500_000
_LEAST_WEIGHT = 1000


class Memo:
    def __init__(self, capacity: int = KEPT_ROWS) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[Hashable, int, Any]] = OrderedDict()
        self._lock = threading.Lock()

    def has(self, key: Hashable, revision: Hashable) -> bool:
        entry = self._entries.get(key)
        return entry is not None and entry[0] == revision

    def get(self, key: Hashable, revision: Hashable, rows: int, compute: Callable[[], T]) -> T:
        """A new revision replaces the old, so a run in progress does not crowd out the rest."""
        entry = self._entries.get(key)
        if entry is None or entry[0] != revision:
            entry = (revision, max(rows, _LEAST_WEIGHT), compute())
        with self._lock:
            self._entries[key] = entry
            self._entries.move_to_end(key)
            weight = sum(each[1] for each in self._entries.values())
            # The newest few serve the open page, and stay however large they are.
            while weight > self._capacity and len(self._entries) > 8:
                weight -= self._entries.popitem(last=False)[1][1]
        return cast(T, entry[2])
