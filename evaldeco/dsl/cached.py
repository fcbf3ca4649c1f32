"""`cached`: inside a run, pay for a model call once."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, overload

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import CacheEntry, current_scope

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def cached(function: Function, /) -> Function: ...
@overload
def cached() -> Callable[[Function], Function]: ...
def cached(function: Any = None, /) -> Any:
    """Reuse results across runs, keyed by the function's code, its arguments and the trial.

    Outside a run, and under `--no-cache`, the function is simply called.
    """
    if function is None:
        return cached
    import inspect

    def entry_for(args: Any, kwargs: Any) -> AbstractContextManager[CacheEntry]:
        scope = current_scope.get()
        if scope is None or scope.cache is None:
            return nullcontext(CacheEntry())
        return scope.cache.entry(function, args, kwargs, scope)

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
    return functools.wraps(function)(wrapper)
