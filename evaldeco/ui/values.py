"""Users' stored values as people read them: text, labelled fields, or the turns of a chat."""

import re
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw

from evaldeco.reports.wording import cut_middle, value_text
from evaldeco.ui.notation import LINE_WIDTH, on_one_line, written

TEXT_LIMIT = 20_000
"""Characters shown of one value."""
_LAID_OUT_BYTES = 500_000
_LAID_OUT_ITEMS = 200
_LAID_OUT_DEPTH = 4
_HALF_A_WORD_AT_END = re.compile(r" \S{0,10}$")
_HALF_A_WORD_AT_START = re.compile(r"^\S{0,10} ")


class View(NamedTuple):
    kind: Literal["text", "data", "fields", "chat"]
    text: str = ""
    parts: tuple[tuple[str, "View"], ...] = ()
    """Labelled with their keys or roles."""


def decoded(value: Raw | None) -> Any:
    """A huge value stays one text, since only its ends will be shown."""
    if not value:
        return None
    return value_text(value) if len(value) > _LAID_OUT_BYTES else msgspec.json.decode(value)


def limited(text: str, limit: int = TEXT_LIMIT) -> str:
    if len(text) <= limit:
        return text
    gap = f"\n[… {len(text) - limit:,} characters left out …]\n"
    return text[: limit // 2] + gap + text[-limit // 2 :]


def text_of(value: Any, limit: int = TEXT_LIMIT) -> str:
    """Text as it is, and data over as many lines as it needs."""
    return limited(value if isinstance(value, str) else written(value, ""), limit)


def preview(value: Any, length: int) -> str:
    """One line, cut in the middle. A chat is known by its last turn."""
    if _is_chat(value):
        value = value[-1].get("content") or value[-1]
    if isinstance(value, dict) and value and not _is_tagged(value):
        text = " · ".join(f"{key}: {preview(each, length)}" for key, each in value.items())
    else:
        text = on_one_line(value)
    line = " ".join(cut_middle(text, 4 * length).split())
    if len(line) <= length:
        return line
    start, end = line[: length // 2], line[-length // 2 :]
    return f"{_HALF_A_WORD_AT_END.sub('', start)} … {_HALF_A_WORD_AT_START.sub('', end)}"


def view_of(value: Any, depth: int = 0) -> View:
    if isinstance(value, str):
        return View("text", limited(value))
    if isinstance(value, dict | list) and len(value) <= _LAID_OUT_ITEMS and depth < _LAID_OUT_DEPTH:
        if _is_chat(value):
            return View("chat", parts=tuple(_turn(message, depth + 1) for message in value))
        if fields := _fields(value):
            name = value.get("$class", "") if isinstance(value, dict) else ""
            return View("fields", name, tuple((k, view_of(v, depth + 1)) for k, v in fields))
    return View("data", text_of(value))


def _fields(value: dict[str, Any] | list[Any]) -> list[tuple[str, Any]]:
    if isinstance(value, list):
        # Passages read better one under another than as quoted strings.
        passages = all(isinstance(each, str) for each in value) and len(str(value)) > LINE_WIDTH
        return [(str(number), each) for number, each in enumerate(value, 1)] if passages else []
    if "$type" in value or "$value" in value:
        return []
    return [(key, each) for key, each in value.items() if key != "$class"]


def _is_tagged(value: dict[str, Any]) -> bool:
    return "$type" in value or "$class" in value


def _is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(each, dict) and isinstance(each.get("role"), str) for each in value)
    )


def _turn(message: dict[str, Any], depth: int) -> tuple[str, View]:
    rest = {k: v for k, v in message.items() if k not in ("role", "$class") and v is not None}
    content = rest.get("content")
    if isinstance(content, list) and all(_is_text_block(block) for block in content):
        rest["content"] = "\n".join(block["text"] for block in content)
    return message["role"], view_of(rest["content"] if list(rest) == ["content"] else rest, depth)


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get("text"), str)
