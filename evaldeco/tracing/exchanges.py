"""One HTTP request to a model's API and its response, whichever client carries them."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from time import perf_counter
from typing import Any
from urllib.parse import urlsplit

import msgspec

from evaldeco.dsl.scope import TrialScope, current_scope
from evaldeco.tracing.apis import Api, api_at, prompt_items, reply_body, settings_in
from evaldeco.tracing.calls import counter_of, current_node
from evaldeco.tracing.sightings import Sighting
from evaldeco.tracing.streams import Json
from evaldeco.tracing.tokens import Reading, read_response

_being_sent: ContextVar["Exchange | None"] = ContextVar("evaldeco_exchange", default=None)


def is_watching() -> bool:
    """Tell whether the calling code belongs to a trial whose model calls are captured."""
    scope = current_scope.get()
    return scope is not None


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
                return Exchange(scope, api, address, model or request.get("model"), request)
    return None


class Exchange:
    """Enter this around sending, `accept` the status, and `receive` the body as the app reads it.

    It is a call only once the server has accepted it, since a refused request is not billed.
    """

    def __init__(
        self, scope: TrialScope, api: Api, address: str, model: str | None, request: Json
    ) -> None:
        self._api, self._address, self._model = api, address, model
        self._counter, self._node = counter_of(scope), current_node(scope)
        self._details: dict[str, Any] = {}
        with suppress(Exception):  # Its tokens count, even if its messages cannot be read.
            self._details["settings"] = settings_in(request)
            self._details["messages"] = self._counter.messages.prompt(prompt_items(api, request))
        self._chunks: list[bytes] = []
        self._is_accepted = self._is_wrapper = False
        self._sighting: Sighting | None = None
        self._started = self._last_heard = perf_counter()

    def __enter__(self) -> None:
        # One client may send through another, as LiteLLM's httpx does through aiohttp, and an app
        # that is served in process may look like a model. The innermost request is the call.
        if outer := _being_sent.get():
            outer._is_wrapper = True
        self._token = _being_sent.set(self)
        self._counter.add(self)

    def __exit__(self, *raised: object) -> None:
        _being_sent.reset(self._token)

    def accept(self, status: int) -> bool:
        """Take the response's status, and return whether its body is wanted."""
        self._is_accepted = status == 200 and not self._is_wrapper
        self._last_heard = perf_counter()
        return self._is_accepted

    def receive(self, chunk: bytes) -> None:
        if chunk and self._sighting is None:
            self._chunks.append(chunk)
            self._last_heard = perf_counter()

    def decode(self, content: bytes) -> bytes:
        """Undo the response's compression. A client that passes on raw bytes replaces this."""
        return content

    def sighting(self) -> Sighting | None:
        """Read the call from what has been received. Whatever arrives later is not kept."""
        if self._is_accepted and self._sighting is None:
            reading = Reading()
            self._details["duration_ms"] = round((self._last_heard - self._started) * 1000, 2)
            with suppress(Exception):  # A reply that cannot be read leaves its tokens unknown.
                content = self.decode(b"".join(self._chunks))
                body, _ = reply_body(self._api, content)
                reading = read_response(body)
                if self._api.reply:
                    self._details["reply"] = self._counter.messages.reply(self._api.reply(body))
            model = reading.model or (str(self._model) if self._model else None)
            reading = Reading(model, reading.response_id, reading.tokens)
            self._sighting = Sighting(
                "wire", reading, self._node, address=self._address, details=self._details
            )
            self._chunks = []
        return self._sighting
