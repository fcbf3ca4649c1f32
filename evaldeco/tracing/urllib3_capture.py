"""Capture model calls made through urllib3, which boto3 and requests are built on."""

import functools
import io
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from evaldeco.tracing.exchanges import Exchange, exchange_for, is_watching
from evaldeco.tracing.patching import Patches


def watch(connectionpool: Any, patches: Patches) -> None:
    patches.wrap(connectionpool.HTTPConnectionPool, "urlopen", _watching)


def _watching(urlopen: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(urlopen)
    def wrapper(
        pool: Any,
        method: str,
        url: str,
        body: Any = None,
        headers: Any = None,
        *args: Any,
        **kw: Any,
    ) -> Any:
        send = functools.partial(urlopen, pool, method, url, body, headers, *args, **kw)
        if not (is_watching() and isinstance(body, bytes | str)):
            return send()
        address = f"{pool.scheme}://{pool.host}:{pool.port}{url}" if url.startswith("/") else url
        if not (exchange := exchange_for(method, address, headers or pool.headers, body)):
            return send()
        preloads = kw.get("preload_content", True)
        with exchange:
            response = send() if exchange.replay is None else _replayed(exchange, url, preloads)
            if exchange.accept(response.status):
                if preloads:
                    exchange.receive(response.data)
                else:
                    _pass_on_reads(response, exchange)
        return response

    return wrapper


def _replayed(exchange: Exchange, url: str, preloads: bool) -> Any:
    return import_module("urllib3.response").HTTPResponse(
        io.BytesIO(exchange.replay or b""),
        headers=exchange.replay_headers,
        status=200,
        reason="OK",
        preload_content=preloads,
        request_url=url,
    )


def _pass_on_reads(response: Any, exchange: Exchange) -> None:
    """Show the exchange what the app reads. Every other way to read ends in one of these."""
    read_chunked = response.read_chunked

    def watched(read: Callable[..., bytes], *args: Any, **kwargs: Any) -> bytes:
        exchange.receive(data := read(*args, **kwargs))
        return data

    def watched_chunks(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        for chunk in read_chunked(*args, **kwargs):
            exchange.receive(chunk)
            yield chunk

    response.read_chunked = watched_chunks
    for name in ("read", "read1"):
        if read := getattr(response, name, None):
            setattr(response, name, functools.partial(watched, read))
