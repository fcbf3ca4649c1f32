"""The project's files that one eval's task reads and never writes: in effect, its code."""

import threading
from collections.abc import Callable

from evaldeco.provenance.opened_files import MAX_FILES, content_hash, is_project_source
from evaldeco.records.values import encodable


class TaskFiles:
    def __init__(self, on_change: Callable[[dict[str, str]], None]) -> None:
        """`on_change` gets each file's hash by its path from the root, on any thread."""
        self._on_change = on_change
        self._hashes: dict[str, str] = {}
        self._written: set[str] = set()
        self._lock = threading.Lock()

    def opened(self, path: str, for_writing: bool) -> None:
        with self._lock:
            if for_writing:
                self._written.add(path)
                if self._hashes.pop(path, None):
                    self._on_change(dict(self._hashes))
            elif self._is_new(path) and (content := content_hash(path)):
                self._hashes[path] = content
                self._on_change(dict(self._hashes))

    def _is_new(self, path: str) -> bool:
        if path in self._hashes or len(self._hashes) >= MAX_FILES:
            return False
        return is_project_source(path) and path not in self._written and encodable(path) == path
