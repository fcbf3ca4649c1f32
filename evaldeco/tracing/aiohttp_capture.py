"""Capture model calls made through aiohttp, with the client middleware of its version 3.12."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from evaldeco.tracing.exchanges import Exchange, exchange_for, is_watching
from evaldeco.tracing.patching import Patches

_READS = {"read", "readany", "readline", "readuntil", "readexactly", "readchunk"}
_ITERATORS = {"iter_any", "iter_chunked", "iter_chunks"}


def watch(aiohttp: Any, patches: Patches) -> None:
    async def middleware(request: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
        exchange = None
        if isinstance(request.body, aiohttp.BytesPayload | aiohttp.BytesIOPayload):
            body = await request.body.as_bytes()
            exchange = exchange_for(request.method, str(request.url), request.headers, body)
        if not exchange:
            return await send(request)
        with exchange:
            response = await send(request)
        if exchange.accept(response.status):
            response.content = _WatchedReader(response.content, exchange)
        return response

    def watching(request: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(request)
        async def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            if is_watching():
                given = kwargs.get("middlewares")
                theirs = session._middlewares if given is None else given
                kwargs["middlewares"] = (*(theirs or ()), middleware)
            return await request(session, *args, **kwargs)

        return wrapper

    if hasattr(aiohttp, "ClientMiddlewareType"):
        patches.wrap(aiohttp.ClientSession, "_request", watching)


class _WatchedReader:
    """Stands in for a response's `StreamReader`, and shows the exchange what the app reads."""

    def __init__(self, reader: Any, exchange: Exchange) -> None:
        self._reader, self._exchange = reader, exchange

    def __getattr__(self, name: str) -> Any:
        if name in _ITERATORS:  # Bound to this object, they read through it.
            return functools.partial(getattr(type(self._reader), name), self)
        attribute = getattr(self._reader, name)
        return functools.partial(self._watched, attribute) if name in _READS else attribute

    def __aiter__(self) -> Any:
        return type(self._reader).__aiter__(self)

    async def _watched(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = await read(*args, **kwargs)
        self._exchange.receive(result[0] if isinstance(result, tuple) else result)
        return result
