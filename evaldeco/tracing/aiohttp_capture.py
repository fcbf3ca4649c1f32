"""Capture model calls made through aiohttp, with the client middleware of its version 3.12."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from evaldeco.dsl.signatures import declared_signature
from evaldeco.tracing.exchanges import Exchange, exchange_for, is_watching
from evaldeco.tracing.patching import Patches

_READS = {"read", "readany", "readline", "readuntil", "readexactly", "readchunk"}
_ITERATORS = {"iter_any", "iter_chunked", "iter_chunks"}


def watch(aiohttp: Any, patches: Patches) -> None:
    async def middleware(
        decompresses: bool, request: Any, send: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        exchange = None
        if isinstance(request.body, aiohttp.BytesPayload | aiohttp.BytesIOPayload):
            body = await request.body.as_bytes()
            exchange = exchange_for(request.method, str(request.url), request.headers, body)
        if not exchange:
            return await send(request)
        if not decompresses and (outer := exchange.outer):  # That is left to httpx, in LiteLLM.
            exchange.decode = lambda content: outer.decode(content)
        with exchange:
            if exchange.replay is None:
                response = await send(request)
            else:
                response = _replayed(aiohttp, request, exchange.replay, exchange.replay_headers)
            if exchange.accept(response.status):
                response.content = _WatchedReader(response.content, exchange)
        return response

    def watching(request: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(request)
        async def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            if is_watching():
                given = {name: value for name, value in kwargs.items() if value is not None}
                theirs = given.get("middlewares", session._middlewares) or ()
                decompresses = given.get("auto_decompress", session.auto_decompress)
                kwargs["middlewares"] = (*theirs, functools.partial(middleware, decompresses))
            return await request(session, *args, **kwargs)

        return wrapper

    if hasattr(aiohttp, "ClientMiddlewareType"):
        patches.wrap(aiohttp.ClientSession, "_request", watching)


def _replayed(aiohttp: Any, request: Any, body: bytes, headers: dict[str, str]) -> Any:
    """Return a response that has no connection, which aiohttp offers no public way to make."""
    loop = asyncio.get_running_loop()
    known = {
        "method": request.method,
        "url": request.url,
        "request_info": request.request_info,
        "session": request.session,
        "loop": loop,
        "traces": [],
        "stream_writer": SimpleNamespace(output_size=0),
    }
    # The constructor's parameters differ from one version to the next.
    names = declared_signature(aiohttp.ClientResponse).parameters
    response = request.response_class(**{name: known.get(name) for name in names})
    multidict = import_module("multidict")
    response.version, response.status, response.reason = aiohttp.HttpVersion11, 200, "OK"
    response._headers = multidict.CIMultiDictProxy(multidict.CIMultiDict(headers))
    response._raw_headers = ()
    protocol = aiohttp.client_proto.ResponseHandler(loop)
    response.content = aiohttp.StreamReader(protocol, max(len(body), 2**16), loop=loop)
    response.content.feed_data(body)
    response.content.feed_eof()
    return response


class _WatchedReader:
    """Stand in for a response's `StreamReader`, and show the exchange what the app reads."""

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
