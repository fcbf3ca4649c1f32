"""Capture model calls made through httpx or httpx2, which share an interface."""

import functools
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from evaldeco.tracing.exchanges import Exchange, exchange_for, is_watching
from evaldeco.tracing.patching import Patches


def watch(httpx: Any, patches: Patches) -> None:
    """Put a watcher in front of every client's transport, behind its hooks and authentication."""

    class WatchedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, stream: Any, exchange: Exchange) -> None:
            self._stream, self._exchange = stream, exchange

        def __iter__(self) -> Iterator[bytes]:
            for chunk in self._stream:
                self._exchange.receive(chunk)
                yield chunk

        def __aiter__(self) -> AsyncIterator[bytes]:
            return _WatchedChunks(aiter(self._stream), self._exchange)

        def close(self) -> None:
            self._stream.close()

        async def aclose(self) -> None:
            await self._stream.aclose()

    class ReplayedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        """Yield the body only once, since an SDK may iterate again to drain a connection."""

        def __init__(self, body: bytes) -> None:
            self._chunks = iter([body])

        def __iter__(self) -> Iterator[bytes]:
            return self._chunks

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self._chunks:
                yield chunk

    class WatchedTransport:
        def __init__(self, transport: Any) -> None:
            self._transport = transport

        def __getattr__(self, name: str) -> Any:
            return getattr(self._transport, name)

        def handle_request(self, request: Any) -> Any:
            if not (exchange := exchange_of(request)):
                return self._transport.handle_request(request)
            with exchange:
                response = replayed(exchange) or self._transport.handle_request(request)
                return watched(response, exchange)

        async def handle_async_request(self, request: Any) -> Any:
            if not (exchange := exchange_of(request)):
                return await self._transport.handle_async_request(request)
            with exchange:
                response = replayed(exchange) or await self._transport.handle_async_request(request)
                return watched(response, exchange)

    def exchange_of(request: Any) -> Exchange | None:
        if not isinstance(request.stream, httpx.ByteStream):  # An upload can be read only once.
            return None
        return exchange_for(request.method, str(request.url), request.headers, request.read())

    def replayed(exchange: Exchange) -> Any:
        if exchange.replay is None:
            return None
        stream = ReplayedStream(exchange.replay)
        return httpx.Response(200, headers=exchange.replay_headers, stream=stream)

    def watched(response: Any, exchange: Exchange) -> Any:
        is_read = response.is_stream_consumed
        if not is_read and (encoding := response.headers.get("content-encoding")):
            exchange.decode = functools.partial(decoded, encoding)
        if exchange.accept(response.status_code):
            if is_read:
                exchange.receive(response.content)
            else:
                response.stream = WatchedStream(response.stream, exchange)
        return response

    def decoded(encoding: str, content: bytes) -> Any:
        if encoding == "gzip":  # This one is common, and may be read even if it was cut short.
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content)
        return httpx.Response(200, headers={"content-encoding": encoding}, content=content).content

    def watching(transport_for_url: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(transport_for_url)
        def wrapper(client: Any, url: Any) -> Any:
            transport = transport_for_url(client, url)
            return WatchedTransport(transport) if is_watching() else transport

        return wrapper

    patches.wrap(httpx.Client, "_transport_for_url", watching)
    patches.wrap(httpx.AsyncClient, "_transport_for_url", watching)


class _WatchedChunks:
    """Pass on a stream's chunks. An async generator would need closing when it is abandoned."""

    def __init__(self, chunks: Any, exchange: Exchange) -> None:
        self._chunks, self._exchange = chunks, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chunks, name)

    def __aiter__(self) -> "_WatchedChunks":
        return self

    async def __anext__(self) -> bytes:
        chunk: bytes = await anext(self._chunks)
        self._exchange.receive(chunk)
        return chunk
