"""Turn a model on an OpenAI-compatible server into a judge's function from messages to text."""

import os
import re
import time
from _thread import allocate_lock
from collections.abc import Callable, Mapping
from typing import Any

from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers.completions import outage_in, text_of
from evaldeco.scorers.values import as_text

Messages = list[dict[str, Any]]
TIMEOUT_SECONDS = 120
OUTAGE_PAUSES = (0.5, 1.0)
"""The client does not retry a failure with the status 200, so these seconds pace our retries."""
_ABOUT_THE_FORMAT = r"(?i)response.?format|schema|structured|json.?mode|grammar"


class ServerError(Exception):
    """The server failed. This is no ScorerError, so that an eval's `retries` apply."""

    def __init__(self, message: str, error: Exception | None = None) -> None:
        super().__init__(message)
        self.response = getattr(error, "response", None)  # It may hold a `Retry-After`.


def chat_model(
    name: str,
    labels: tuple[str, ...],
    criteria: tuple[str, ...] = (),
    base_url: str | None = None,
    api_key: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> Callable[[Messages], str | None]:
    # A scorer's fingerprint sees into tuples but not objects: a new model counts, a new key not.
    server = _Server(base_url, api_key)
    defaults = {"model": name, "response_format": _verdict_format(labels, criteria)}
    settings = tuple({**defaults, **(request or {})}.items())

    def ask(messages: Messages) -> str | None:
        return text_of(server.complete(dict(settings, messages=messages)))

    return ask


def _verdict_format(labels: tuple[str, ...], criteria: tuple[str, ...]) -> dict[str, Any]:
    def object_of(properties: dict[str, Any]) -> dict[str, Any]:
        exactly = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **exactly}

    verdict = {"type": "string", "enum": list(labels)}
    schema = object_of({"rationale": {"type": "string"}, "verdict": verdict})
    if criteria:
        schema = object_of(dict.fromkeys(criteria, schema))
    return {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": schema},
    }


class _Server:
    """All rows share one sync client, which unlike an async one is tied to no event loop."""

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        self._base_url = base_url
        self._api_key = api_key
        self._client: Any = None
        self._takes_a_format = True
        self._lock = allocate_lock()

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return a completion that holds a message, as JSON data."""
        with self._lock:
            self._client = self._client or self._connect()
        pauses = list(OUTAGE_PAUSES)
        while outage := outage_in(completion := self._completion(request)):
            if not (outage.may_pass and pauses):
                raise ServerError(self._explain(request["model"], outage.message))
            time.sleep(pauses.pop(0))
        return completion

    def _completion(self, request: dict[str, Any]) -> dict[str, Any]:
        import openai

        from evaldeco.tracing.usage import record_usage

        name = request["model"]
        try:
            response = self._send(**request)
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            raise ServerError(self._explain(name, error.message, status), error) from None
        if not isinstance(response, openai.BaseModel):
            raise ScorerError(
                f"the server's reply for {name!r} is not a chat completion. "
                "Check base_url, which usually ends in /v1.",
                {"reply": self._without_key(as_text(response))},
            )
        completion: dict[str, Any] = response.to_dict(warnings=False)
        if completion.get("choices") or completion.get("usage"):
            record_usage(response, model=completion.get("model") or name)
        return completion

    def _send(self, response_format: Any, **request: Any) -> Any:
        """Send a request, and again without its schema if the server rejects it."""
        import openai

        create = self._client.chat.completions.create
        if not (response_format and self._takes_a_format):
            return create(**request)
        try:
            return create(**request, response_format=response_format)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            complaint = error.message
        response = create(**request)  # The prompt asks for JSON too.
        if re.search(_ABOUT_THE_FORMAT, complaint):
            self._takes_a_format = False
        return response

    def _without_key(self, text: str) -> str:
        key = self._client.api_key
        return text.replace(key, "[redacted]") if len(key) >= 8 else text

    def _connect(self) -> Any:
        try:
            from openai import OpenAI
        except ImportError:
            raise ScorerError(
                "a judge with a model name needs the openai extra: pip install 'evaldeco[openai]'."
            ) from None
        usual_url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        url = self._base_url or usual_url
        # The environment's key belongs to the environment's server, and goes to no other.
        is_usual = url.rstrip("/") == usual_url.rstrip("/")
        key = self._api_key or (os.environ.get("OPENAI_API_KEY") if is_usual else None)
        if not (key or self._base_url or os.environ.get("OPENAI_BASE_URL")):
            raise ScorerError(
                "the judge has no key and no server. Set OPENAI_API_KEY, or pass base_url=."
            )
        client = OpenAI(base_url=url, api_key=key or "none", timeout=TIMEOUT_SECONDS)
        if not is_usual:  # The SDK fills these in from the environment, and has no switch for that.
            client.organization = client.project = None
            client._custom_headers = {}
        return client

    def _explain(self, model: str, problem: str, status: int | None = None) -> str:
        message = f"the judge's call to {model!r} at {self._client.base_url.host} failed"
        message += f" with status {status}" if status else ""
        message += f": {self._without_key(problem):.300}"
        if status in (401, 403) and self._client.api_key == "none":
            message += " No key was sent: pass api_key=."
        return message
