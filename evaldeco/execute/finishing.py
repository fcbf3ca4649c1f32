"""Finish the work that a function only began: await its result, or read its stream to the end."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import cache
from typing import Any, NoReturn

from evaldeco.datasets.waiting import awaited
from evaldeco.errors import EvaldecoError

_SDK_STREAM_PART = re.compile(
    r"(openai|anthropic|google\.genai|litellm|groq|mistralai|cohere|ollama|langchain_core)\..*"
    r"(Chunk|Event|StreamManager|ResponseStream|GenerateContentResponse|ChatResponse)"
)


@cache
def finisher_for(kind: type) -> Callable[[Any], Any] | None:
    """Return the function that resolves an awaitable or a stream, or None for a plain value."""
    if issubclass(kind, Awaitable):
        return awaited
    if issubclass(kind, AsyncIterator):
        return _joined_async
    if issubclass(kind, Iterator):
        return _joined
    return _refuse if kind.__name__.endswith("StreamManager") and _is_from_an_sdk(kind) else None


def _joined(stream: Iterable[Any]) -> Any:
    """Return a stream of text as one text, and any other stream as a list."""
    chunks = list(stream)
    # An OpenAI stream's `delta.content` is None in its last chunk.
    texts = [chunk if isinstance(chunk, str | None) else _text_in(chunk) for chunk in chunks]
    if all(isinstance(text, str | None) for text in texts):
        return "".join(filter(None, texts))
    return chunks


async def _joined_async(stream: AsyncIterator[Any]) -> Any:
    return _joined([chunk async for chunk in stream])


def _text_in(chunk: Any) -> Any:
    """Return the text of a chat completion's chunk. A value of the user's own stays as it is."""
    if not _is_from_an_sdk(type(chunk)):
        return chunk
    if not hasattr(chunk, "choices"):
        _refuse(chunk)
    if not chunk.choices:  # This chunk holds only the usage.
        return None
    choice, *others = chunk.choices
    if others or choice.index or getattr(choice.delta, "tool_calls", None):
        _refuse(chunk)
    return getattr(choice.delta, "content", None) or getattr(choice.delta, "refusal", None)


def _is_from_an_sdk(kind: type) -> bool:
    return bool(_SDK_STREAM_PART.fullmatch(f"{kind.__module__}.{kind.__name__}"))


def _refuse(part: object) -> NoReturn:
    raise EvaldecoError(
        f"the task returned an SDK's raw stream ({type(part).__name__}), which is not plain text. "
        "Yield the text of each chunk, or read the stream and return the final message."
    )
