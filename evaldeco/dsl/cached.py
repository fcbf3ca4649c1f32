"""Define `cached`, which lets a run reuse what an earlier run paid for."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import AbstractContextManager, aclosing, closing, contextmanager, nullcontext
from typing import Any, TypeVar, overload

from evaldeco.dsl.registry import name_of
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import CacheEntry, current_scope, note_cached_calls, open_cached_calls
from evaldeco.dsl.scorer import Scorer

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def cached(function: Function, /, *, pure: bool = False) -> Function: ...
@overload
def cached(*, pure: bool = False) -> Callable[[Function], Function]: ...
def cached(function: Any = None, /, *, pure: bool = False) -> Any:
    """Reuse a function's paid work across runs. Outside a run, the function is simply called.

    The function always runs, and a model request inside it is answered from an earlier run when
    the request, the row and the trial are the same.

    `pure=True` declares that the result depends on the arguments alone. A later run then skips
    the body for the same arguments, code, params, row and trial, and replays its logs and usage.
    """
    if function is None:
        return functools.partial(cached, pure=pure)
    if isinstance(function, Scorer):
        return Scorer(**{**vars(function), "function": cached(function.function, pure=pure)})
    return _reusing_results(function) if pure else _replaying_requests(function)


def _replaying_requests(function: Callable[..., Any]) -> Callable[..., Any]:
    import inspect

    name = name_of(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        if current_scope.get() is None:
            return function(*args, **kwargs)
        with _inside(name):
            result = function(*args, **kwargs)
        # These do their work later, when the caller awaits or reads them.
        if inspect.iscoroutine(result):
            return _awaited_inside(name, result)
        if inspect.isgenerator(result):
            return _read_inside(name, result)
        return _read_async_inside(name, result) if inspect.isasyncgen(result) else result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        result = await call(*args, **kwargs)
        in_trial = current_scope.get() and inspect.isasyncgen(result)
        return _read_async_inside(name, result) if in_trial else result

    def stream(*args: Any, **kwargs: Any) -> Any:
        return (yield from call(*args, **kwargs))

    async def stream_async(*args: Any, **kwargs: Any) -> Any:
        async with aclosing(call(*args, **kwargs)) as chunks:
            async for chunk in chunks:
                yield chunk

    return _of_same_kind(function, call, call_async, stream, stream_async)


@contextmanager
def _inside(name: str) -> Iterator[None]:
    token = open_cached_calls.set((*open_cached_calls.get(), name))
    try:
        yield
        if (scope := current_scope.get()) and scope.cache:
            note_cached_calls(scope, made_request=False)
    finally:
        open_cached_calls.reset(token)


async def _awaited_inside(name: str, awaitable: Awaitable[Any]) -> Any:
    with _inside(name):
        return await awaitable


def _read_inside(name: str, chunks: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Pass on each chunk. What the caller does between two of them is not inside the function."""
    sent = None
    with closing(chunks):
        while True:
            with _inside(name):
                try:
                    chunk = chunks.send(sent)
                except StopIteration as end:
                    return end.value
            sent = yield chunk


async def _read_async_inside(
    name: str, chunks: AsyncGenerator[Any, Any]
) -> AsyncGenerator[Any, None]:
    async with aclosing(chunks):
        while (chunk := await _awaited_inside(name, anext(chunks, MISSING))) is not MISSING:
            yield chunk


def _reusing_results(function: Callable[..., Any]) -> Callable[..., Any]:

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

    return _of_same_kind(function, call, call_async, stream, stream_async)


def _of_same_kind(
    function: Callable[..., Any],
    call: Callable[..., Any],
    call_async: Callable[..., Any],
    stream: Callable[..., Any],
    stream_async: Callable[..., Any],
) -> Callable[..., Any]:
    """Return the wrapper that is sync or async, and a generator or not, as the function is."""
    import inspect

    wrapper = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_async
    elif inspect.isgeneratorfunction(function):
        wrapper = stream
    elif inspect.isasyncgenfunction(function):
        wrapper = stream_async
    return functools.wraps(function)(wrapper)
