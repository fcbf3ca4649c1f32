"""When a `@cached` call may reuse a result. In doubt it misses, since a stale hit misleads."""

import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import MethodType
from typing import Any, Protocol

from xxhash import xxh3_128_hexdigest

from evaldeco.dsl.registry import is_layer, name_of
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import CacheEntry, TrialScope
from evaldeco.provenance.fingerprint import BulkHashes, live_fingerprint
from evaldeco.provenance.opened_files import (
    WRITTEN,
    Lines,
    content_hash,
    files_kept_by,
    listen,
    note_opened,
    own_work,
)
from evaldeco.records.values import canonical, is_plain


class Results(Protocol):
    def load(self, key: str) -> Any:
        """Raises KeyError on a miss."""

    def save(self, key: str, value: Any) -> None: ...


class CallCache:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._warned = False
        self._bulk_hashes: BulkHashes = {}
        self._own_output: set[str] = set()
        """Files that cached calls write, such as a log. They are no input, even if read back."""
        self._lock = threading.Lock()

    @contextmanager
    def entry(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: TrialScope
    ) -> Iterator[CacheEntry]:
        with own_work():
            call, lines = self._identify(function, args, kwargs, scope.number)
        # A trial that asks the same again, to vote or to retry, wants another answer.
        with self._lock:
            taken = scope.cache_keys = scope.cache_keys or set()
            key = next(key for n in count(1) if (key := f"{call}-{n}") not in taken)
            taken.add(key)
        entry = CacheEntry()
        with own_work(), suppress(KeyError):
            value, files = self.results.load(key)
            if all(content_hash(path) == content for path, content in files):
                entry.value = value
        if entry.value is not MISSING:
            scope.cache_hits += 1
            for path, _ in files:  # Its caller depends on them too.
                note_opened(scope, path)
            yield entry
            return

        listen()
        opened = vars(scope).setdefault("files_opened", [])
        start = len(opened)
        try:
            yield entry
        except BaseException:
            taken.discard(key)  # Or the retry's answer would be kept where no later run looks.
            raise
        files = {*opened[start:], *files_kept_by(lines)}
        self._own_output.update([path for path, content in files if content == WRITTEN])
        self._save(key, (entry.value, {each for each in files if each[0] not in self._own_output}))

    def _identify(
        self, function: Callable[..., Any], args: Any, kwargs: Any, trial: int
    ) -> tuple[str, list[Lines]]:
        """The call's hash, and the code that it may run."""
        if args and _is_method_of(args[0], function):
            function = MethodType(function, args[0])
            args = args[1:]
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        code, lines = live_fingerprint(function, self._bulk_hashes)

        def keyed(argument: Any, depth: int = 0) -> Any:
            if isinstance(argument, Iterator | AsyncIterator):
                return os.urandom(16)  # A stream cannot be read twice, so it never hits.
            if inspect.isroutine(argument) or inspect.isclass(argument):
                given = live_fingerprint(argument, self._bulk_hashes)
                lines.extend(given.lines)
                return given.hash
            if type(argument) not in (dict, list, tuple) or depth > 3 or is_plain(argument):
                return argument
            items = argument.items() if type(argument) is dict else argument
            return [type(argument).__name__, *(keyed(each, depth + 1) for each in items)]

        keys = {name: keyed(argument) for name, argument in arguments.items()}
        # In order, since a prompt made of a dict has the dict's.
        return xxh3_128_hexdigest(canonical([code, keys, trial], in_order=True)), lines

    def _save(self, key: str, value: Any) -> None:
        """A result that cannot be kept is still a result, so this never fails the call."""
        try:
            with own_work():
                self.results.save(key, value)
        except Exception as error:
            if not self._warned:
                self._warned = True
                print(f"evaldeco: a @cached result was not kept: {error!r}", file=sys.stderr)


def _is_method_of(receiver: Any, function: Callable[..., Any]) -> bool:
    return is_layer(function, inspect.getattr_static(receiver, name_of(function), None))
