"""When a `@cached` call may reuse a result. In doubt it misses, since a stale hit misleads."""

import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple, Protocol

from xxhash import xxh3_128_hexdigest

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import CacheEntry, TrialScope
from evaldeco.records.values import canonical
from evaldeco.runner.fingerprint import LiveFingerprint
from evaldeco.runner.opened_files import (
    content_hash,
    files_opened_by,
    note_opened,
    outside_the_trial,
)


class Results(Protocol):
    def load(self, key: str) -> Any:
        """Raises KeyError on a miss."""

    def save(self, key: str, value: Any) -> None: ...


class _Function(NamedTuple):
    code: LiveFingerprint
    signature: inspect.Signature
    # By any of its calls, since the first may read a prompt and keep it for the rest.
    read: dict[str, str | None]
    written: set[str]


class CallCache:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._warned = False
        self._functions: dict[Callable[..., Any], _Function] = {}
        self._lock = threading.Lock()

    @contextmanager
    def entry(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: TrialScope
    ) -> Iterator[CacheEntry]:
        known, entry = self._known(function), CacheEntry()
        call = _call_hash(known, args, kwargs, scope.number)
        # A trial that asks the same again, to vote or to retry, wants another answer.
        with self._lock:
            taken = scope.cache_keys = scope.cache_keys or set()
            key = next(key for n in count(1) if (key := f"{call}-{n}") not in taken)
            taken.add(key)
        with outside_the_trial(), suppress(KeyError):
            value, files = self.results.load(key)
            if all(content_hash(path) == content for path, content in files.items()):
                entry.value = value
        if entry.value is not MISSING:
            scope.cache_hits += 1
            for path in files:  # Its caller depends on them too.
                note_opened(scope, path)
            yield entry
            return

        opened = files_opened_by(scope)
        start = len(opened)
        try:
            yield entry
        except BaseException:
            taken.discard(key)  # Or the retry's answer would be kept where no later run looks.
            raise
        with outside_the_trial(), self._lock:
            for path, for_writing in opened[start:]:
                if for_writing:
                    known.written.add(path)
                elif path not in known.read:
                    known.read[path] = content_hash(path)
            files = {path: known.read[path] for path in known.read.keys() - known.written}
        self._save(key, (entry.value, files))

    def _known(self, function: Callable[..., Any]) -> _Function:
        with self._lock:
            # Taken before its first call, which may change a global that it keeps count in.
            if function not in self._functions:
                code = LiveFingerprint(function)
                self._functions[function] = _Function(code, inspect.signature(function), {}, set())
            return self._functions[function]

    def _save(self, key: str, value: Any) -> None:
        """A result that cannot be kept is still a result, so this never fails the call."""
        try:
            with outside_the_trial():
                self.results.save(key, value)
        except Exception as error:
            if not self._warned:
                self._warned = True
                print(f"evaldeco: a @cached result was not kept: {error!r}", file=sys.stderr)


def _call_hash(function: _Function, args: Any, kwargs: Any, trial: int) -> str:
    keywords = {name: _keyed(value) for name, value in kwargs.items()}
    arguments = function.signature.bind(*map(_keyed, args), **keywords).arguments
    # In order, since a prompt made of a dict has the dict's.
    return xxh3_128_hexdigest(canonical([function.code.now(), arguments, trial], in_order=True))


def _keyed(argument: Any) -> Any:
    if isinstance(argument, Iterator | AsyncIterator):
        return os.urandom(16)  # An open file or a stream cannot be read twice, so it never hits.
    is_code = inspect.isroutine(argument) or inspect.isclass(argument)
    return LiveFingerprint(argument).at_first if is_code else argument
