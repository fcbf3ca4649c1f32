"""A judge's model on an OpenAI-compatible server, as a function from messages to text."""

import os
from _thread import allocate_lock
from collections.abc import Callable, Mapping
from typing import Any

from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers.values import as_text

Messages = list[dict[str, str]]
TIMEOUT_SECONDS = 120


class ServerError(Exception):
    """Not a ScorerError, so an eval's `retries` apply, and can read `Retry-After`."""

    def __init__(self, message: str, error: Exception) -> None:
        super().__init__(message)
        self.response = getattr(error, "response", None)


def chat_model(
    name: str,
    labels: tuple[str, ...],
    base_url: str | None = None,
    api_key: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> Callable[[Messages], str | None]:
    # A scorer's fingerprint sees into tuples but not objects: a new model counts, a new key not.
    server = _Server(base_url, api_key)
    defaults = {"model": name, "response_format": _verdict_format(labels)}
    settings = tuple({**defaults, **(request or {})}.items())

    def ask(messages: Messages) -> str | None:
        response = server.complete(dict(settings, messages=messages))
        if not getattr(response, "choices", None):
            raise ScorerError(
                f"the server's reply for {name!r} is not a chat completion. "
                "Check base_url, which usually ends in /v1.",
                {"reply": server.without_key(as_text(response))},
            )
        from evaldeco.tracing.usage import record_usage

        record_usage(response, model=response.model or name)
        message = response.choices[0].message
        return message.content or message.refusal  # type: ignore[no-any-return]

    return ask


def _verdict_format(labels: tuple[str, ...]) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {
            "rationale": {"type": "string"},
            "verdict": {"type": "string", "enum": list(labels)},
        },
        "required": ["rationale", "verdict"],
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": schema},
    }


class _Server:
    """One sync client for all rows: unlike an async one, it is tied to no event loop."""

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        self._base_url = base_url
        self._api_key = api_key
        self._client: Any = None
        self._takes_a_format = True
        self._lock = allocate_lock()

    def complete(self, request: dict[str, Any]) -> Any:
        with self._lock:
            self._client = self._client or self._connect()
        import openai

        create = self._client.chat.completions.create
        format = request.pop("response_format")
        try:
            if format and self._takes_a_format:
                try:
                    return create(**request, response_format=format)
                except (openai.BadRequestError, openai.UnprocessableEntityError):
                    pass  # not every server takes a schema, and the prompt asks for JSON too
            response = create(**request)
        except openai.APIError as error:
            raise ServerError(self._explain(error, request["model"]), error) from None
        self._takes_a_format = False
        return response

    def without_key(self, text: str) -> str:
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
        return OpenAI(base_url=url, api_key=key or "none", timeout=TIMEOUT_SECONDS)

    def _explain(self, error: Any, model: str) -> str:
        status = getattr(error, "status_code", None)
        message = f"the judge's call to {model!r} at {self._client.base_url.host} failed"
        message += f" with status {status}" if status else ""
        message += f": {self.without_key(error.message):.300}"
        if status in (401, 403) and self._client.api_key == "none":
            message += " No key was sent: pass api_key=."
        return message
