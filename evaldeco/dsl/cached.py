"""Define `cached`, which lets a run reuse what an earlier run paid for."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, overload

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import CacheEntry, current_scope
from evaldeco.dsl.scorer import Scorer

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def cached(function: Function, /, *, pure: bool = False) -> Function: ...
@overload
def cached(*, pure: bool = False) -> Callable[[Function], Function]: ...
def cached(function: Any = None, /, *, pure: bool = False) -> Any:
    """Reuse a function's paid work across runs. Outside a run, the function is simply called.

    `pure=True` declares that the result depends on the arguments alone. A later run then skips
    the body for the same arguments, code, params, row and trial, and replays its logs and usage.
    """
    if function is None:
        return functools.partial(cached, pure=pure)
    if isinstance(function, Scorer):
        return Scorer(**{**vars(function), "function": cached(function.function, pure=pure)})
    return _reusing_results(function) if pure else function


def _reusing_results(function: Callable[..., Any]) -> Callable[..., Any]:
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

    # In a run, a generator is read to its end first, or its caller's logs would pass for its own.
    def stream(*args: Any, **kwargs: Any) -> Any:
        if current_scope.get() is None:
            return (yield from function(*args, **kwargs))
        with entry_for(args, kwargs) as entry:
            if entry.value is MISSING:
                entry.value = list(function(*args, **kwargs))
        yield from entry.value

    async def stream_async(*args: Any, **kwargs: Any) -> Any:
        if current_scope.get() is None:
            async for chunk in function(*args, **kwargs):
                yield chunk
            return
        with entry_for(args, kwargs) as entry:
            if entry.value is MISSING:
                entry.value = [chunk async for chunk in function(*args, **kwargs)]
        for chunk in entry.value:
            yield chunk

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_async
    elif inspect.isgeneratorfunction(function):
        wrapper = stream
    elif inspect.isasyncgenfunction(function):
        wrapper = stream_async
    return functools.wraps(function)(wrapper)
