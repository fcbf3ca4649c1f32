"""Write stored data out as text, with its type tags turned back into what Python would show."""

from typing import Any

import msgspec

from evaldeco.records.media import media_in

LINE_WIDTH = 52
_BRACKETS = {"tuple": "()", "set": "{}", "frozenset": "{}", "numpy": "[]"}


def on_one_line(value: Any) -> str:
    """Return data on one line, and text as it is."""
    return value if isinstance(value, str) else written(value, None)


def written(value: Any, indent: str | None) -> str:
    """Write JSON, with tagged values much as in Python. An `indent` of None gives one line."""
    if isinstance(value, list):
        return _written_list("[]", value, indent)
    if not isinstance(value, dict):
        return msgspec.json.encode(value).decode()
    if "$type" in value:
        return _written_standard(value, indent)
    if "$value" in value and "$class" in value:
        return f"{value['$class']}({written(value['$value'], indent)})"
    if "$class" in value:
        fields = [f"{k}={written(v, _deeper(indent))}" for k, v in value.items() if k != "$class"]
        return f"{value['$class']}{_enclosed('()', fields, indent)}"
    return _written_items(list(value.items()), indent)


def _written_list(brackets: str, items: list[Any], indent: str | None) -> str:
    inner = _deeper(indent)
    return _enclosed(brackets, [written(each, inner) for each in items], indent)


def _written_items(items: list[Any], indent: str | None) -> str:
    inner = _deeper(indent)
    return _enclosed("{}", [f"{written(k, None)}: {written(v, inner)}" for k, v in items], indent)


def _written_standard(tagged: dict[str, Any], indent: str | None) -> str:
    if media := media_in(tagged):
        return str(media)
    match tagged:
        case {"$type": "dict", "value": list(items)} if all(type(i) is list for i in items):
            return _written_items(items, indent)
        case {"$type": str(kind), "value": list(items)} if kind in _BRACKETS:
            return _written_list(_BRACKETS[kind], items, indent)
        case {"$type": "float" | "int" | "numpy" | "str", "value": value}:
            return on_one_line(value)
        case {"$type": "datetime.timedelta", "value": [days, int(seconds), int(microseconds)]}:
            return f"timedelta(days={days}, seconds={seconds + microseconds / 1e6})"
        case {"$type": str(kind), "value": value}:
            zone = f" {tagged['zone']}" if "zone" in tagged else ""
            return f"{kind.rpartition('.')[2]}({on_one_line(value)}{zone})"
        case {"$type": "excerpt", "start": start, "end": end, "bytes": int(size)}:
            return f"{start}\n[… {size:,} bytes, too large to store whole …]\n{end}"
        case {"repr": text}:
            return on_one_line(text)
    return f"<{tagged['$type']} {tagged['class']}>" if "class" in tagged else f"<{tagged['$type']}>"


def _enclosed(brackets: str, items: list[str], indent: str | None) -> str:
    line = ", ".join(items)
    if indent is None or not items or (len(line + indent) <= LINE_WIDTH and "\n" not in line):
        return brackets[0] + line + brackets[1]
    lines = ",\n".join(f"{indent}  {item}" for item in items)
    return f"{brackets[0]}\n{lines}\n{indent}{brackets[1]}"


def _deeper(indent: str | None) -> str | None:
    return None if indent is None else indent + "  "
