"""List the model APIs that capture knows: how to recognise each, and where its parts lie."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from evaldeco.tracing import streams
from evaldeco.tracing.messages import listed
from evaldeco.tracing.streams import Json


class Api(NamedTuple):
    """An API is one vendor's format for the requests and responses of a model."""

    path: str
    """The end of the address matches this pattern, in which a group is the model's name."""
    required: str
    """The body must have this key, since other services have paths such as /messages too."""
    prompt: str
    """The request's messages are under this key."""
    reply: Callable[[Json], list[Any]] | None
    """The function returns the items of a response's message, and raises if there is none."""
    join: Callable[[list[Json]], tuple[Json, bool]] | None


_APIS = (
    Api(
        r"/chat/completions",
        "messages",
        "messages",
        lambda body: [{"role": "assistant", **body["choices"][0]["message"]}],
        streams.join_chat,
    ),
    Api(r"/responses", "model", "input", lambda body: body["output"], streams.join_responses),
    Api(r"/embeddings", "model", "input", None, None),
    Api(
        r"/messages|/anthropic/models/([^/]+):(?:rawPredict|streamRawPredict)",
        "max_tokens",
        "messages",
        lambda body: [{"role": "assistant", "content": body["content"]}],
        streams.join_anthropic,
    ),
    Api(
        r"/([^/]+):(?:generateContent|streamGenerateContent)",
        "contents",
        "contents",
        lambda body: [{"role": "model", **c.get("content", {})} for c in body["candidates"][:1]],
        streams.join_gemini,
    ),
    Api(
        r"/model/(.+)/converse(?:-stream)?",
        "messages",
        "messages",
        lambda body: [body["output"]["message"]],
        streams.join_converse,
    ),
)
_PATHS = [(re.compile(rf"(?:{api.path})/?$"), api) for api in _APIS]

_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_SETTING_GROUPS = ("generationConfig", "inferenceConfig", "additionalModelRequestFields")
_SETTING_NAMES = {
    "temperature": (),
    "top_p": ("topP",),
    "top_k": ("topK",),
    "max_tokens": ("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"),
    "stop": ("stop_sequences", "stopSequences"),
    "seed": (),
    "n": ("candidateCount",),
    "presence_penalty": ("presencePenalty",),
    "frequency_penalty": ("frequencyPenalty",),
    "reasoning": ("reasoning_effort", "thinking", "thinkingConfig"),
    "verbosity": (),
    "tool_choice": (),
    "parallel_tool_calls": (),
    "service_tier": (),
    "dimensions": (),
}
"""Only settings that are listed are kept, since a body may also hold credentials."""
_SETTINGS = {key: name for name, others in _SETTING_NAMES.items() for key in (name, *others)}


def api_at(path: str) -> tuple[Api, str | None] | None:
    """Return the API that a URL's path belongs to, and the model if the path names one."""
    for pattern, api in _PATHS:
        if found := pattern.search(path):
            return api, unquote(found[1]) if found.lastindex else None
    return None


def prompt_items(api: Api, request: Json) -> list[Any]:
    """Return the request's messages in the vendor's shape, with any system prompt first."""
    items = []
    for key in _SYSTEM_KEYS:
        if system := request.get(key):
            content = system.get("parts") if isinstance(system, dict) else system
            items.append({"role": "system", "content": content})
    prompt = listed(request.get(api.prompt))
    is_tokenised = prompt and isinstance(prompt[0], int)
    return [*items, prompt] if is_tokenised else [*items, *prompt]


def settings_in(request: Json) -> Json:
    """Return the request's settings and the names of its tools, under one name for all vendors."""
    settings: Json = {}
    for group in (request, *(request[key] for key in _SETTING_GROUPS if request.get(key))):
        settings |= {_SETTINGS[k]: v for k, v in group.items() if k in _SETTINGS and v is not None}
    if tools := request.get("tools") or (request.get("toolConfig") or {}).get("tools"):
        settings["tools"] = [name for tool in tools for name in _tool_names(tool)]
    return settings


def _tool_names(tool: Json) -> list[str]:
    match tool:
        case {"name": name} | {"function": {"name": name}} | {"toolSpec": {"name": name}}:
            return [name]
        case {"functionDeclarations": functions} | {"function_declarations": functions}:
            return [function["name"] for function in functions]
    return [tool["type"]] if "type" in tool else list(tool)


def reply_body(api: Api, content: bytes) -> tuple[Json, bool]:
    """Return a response as one body, streamed or not, and whether it is whole and no error."""
    content_type = streams.content_type_of(content)
    if content_type == streams.JSON:
        body = msgspec.json.decode(content)
    else:
        is_aws = content_type == streams.AWS_EVENTS
        body = list(streams.aws_events(content) if is_aws else streams.server_events(content))
    ended = isinstance(body, dict)
    if api.join and not ended:
        failed = any(event.get("error") for event in body)
        body, ended = api.join(body)
        ended = ended and not failed
    return body, ended and not body.get("error")
