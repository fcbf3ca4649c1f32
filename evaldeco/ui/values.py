"""Users' stored values as people read them: text, labelled fields, or the turns of a chat."""

import re
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw

from evaldeco.reports.wording import cut_middle, value_text

TEXT_LIMIT = 20_000
"""Characters shown of one value."""
_LAID_OUT_BYTES = 500_000
_LAID_OUT_ITEMS = 200
_LAID_OUT_DEPTH = 4
_LINE_WIDTH = 52
_HALF_A_WORD_AT_END = re.compile(r" \S{0,10}$")
_HALF_A_WORD_AT_START = re.compile(r"^\S{0,10} ")
_BRACKETS = {"tuple": "()", "set": "{}", "frozenset": "{}", "numpy": "[]"}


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
    return limited(value if isinstance(value, str) else _written(value, ""), limit)


def line_of(value: Any) -> str:
    return value if isinstance(value, str) else _written(value, None)


def preview(value: Any, length: int) -> str:
    """One line, cut in the middle. A chat is known by its last turn."""
    if _is_chat(value):
        value = value[-1].get("content") or value[-1]
    if isinstance(value, dict) and value and not _is_tagged(value):
        text = " · ".join(f"{key}: {preview(each, length)}" for key, each in value.items())
    else:
        text = line_of(value)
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
        passages = all(isinstance(each, str) for each in value) and len(str(value)) > _LINE_WIDTH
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


def _written(value: Any, indent: str | None) -> str:
    """JSON, but for tagged values, which read much as in Python. No `indent` gives one line."""
    inner = None if indent is None else indent + "  "
    if isinstance(value, list):
        return _enclosed("[]", [_written(each, inner) for each in value], indent)
    if not isinstance(value, dict):
        return msgspec.json.encode(value).decode()
    if "$type" in value:
        return _written_standard(value, indent)
    if "$value" in value and "$class" in value:
        return f"{value['$class']}({_written(value['$value'], indent)})"
    if "$class" in value:
        fields = [f"{k}={_written(v, inner)}" for k, v in value.items() if k != "$class"]
        return f"{value['$class']}{_enclosed('()', fields, indent)}"
    return _written_items(list(value.items()), indent)


def _written_items(items: list[Any], indent: str | None) -> str:
    inner = None if indent is None else indent + "  "
    return _enclosed("{}", [f"{_written(k, None)}: {_written(v, inner)}" for k, v in items], indent)


def _written_standard(tagged: dict[str, Any], indent: str | None) -> str:
    match tagged:
        case {"$type": "dict", "value": list(items)} if all(type(i) is list for i in items):
            return _written_items(items, indent)
        case {"$type": str(kind), "value": list(items)} if kind in _BRACKETS:
            inner = None if indent is None else indent + "  "
            return _enclosed(_BRACKETS[kind], [_written(each, inner) for each in items], indent)
        case {"$type": "float" | "int" | "numpy" | "str", "value": value}:
            return line_of(value)
        case {"$type": "datetime.timedelta", "value": [days, int(seconds), int(microseconds)]}:
            return f"timedelta(days={days}, seconds={seconds + microseconds / 1e6})"
        case {"$type": str(kind), "value": value}:
            zone = f" {tagged['zone']}" if "zone" in tagged else ""
            return f"{kind.rpartition('.')[2]}({line_of(value)}{zone})"
        case {"$type": "excerpt", "start": start, "end": end, "bytes": int(size)}:
            return f"{start}\n[… {size:,} bytes, too large to store whole …]\n{end}"
        case {"repr": text}:
            return line_of(text)
    return f"<{tagged['$type']} {tagged['class']}>" if "class" in tagged else f"<{tagged['$type']}>"


def _enclosed(brackets: str, items: list[str], indent: str | None) -> str:
    line = ", ".join(items)
    if indent is None or not items or (len(line + indent) <= _LINE_WIDTH and "\n" not in line):
        return brackets[0] + line + brackets[1]
    lines = ",\n".join(f"{indent}  {item}" for item in items)
    return f"{brackets[0]}\n{lines}\n{indent}{brackets[1]}"
