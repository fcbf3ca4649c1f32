"""Recognize a chat in a user's stored value, and read it as turns without losing any of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evaldeco.dsl.trace import Message
from evaldeco.tracing.messages import MessageReader, listed

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_PYDANTIC_AI_ROLES = {"system-prompt": "system", "user-prompt": "user", "tool-return": "tool"}
_SPOKEN_KEYS = frozenset({"content", "parts", "tool_calls", "function_call", "refusal"})
_READ_KEYS = _SPOKEN_KEYS | {"role", "type", "tool_call_id", "$class"}


class Turn(NamedTuple):
    message: Message
    attachments: list[Any]
    """The parts that are no text, tool call or result, such as images and reasoning."""
    details: dict[str, Any]
    """The message's other fields."""


def chat_in(value: Any) -> list[Turn]:
    """Return the turns of a message or a list of them, in any vendor's shape, or else nothing."""
    items = listed(value)
    if not (all(map(_is_item, items)) and any(map(_role, items))):
        return []
    aside: list[Any] = []

    def set_aside(part: Any) -> str:
        aside.append(part)
        return ""

    reader, turns = MessageReader(describe=set_aside), []
    for item in (each for whole in items for each in _unwrapped(whole)):
        role, read = _role(item), []
        try:
            for message in reader.messages(_plain(item, role, aside)):
                read.append(Turn(message, aside[:], {}))
                aside.clear()
        except (AttributeError, TypeError):  # It only looks like a vendor's message.
            read, aside[:] = [], [item]
        if aside or not read:
            read.append(Turn(Message(role or "assistant"), aside[:] if role else [item], {}))
            aside.clear()
        if role:
            known = _READ_KEYS | {"name"} if read[-1].message.tool else _READ_KEYS
            read[-1].details.update(_filled({k: v for k, v in item.items() if k not in known}))
        turns += read
    return turns


def _is_item(item: Any) -> bool:
    """Accept a message, or what the Responses API lists between messages."""
    if not isinstance(item, dict) or "$type" in item:
        return False
    kind = str(item.get("type"))
    return bool(_role(item)) or kind.endswith(("_call", "_call_output", "reasoning"))


def _role(item: dict[str, Any]) -> str | None:
    if _SPOKEN_KEYS.isdisjoint(item):
        return None
    if isinstance(role := item.get("role"), str):
        return role
    if "$class" in item and item.get("kind") in ("request", "response"):
        return "user" if item["kind"] == "request" else "assistant"
    return _LANGCHAIN_ROLES.get(str(item.get("type"))) if "$class" in item else None


def _unwrapped(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the item or, if it is Pydantic AI's, a message for each of its parts."""
    parts = listed(item.get("parts"))
    if not (parts and all(isinstance(part, dict) and "part_kind" in part for part in parts)):
        yield item
        return
    for part in parts:
        kind = str(part["part_kind"])
        role = _PYDANTIC_AI_ROLES.get(kind, _role(item))
        if kind == "text" or kind in _PYDANTIC_AI_ROLES:
            yield {"role": role, "content": part.get("content"), "name": part.get("tool_name")}
        else:
            yield {"role": role, "content": [part]}


def _plain(item: dict[str, Any], role: str | None, aside: list[Any]) -> dict[str, Any]:
    """Return the item as it would be sent. Content that is the user's own data is set aside."""
    if not role:
        return _filled(item)
    plain = {**_filled(item), "role": role}
    for key in plain.keys() & {"content", "parts"}:
        content = plain[key]
        if isinstance(content, list) and all(_is_part(part, role) for part in content):
            plain[key] = [_filled(part) if isinstance(part, dict) else part for part in content]
        elif not isinstance(content, str):
            aside.append(plain.pop(key))
    return plain


def _is_part(part: Any, role: str) -> bool:
    if role == "tool":  # A list that a tool returned may hold records with any keys.
        return isinstance(part, dict) and part.keys() == {"type", "text"}
    return isinstance(part, str | dict)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out the fields that an SDK's object has whether or not they were set."""
    return {k: v for k, v in fields.items() if v not in (None, [], {}) and k != "$class"}
