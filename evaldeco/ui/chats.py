"""Recognize a chat in a user's stored value, and read it as turns without losing any of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evaldeco.dsl.trace import Message
from evaldeco.records.tool_calls import tool_calls_in
from evaldeco.tracing.messages import MessageReader, listed

_USUAL_ROLES = frozenset({"system", "developer", "user", "assistant", "model", "tool"})
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_PYDANTIC_AI_ROLES = {"system-prompt": "system", "user-prompt": "user", "tool-return": "tool"}
_SPOKEN_KEYS = frozenset({"content", "parts", "tool_calls", "function_call", "refusal"})
_READ_KEYS = _SPOKEN_KEYS | {"role", "type", "tool_call_id", "$class"}


class Turn(NamedTuple):
    message: Message
    attachments: list[Any]
    """Attachments are the parts other than text, calls and results, such as images."""
    details: dict[str, Any]
    """The details are the message's other fields."""


def chat_in(value: Any) -> list[Turn]:
    """Return the turns of a message or a list of them, in any vendor's shape, or else nothing."""
    items = listed(value)
    if not (all(map(_is_item, items)) and any(map(_role, items))):
        return []
    if isinstance(value, dict) and _role(value) not in _USUAL_ROLES:
        return []  # Any record might have a role and some content.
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
            read[-1].details.update(_details(item, read[-1].message))
        turns += read
    return turns


def _details(item: dict[str, Any], message: Message) -> dict[str, Any]:
    """Return the fields that were not read, also those beside a text, such as its citations."""
    known = _READ_KEYS | {"name"} if message.tool else _READ_KEYS
    details = {key: each for key, each in item.items() if key not in known}
    for part in listed(item.get("content")) if message.text else ():
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            for key in sorted(_filled(part).keys() - {"type", "text"}):
                details[key] = [*listed(details.get(key)), *listed(part[key])]
    return _filled(details)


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
    if not isinstance(plain.get("name", ""), str):
        del plain["name"]
    for key in sorted(plain.keys() & {"content", "parts"}):
        content = plain[key]
        if isinstance(content, list) and all(_is_part(part, role) for part in content):
            parts = (_filled(part) if isinstance(part, dict) else part for part in content)
            plain[key] = [part for part in parts if not _is_listed_again(part, plain)]
        elif not isinstance(content, str):
            aside.append(plain.pop(key))
    return plain


def _is_listed_again(part: Any, message: dict[str, Any]) -> bool:
    """Recognize a call that LangChain has both in the content and under `tool_calls`."""
    listed_ids = [call.id for call in tool_calls_in({"tool_calls": message.get("tool_calls")})]
    return any(call.id and call.id in listed_ids for call in tool_calls_in(part))


def _is_part(part: Any, role: str) -> bool:
    if role == "tool":  # A list that a tool returned may hold records with any keys.
        return isinstance(part, dict) and part.keys() == {"type", "text"}
    return isinstance(part, str | dict)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out the fields that an SDK's object has whether or not they were set."""
    return {k: v for k, v in fields.items() if v not in (None, [], {}) and k != "$class"}
