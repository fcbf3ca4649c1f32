"""The key of a `@cached` call."""

import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Protocol

from xxhash import xxh3_128_hexdigest

from evaldeco.dsl.scope import TrialScope
from evaldeco.records.values import canonical
from evaldeco.runner.fingerprint import fingerprint


class Results(Protocol):
    def load(self, key: str) -> Any: ...
    def save(self, key: str, value: Any) -> None: ...


class CallCache:
    def __init__(self, results: Results) -> None:
        self.load = results.load
        self._save = results.save
        self._warned = False
        self._functions: dict[Callable[..., Any], tuple[str, inspect.Signature]] = {}
        self._lock = threading.Lock()

    def save(self, key: str, value: Any) -> None:
        """A result that cannot be kept is still a result, so this never fails the call."""
        try:
            self._save(key, value)
        except Exception as error:
            if not self._warned:
                self._warned = True
                print(f"evaldeco: a @cached result was not kept: {error!r}", file=sys.stderr)

    def key(self, function: Callable[..., Any], args: Any, kwargs: Any, scope: TrialScope) -> str:
        with self._lock:
            # Taken before its first call, which may change a global that it keeps count in.
            if function not in self._functions:
                code = fingerprint(function, with_values=True)
                self._functions[function] = code, inspect.signature(function)
            code, signature = self._functions[function]
        arguments = signature.bind(*map(_keyed, args), **{k: _keyed(v) for k, v in kwargs.items()})
        call = xxh3_128_hexdigest(canonical([code, arguments.arguments, scope.number]))
        # A trial that asks the same again, to vote or to retry, wants another answer.
        with self._lock:
            calls = scope.cache_calls = scope.cache_calls or {}
            calls[call] = calls.get(call, 0) + 1
            return f"{call}-{calls[call]}"


def _keyed(argument: Any) -> Any:
    if isinstance(argument, Iterator | AsyncIterator):
        return os.urandom(16)  # An open file or a stream cannot be read twice, so it never hits.
    is_code = inspect.isroutine(argument) or inspect.isclass(argument)
    return fingerprint(argument, with_values=True) if is_code else argument
