"""Follow one HTTP request to a model's API and its response, whichever client carries them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from time import perf_counter
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from evaldeco.dsl.scope import TrialScope, current_scope, first_use, note_cached_calls
from evaldeco.tracing.apis import Api, api_at, prompt_items, reply_body, settings_in
from evaldeco.tracing.caching import return_key, take_key
from evaldeco.tracing.calls import counter_of, current_node
from evaldeco.tracing.replay import may_replay, request_identity
from evaldeco.tracing.sightings import Sighting
from evaldeco.tracing.streams import Json, content_type_of
from evaldeco.tracing.tokens import Reading, read_response

_being_sent: ContextVar["Exchange | None"] = ContextVar("evaldeco_exchange", default=None)


def is_watching() -> bool:
    """Tell whether the calling code belongs to a trial whose model calls are captured."""
    scope = current_scope.get()
    return scope is not None and scope.capture


def exchange_for(method: str, url: str, headers: Mapping[Any, Any], body: Any) -> "Exchange | None":
    """Return an exchange if this is a trial's request to a model, and None for other traffic."""
    scope = current_scope.get()
    if not (scope and method.upper() == "POST"):
        return None
    with suppress(Exception):  # A request that cannot be read is still sent.
        parts = urlsplit(url)
        if found := api_at(parts.path):
            api, model = found
            request = msgspec.json.decode(body, type=Json)
            if api.required in request:
                address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
                exchange = Exchange(scope, api, address, model or request.get("model"), request)
                if may_replay(scope, request):
                    exchange.look_up(request_identity(address, parts.query, headers, body))
                return exchange
    return None


class Exchange:
    """Enter this around sending, `accept` the status, and `receive` the body as the app reads it.

    Where `replay` is set, the client answers with that body and sends nothing. An exchange is a
    call only once it is accepted, since a request that the server refuses is not billed.
    """

    def __init__(
        self, scope: TrialScope, api: Api, address: str, model: str | None, request: Json
    ) -> None:
        self.replay: bytes | None = None
        self.decode: Callable[[bytes], bytes] = bytes
        """A client that passes on compressed bytes sets the way to undo that."""
        self._scope, self._api, self._address, self._model = scope, api, address, model
        self._counter, self._node = counter_of(scope), current_node(scope)
        self.outer = _being_sent.get()
        """Another client may have been sending this outer exchange when the present one began."""
        self._details: dict[str, Any] = {}
        with suppress(Exception):  # Its tokens count, even if its messages cannot be read.
            self._details["settings"] = settings_in(request)
            self._details["messages"] = self._counter.messages.prompt(prompt_items(api, request))
        self._key: str | None = None
        self._chunks: list[bytes] = []
        self._is_accepted = self._is_wrapper = False
        self._sighting: Sighting | None = None
        self._started = self._last_heard = perf_counter()

    def look_up(self, identity: list[Any]) -> None:
        """Find an earlier run's reply to this request, or arrange for the new one to be kept."""
        scope = self._scope
        assert scope.cache
        self._key = take_key(scope, [identity, scope.scoring, self.outer is not None])
        if isinstance(kept := scope.cache.load(self._key), bytes):
            self.replay, self._details["replayed"] = kept, True
            with first_use:
                scope.cache_hits += 1

    @property
    def replay_headers(self) -> dict[str, str]:
        return {"content-type": content_type_of(self.replay or b"")}

    def __enter__(self) -> None:
        # One client may send through another, as LiteLLM's httpx does through aiohttp, and an app
        # that is served in process may look like a model. The innermost request is the call.
        if self.outer:
            self.outer._is_wrapper = True
        self._token = _being_sent.set(self)
        self._counter.add(self)
        note_cached_calls(self._scope, made_request=True)

    def __exit__(self, *raised: object) -> None:
        _being_sent.reset(self._token)
        if self._key and not self._is_accepted:
            return_key(self._scope, self._key)

    def accept(self, status: int) -> bool:
        """Take the response's status, and return whether its body is wanted."""
        self._is_accepted = status == 200 and not self._is_wrapper
        self._last_heard = perf_counter()
        return self._is_accepted

    def receive(self, chunk: bytes) -> None:
        if chunk and self._sighting is None:
            self._chunks.append(chunk)
            self._last_heard = perf_counter()

    def sighting(self) -> Sighting | None:
        """Read the call from what has been received. Whatever arrives later is not kept."""
        if self._is_accepted and self._sighting is None:
            self._details["duration_ms"] = round((self._last_heard - self._started) * 1000, 2)
            reading = self._read_response()
            if self._model and not reading.model:
                reading = replace(reading, model=str(self._model))
            self._sighting = Sighting(
                "wire", reading, self._node, address=self._address, details=self._details
            )
            self._chunks, self.replay = [], None
        return self._sighting

    def _read_response(self) -> Reading:
        """Read as much as can be read, and keep a whole, successful reply for later runs."""
        reading = Reading()
        with suppress(Exception):
            content = self.decode(b"".join(self._chunks))
            body, succeeded = reply_body(self._api, content)
            reading = read_response(body)
            if self._api.reply:
                self._details["reply"] = self._counter.messages.reply(self._api.reply(body))
            if succeeded and self._key and self._scope.cache and self.replay is None:
                self._scope.cache.save(self._key, content)
        return reading
