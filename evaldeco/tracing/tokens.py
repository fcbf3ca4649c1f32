"""Read token counts from a vendor's response, an SDK's object or a span's attributes."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from evaldeco.errors import EvaldecoError, caller

_HOLDERS = ("usage", "usage_metadata", "usageMetadata")
_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "prompt_token_count")
_OUTPUT = (
    *("completion_tokens", "output_tokens", "outputTokens"),
    *("candidatesTokenCount", "candidates_token_count"),
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
# Anthropic and Bedrock count the cache on top of the input. The others count it inside.
_READ_ON_TOP = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_ON_TOP = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_READ = (
    *("cached_tokens", "cache_read", "cache_read_tokens"),
    *("cachedContentTokenCount", "cached_content_token_count"),
)
_WRITTEN = ("cache_write_tokens", "cache_creation")
# Gemini counts these apart from the prompt and the candidates, and bills them too.
_MORE_INPUT = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
_MORE_OUTPUT = ("thoughtsTokenCount", "thoughts_token_count")

_SPAN_INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_SPAN_OUTPUT = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_SPAN_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_SPAN_WRITTEN = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
)
_SPAN_MODEL = (
    *("gen_ai.response.model", "gen_ai.request.model"),
    *("llm.model_name", "embedding.model_name"),
)


class Tokens(Struct, frozen=True):
    """Count one call's tokens. `input` includes those read from and written to the cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    vendor_counts: Mapping[str, Any] | None = None
    """The vendor's own counts are kept, since their finer kinds may have prices of their own."""
    service_tier: str | None = None


class Reading(Struct, frozen=True):
    """A reading is what a response or a span says of its call."""

    model: str | None = None
    response_id: str | None = None
    tokens: Tokens | None = None


def read_response(response: object) -> Reading:
    """Read a response or its usage, given as JSON data or as an SDK's object."""
    metadata = field_of(response, "response_metadata")  # LangChain keeps the vendor's fields here.
    model = _text(response, "model", "modelVersion", "model_version")
    model = model or _text(metadata, "model_name", "model", "model_id")
    response_id = _text(metadata, "id") or _text(response, "id", "responseId", "response_id")
    tier = _text(response, "service_tier") or _text(metadata, "service_tier")
    counts = field_of(response, *_HOLDERS) or response
    return Reading(model, response_id, _tokens_in(counts, tier))


def _tokens_in(counts: Any, tier: str | None) -> Tokens | None:
    prompt, completion = field_of(counts, *_INPUT), field_of(counts, *_OUTPUT)
    if prompt is None and completion is None:
        return None
    details = field_of(counts, *_DETAILS)
    read, written = _count(counts, _READ_ON_TOP), _count(counts, _WRITTEN_ON_TOP)
    on_top = read + written if field_of(counts, "prompt_tokens") is None else 0
    if hasattr(counts, "model_dump"):
        vendor_counts = counts.model_dump(mode="json", by_alias=True, warnings=False)
    else:
        vendor_counts = dict(counts) if isinstance(counts, Mapping) else None
    return Tokens(
        input=whole_count(prompt) + on_top + _count(counts, _MORE_INPUT),
        output=whole_count(completion) + _count(counts, _MORE_OUTPUT),
        cache_read=read or _count(details, _READ) or _count(counts, _READ),
        cache_write=written or _count(details, _WRITTEN) or _count(counts, _WRITTEN[:1]),
        vendor_counts=vendor_counts,
        service_tier=tier or _text(counts, "service_tier", "serviceTier"),
    )


def read_span(attributes: Mapping[str, Any]) -> Reading:
    """Read the attributes of OpenTelemetry's conventions for models, or of OpenInference's."""

    def count(names: tuple[str, ...]) -> int | None:
        values = (str(attributes.get(name)).removesuffix(".0") for name in names)
        return next((int(value) for value in values if value.isdecimal()), None)

    prompt, completion = count(_SPAN_INPUT), count(_SPAN_OUTPUT)
    if prompt is None and completion is None:
        return Reading()
    prompt, read, written = prompt or 0, count(_SPAN_READ) or 0, count(_SPAN_WRITTEN) or 0
    if read + written > prompt:  # Against the convention, the cache was counted apart.
        prompt += read + written
    tokens = Tokens(prompt, completion or 0, read, written)
    return Reading(_text(attributes, *_SPAN_MODEL), _text(attributes, "gen_ai.response.id"), tokens)


def field_of(source: object, *names: str) -> Any:
    """Return the first of these keys or attributes that has a value."""
    if type(source) is dict or isinstance(source, Mapping):
        for name in names:
            if (value := source.get(name)) is not None:
                return value
    elif source is not None:
        for name in names:
            if (value := getattr(source, name, None)) is not None:
                return value
    return None


def _text(source: object, *names: str) -> str | None:
    value = field_of(source, *names)
    return value if isinstance(value, str) and value else None


def _count(source: object, names: tuple[str, ...]) -> int:
    return whole_count(field_of(source, *names))


def whole_count(value: Any) -> int:
    """Return a number of tokens, where None is 0, or raise if the value is no such number."""
    if type(value) is int and value >= 0:
        return value
    return 0 if value is None else round(checked_amount(value))


def checked_amount(value: Any) -> float:
    if not (hasattr(value, "__float__") and 0 <= float(value) < float("inf")):
        raise EvaldecoError(
            f"{caller()}: record_usage takes counts and costs of 0 or more, not {value!r}."
        )
    return float(value)
