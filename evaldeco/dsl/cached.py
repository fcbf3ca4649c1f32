"""`cached`: inside a run, pay for a model call once."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import current_scope

Function = TypeVar("Function", bound=Callable[..., Any])


class _Entry:
    value: Any = MISSING


def cached(function: Function) -> Function:
    """Reuse results across runs, keyed by the function's code, its arguments and the trial.

    Outside a run, and under `--no-cache`, the function is simply called.
    """
    import inspect

    @contextmanager
    def entry_for(args: Any, kwargs: Any) -> Iterator[_Entry]:
        entry, scope = _Entry(), current_scope.get()
        if scope is None or scope.cache is None:
            yield entry
            return
        key = scope.cache.key(function, args, kwargs, scope)
        try:
            entry.value = scope.cache.load(key)
            scope.cache_hits += 1
        except KeyError:
            pass
        hit = entry.value is not MISSING
        yield entry
        if not hit:
            scope.cache.save(key, entry.value)

    def call(*args: Any, **kwargs: Any) -> Any:
        with entry_for(args, kwargs) as entry:
            if entry.value is MISSING:
                entry.value = function(*args, **kwargs)
            return entry.value

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with entry_for(args, kwargs) as entry:
            if entry.value is MISSING:
                entry.value = await function(*args, **kwargs)
            return entry.value

    def stream(*args: Any, **kwargs: Any) -> Any:
        with entry_for(args, kwargs) as entry:
            chunks = []
            for chunk in function(*args, **kwargs) if entry.value is MISSING else entry.value:
                chunks.append(chunk)
                yield chunk
            entry.value = chunks

    async def stream_async(*args: Any, **kwargs: Any) -> Any:
        with entry_for(args, kwargs) as entry:
            if entry.value is not MISSING:
                for chunk in entry.value:
                    yield chunk
                return
            entry.value = []
            async for chunk in function(*args, **kwargs):
                entry.value.append(chunk)
                yield chunk

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_async
    elif inspect.isgeneratorfunction(function):
        wrapper = stream
    elif inspect.isasyncgenfunction(function):
        wrapper = stream_async
    return cast(Function, functools.wraps(function)(wrapper))
