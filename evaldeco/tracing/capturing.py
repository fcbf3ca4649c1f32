"""Credit what the app does during a run, on any thread, to the trial that caused it."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from evaldeco.dsl.scope import (
    Recording,
    TrialScope,
    current_scope,
    open_cached_calls,
    open_recordings,
)
from evaldeco.tracing.patching import Hook, Patches

Function = Callable[..., Any]

_lock = threading.Lock()
_runs: list[Patches] = []
"""Each run in progress has an entry, and all share one set of patches."""


@contextmanager
def capturing() -> Iterator[None]:
    """Follow trials into threads, and record their spans and model calls. Runs may overlap."""
    with _lock:
        _runs.append(_runs[0] if _runs else Patches(_HOOKS))
    try:
        yield
    finally:
        with _lock:
            patches = _runs.pop()
            if not _runs:
                patches.undo()


_Position = tuple[TrialScope | None, tuple[Recording, ...], tuple[str, ...]]
"""A position is the trial that some code runs in, and the `@cached` calls that it is inside."""


def _position() -> _Position:
    return current_scope.get(), open_recordings.get(), open_cached_calls.get()


def _within(position: _Position, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    scope, recordings, cached_calls = position
    scope_token, recordings_token = current_scope.set(scope), open_recordings.set(recordings)
    cached_calls_token = open_cached_calls.set(cached_calls)
    try:
        return function(*args, **kwargs)
    finally:
        open_cached_calls.reset(cached_calls_token)
        open_recordings.reset(recordings_token)
        current_scope.reset(scope_token)


def _starting_in_scope(start: Function) -> Function:
    @functools.wraps(start)
    def wrapper(thread: Any) -> Any:
        if current_scope.get():
            run, position = thread.run, _position()

            def run_in_scope() -> None:
                vars(thread).pop("run", None)  # or the thread would hold itself, and the trial
                _within(position, run)

            thread.run = run_in_scope
        return start(thread)

    return wrapper


def _submitting_in_scope(submit: Function) -> Function:
    """Send the scope with each job and never with a worker, since a pool outlives a trial."""

    @functools.wraps(submit)
    def wrapper(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        in_scope = functools.partial(functools.partial, _within, _position())
        if args:
            args = (in_scope(args[0]), *args[1:])
        elif "func" in kwargs:
            kwargs["func"] = in_scope(kwargs["func"])
        return _within((None, (), ()), submit, pool, *args, **kwargs)

    return wrapper


def _follow_threads(module: Any, patches: Patches) -> None:
    patches.wrap(module.Thread, "start", _starting_in_scope)


def _follow_executors(module: Any, patches: Patches) -> None:
    patches.wrap(module.ThreadPoolExecutor, "submit", _submitting_in_scope)


def _follow_pools(module: Any, patches: Patches) -> None:
    mappers = ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")
    for name in ("apply_async", *mappers):
        patches.wrap(module.ThreadPool, name, _submitting_in_scope)


def _trace_without_a_provider(module: Any, patches: Patches) -> None:
    def or_our_own(app_tracer: property) -> property:
        def choose(proxy: Any) -> Any:
            tracer = app_tracer.__get__(proxy)
            unset = isinstance(module.get_tracer_provider(), module.ProxyTracerProvider)
            return (unset and current_scope.get() and _own_tracer()) or tracer

        return property(choose)

    # Setting a global provider is allowed once, and that right belongs to the app.
    patches.wrap(module.ProxyTracer, "_tracer", or_our_own)


@functools.cache
def _own_tracer() -> Any:
    try:
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
    except ImportError:
        return None
    provider = TracerProvider(resource=Resource.get_empty(), shutdown_on_exit=False)
    return provider.get_tracer("evaldeco")


def _record_spans(module: Any, patches: Patches) -> None:
    from evaldeco.tracing.spans import collecting_spans

    patches.wrap(module.Tracer, "start_span", collecting_spans)


def _watch_client(name: str) -> Hook:
    """Return a hook that loads the code for an HTTP client only if the app loads that client."""
    return lambda module, patches: import_module(f"evaldeco.tracing.{name}").watch(module, patches)


_HOOKS: dict[str, Hook] = {
    "threading": _follow_threads,
    "concurrent.futures.thread": _follow_executors,
    "multiprocessing.pool": _follow_pools,
    "opentelemetry.trace": _trace_without_a_provider,
    "opentelemetry.sdk.trace": _record_spans,
    "httpx": _watch_client("httpx_capture"),
    "httpx2": _watch_client("httpx_capture"),
    "aiohttp": _watch_client("aiohttp_capture"),
    "urllib3.connectionpool": _watch_client("urllib3_capture"),
}
