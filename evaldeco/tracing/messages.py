"""Read any vendor's messages as `Message`s. Their shapes differ by key, so one reader serves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from evaldeco.dsl.trace import Message, ToolCall
from evaldeco.records.tool_calls import tool_calls_in

_ROLES = {"model": "assistant", "developer": "system", "function": "tool"}
_UNSHOWN = {"reasoning", "thinking", "redacted_thinking", "reasoningContent", "cachePoint"}


class MessageReader:
    """Read one trial's messages. A history that is sent again is read, and held, only once."""

    def __init__(self, describe: Callable[[Any], str] | None = None) -> None:
        """`describe` gives the text that stands for a part that is no text, call or result."""
        self._describe = describe or _placeholder
        self._read: dict[bytes, list[Message]] = {}
        self._tool_names: dict[str | None, str] = {}

    def prompt(self, items: Iterable[Any]) -> tuple[Message, ...]:
        """Return the messages in the items of a request."""
        messages: list[Message] = []
        for item in items:
            key = xxh3_128_digest(msgspec.json.encode(item))
            if key not in self._read:
                self._read[key] = list(self.messages(item))
            for message in self._read[key]:
                # The Responses API lists the text and each tool call of one reply as items.
                if message.role == "assistant" and messages and messages[-1].role == "assistant":
                    message = _joined([messages.pop(), message])
                messages.append(message)
        return tuple(messages)

    def reply(self, items: Iterable[Any]) -> Message:
        """Return the items of a response as one message."""
        messages = (message for item in items for message in self.messages(item))
        return _joined([message for message in messages if message.role != "tool"])

    def messages(self, item: Any) -> Iterator[Message]:
        """Yield the messages in one item. It may hold several tools' results beside its text."""
        if not isinstance(item, dict):
            yield Message("user", self._text(item))
            return
        if "content" in item or "parts" in item or "role" in item:
            role = item.get("role") or "user"
            role, content = _ROLES.get(role, role), item.get("content") or item.get("parts")
        else:
            role, content = "assistant", item
        if role == "tool" and "parts" not in item:
            yield self._result(content, item.get("tool_call_id"), item.get("name"))
            return
        if _kind(item) in _UNSHOWN:
            return
        parts = [*listed(content), *listed(item.get("refusal")), *listed(item.get("tool_calls"))]
        if item.get("function_call") and item is not content:
            parts.append({"function_call": item["function_call"]})
        texts, calls = [], []
        for part in parts:
            if isinstance(part, str) or "text" in part:
                texts.append(self._text(part))
            elif result := self._result_in(part):
                yield result
            elif role == "assistant" and (found := tool_calls_in(part)):
                calls += [ToolCall(call.name, call.arguments) for call in found]
                self._tool_names.update((call.id, call.name) for call in found)
            else:
                texts.append(self._text(part))
        if any(texts) or calls:
            yield Message(role, "\n".join(filter(None, texts)), tuple(calls))

    def _result_in(self, part: dict[str, Any]) -> Message | None:
        kind = _kind(part)
        if kind.endswith("tool_result"):
            return self._result(part.get("content"), part.get("tool_use_id"))
        if kind.endswith("_call_output"):
            return self._result(part.get("output"), part.get("call_id"))
        if result := part.get("toolResult"):
            return self._result(result.get("content"), result.get("toolUseId"))
        if result := part.get("functionResponse") or part.get("function_response"):
            return self._result({"json": result.get("response")}, None, result.get("name"))
        return None

    def _result(self, content: Any, call_id: str | None, name: str | None = None) -> Message:
        text = "\n".join(self._text(part) for part in listed(content))
        return Message("tool", text, tool=name or self._tool_names.get(call_id))

    def _text(self, part: Any) -> str:
        match part:
            case str():
                return part
            case {"thought": True}:
                pass
            case {"text": str(text)} | {"refusal": str(text)}:
                return text
            case {"json": data}:
                return msgspec.json.encode(data).decode()
        return self._describe(part)


def listed(value: Any) -> list[Any]:
    """Return a field that may be absent, one value or a list, as a list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def _joined(messages: list[Message]) -> Message:
    text = "\n".join(message.text for message in messages if message.text)
    return Message("assistant", text, tuple(c for each in messages for c in each.tool_calls))


def _kind(part: dict[str, Any]) -> str:
    return str(part.get("type") or next(iter(part), ""))


def _placeholder(part: Any) -> str:
    """Name an image or file by a hash, so that a change of it shows. Leave reasoning out."""
    if isinstance(part, dict) and (part.get("thought") is True or _kind(part) in _UNSHOWN):
        return ""
    kind = _kind(part) if isinstance(part, dict) else "tokens"
    return f"[{kind} {xxh3_64_hexdigest(msgspec.json.encode(part))[:8]}]"
