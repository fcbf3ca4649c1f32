"""Keep what a trial paid for, so that the same trial of a later run can reuse it."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from evaldeco.dsl.registry import is_layer, name_of
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import (
    CacheEntry,
    Recording,
    TrialScope,
    first_use,
    note_cached_calls,
    open_recordings,
)
from evaldeco.dsl.signatures import declared_signature
from evaldeco.errors import warn
from evaldeco.provenance.fingerprint import fingerprint, snapshot
from evaldeco.provenance.opened_files import own_work
from evaldeco.records.identity import canonical
from evaldeco.records.values import is_plain

if TYPE_CHECKING:
    from evaldeco.tracing.sightings import Sighting, SpanNode


class CacheStore(Protocol):
    """A store keeps bytes by key from one run to the next."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, data: bytes) -> None: ...


class CallCache:
    """A call cache pickles model replies and the results of pure functions into a store."""

    def __init__(self, store: CacheStore) -> None:
        self.store = store
        self._warned = False
        self._fingerprints: WeakKeyDictionary[Any, str] = WeakKeyDictionary()

    def load(self, key: str) -> Any:
        """Return the value that was saved under the key, or MISSING."""
        import pickle

        with own_work(), suppress(Exception):  # Its class may have been renamed since.
            if data := self.store.load(key):
                return pickle.loads(data)
        return MISSING

    def save(self, key: str, value: Any) -> None:
        """Keep a value. One that cannot be kept is still a result, so this never raises."""
        import pickle

        try:
            with own_work():
                self.store.save(key, pickle.dumps(value))
        except Exception as error:
            self._warn_once(f"a @cached result was not kept: {error!r}")

    @contextmanager
    def entry(
        self, function: Callable[..., Any], args: Any, kwargs: Any, scope: TrialScope
    ) -> Iterator[CacheEntry]:
        """Look up a call of a pure function. On a miss, keep the value that the caller enters."""
        from evaldeco.tracing.calls import current_node, sightings_in

        entry = CacheEntry()
        with own_work():
            call = self._identify(function, args, kwargs)
        if call is None:
            self._warn_once(
                f"@cached {name_of(function)} was given an argument that cannot be hashed"
            )
            yield entry
            return
        key = take_key(scope, [call, scope.params_hash])
        if (kept := self.load(key)) is not MISSING:
            entry.value, *trace = kept
            _replay(scope, *trace)
            yield entry
            return
        recording, caller_span = Recording([], [], []), current_node(scope)
        token = open_recordings.set((*open_recordings.get(), recording))
        try:
            yield entry
        except BaseException:
            return_key(scope, key)
            raise
        finally:
            open_recordings.reset(token)
        sightings = sightings_in(recording.evidence), sightings_in(recording.simulator_evidence)
        self.save(key, (entry.value, recording.logs, sightings, caller_span))

    def _identify(self, function: Callable[..., Any], args: Any, kwargs: Any) -> bytes | None:
        """Describe the code and the arguments of a call, or return None if that cannot be done."""
        bound = declared_signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = {name: self._argument(value) for name, value in bound.arguments.items()}
        if args and is_layer(function, inspect.getattr_static(args[0], name_of(function), None)):
            # A method's instance may hold a whole model, whose weights are too large to hash.
            arguments[next(iter(arguments))] = [self._code_of(type(args[0])), snapshot(args[0])]
        # The order of a dict counts, since a prompt that is made from it has that order.
        call = canonical([self._code_of(function), arguments], in_order=True, with_files=True)
        return None if b'"$type":"object"' in call or b'"$type":"excerpt"' in call else call

    def _argument(self, value: Any, depth: int = 0) -> Any:
        """Replace the functions and classes in an argument, such as tools, by fingerprints."""
        if inspect.isroutine(value) or inspect.isclass(value):
            return self._code_of(value)
        if type(value) not in (dict, list, tuple) or depth > 3 or is_plain(value):
            return value
        items = value.items() if type(value) is dict else value
        return [type(value).__name__, *(self._argument(each, depth + 1) for each in items)]

    def _code_of(self, function: Any) -> str:
        try:
            if function not in self._fingerprints:
                self._fingerprints[function] = fingerprint(function)
            return self._fingerprints[function]
        except TypeError:  # It cannot be hashed, or cannot be referred to weakly.
            return fingerprint(function)

    def _warn_once(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            warn(problem)


def take_key(scope: TrialScope, call: Any) -> str:
    """Return the key for a call in this row and trial.

    A trial that asks the same again, to vote or to retry, wants another answer and gets a new key.
    """
    digest = xxh3_128_hexdigest(canonical([call, scope.row_id, scope.number]))
    with first_use:
        taken = scope.cache_keys = scope.cache_keys or set()
        key = next(key for n in count(1) if (key := f"{digest}-{n}") not in taken)
        taken.add(key)
    return key


def return_key(scope: TrialScope, key: str) -> None:
    """Free the key of a call that failed, so that its retry is kept where later runs look."""
    if scope.cache_keys:
        scope.cache_keys.discard(key)


def _replay(
    scope: TrialScope,
    logs: list[dict[str, Any]],
    sightings: "tuple[list[Sighting], list[Sighting]]",
    caller_span: "SpanNode | None",
) -> None:
    """Add to the trial what the call recorded when it ran, inside the span that is open now."""
    from evaldeco.dsl.trace import log
    from evaldeco.tracing.calls import counter_of, current_node
    from evaldeco.tracing.sightings import SpanNode

    @cache
    def moved(node: SpanNode | None) -> SpanNode | None:
        return (
            SpanNode(moved(node.parent))
            if node and node is not caller_span
            else current_node(scope)
        )

    with first_use:
        scope.cache_hits += 1
    note_cached_calls(scope, made_request=any(sightings))
    for fields in logs:
        log(**fields)
    for by_simulator, calls in zip((False, True), sightings, strict=True):
        for each in calls:
            details = each.details | {"replayed": True}
            counter_of(scope, by_simulator).add(
                replace(each, node=moved(each.node), details=details)
            )
