"""`record_usage`: the token counts of a model call, read from the vendor's response."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evaldeco.dsl.scope import current_scope
from evaldeco.dsl.trace import Usage
from evaldeco.errors import EvaldecoError, caller


def record_usage(
    response: object = None,
    /,
    *,
    model: str | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    cost: float | None = None,
) -> None:
    """Count one model call in the current trial. Outside a run, this does nothing.

    Pass an OpenAI or Anthropic response, its `usage`, or plain counts. Keywords win over the
    response. `input_tokens` includes `cached_tokens`, and `cost` is in US dollars.
    """
    scope = current_scope.get()
    if scope is None:
        return
    from evaldeco.tracing.calls import counter_of, current_node

    counts = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_tokens": cached_tokens,
    }
    given: dict[str, Any] = {name: _count(n) for name, n in counts.items() if n is not None}
    usage = _read(response)
    if usage is None:
        return
    usage = replace(
        usage,
        model=str(model) if model else usage.model,
        cost=None if cost is None else _amount(cost),
        tokens_known=usage.tokens_known or bool(given),
        **given,
    )
    counter_of(scope).add(usage, _text(response, "id"), current_node(scope), from_span=False)


def _read(response: object) -> Usage | None:
    """None for a piece of a stream that carries no counts, which is not a call of its own."""
    model = _text(response, "model")
    counts = _field(response, "usage") or response
    prompt = _field(counts, "prompt_tokens", "input_tokens")
    completion = _field(counts, "completion_tokens", "output_tokens")
    if prompt is None and completion is None:
        if _field(response, "object") == "chat.completion.chunk":
            return None
        if response is None or model or _field(response, "choices", "content") is not None:
            return Usage(model, tokens_known=False)
        raise EvaldecoError(
            f"{caller()}: record_usage found no token counts in this {type(response).__name__}. "
            "Pass an OpenAI or Anthropic response, or input_tokens= and output_tokens=."
        )
    details = _field(counts, "prompt_tokens_details", "input_tokens_details")
    read = _count(_field(counts, "cache_read_input_tokens"))
    written = _count(_field(counts, "cache_creation_input_tokens"))
    # Anthropic counts the cache on top of the input; OpenAI and its imitators count it inside.
    on_top = read + written if _field(counts, "prompt_tokens") is None else 0
    return Usage(
        model,
        input_tokens=_count(prompt) + on_top,
        output_tokens=_count(completion),
        cached_tokens=read
        or _count(_field(details, "cached_tokens") or _field(counts, "cached_tokens")),
        cache_write_tokens=written,
    )


def _field(source: object, *names: str) -> Any:
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def _text(source: object, name: str) -> str | None:
    value = _field(source, name)
    return value if isinstance(value, str) else None


def _count(value: Any) -> int:
    return 0 if value is None else round(_amount(value))


def _amount(value: Any) -> float:
    if not (hasattr(value, "__float__") and 0 <= float(value) < float("inf")):
        raise EvaldecoError(
            f"{caller()}: record_usage takes counts and costs of 0 or more, not {value!r}."
        )
    return float(value)
