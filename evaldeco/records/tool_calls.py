"""Find the tool calls in a model's reply or an agent's messages, whichever vendor shaped them.

The whole value is searched, so that a call in an unfamiliar wrapper is not taken for no call.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

UNNAMED = "(unnamed)"
"""What is marked as a call, but has no name that can be read, gets this name."""

# Keys and types are compared without case, dashes and underscores.
_NAME_KEYS = ("name", "toolname", "tool", "functionname", "function")
_ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters", "params", "inputs", "kwargs"),
    *("inputparameters", "toolinput", "toolargs", "toolarguments", "toolkwargs"),
)
_ID_KEYS = ("callid", "toolcallid", "tooluseid", "id")
_HOLDS_CALLS = re.compile(r"(invalid)?(tool|function)(call|use)s?|toolscalled")
_IS_CALL = re.compile(r".*(tool|function|mcp)(call|use)")
_IS_NO_CALL = re.compile(r".*(tool|function|call)(result|return|response|output|choice)s?")


class FoundCall(NamedTuple):
    name: str
    arguments: Any = None
    """The arguments are data, or their text if it is not JSON, or None if the call has none."""
    id: str | None = None


def tool_calls_in(data: Any) -> list[FoundCall]:
    """Return the calls in JSON data, in order. Tools' definitions and results are not calls."""
    return list(_search(data, is_marked=False))


def read_call(fields: Mapping[Any, Any]) -> FoundCall:
    """Read a mapping that is known to be one call."""
    return _call_from(_folded(fields))


def _call_from(folded: dict[str, Any]) -> FoundCall:
    arguments = next((folded[key] for key in _ARGUMENT_KEYS if key in folded), None)
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "{}")
    return FoundCall(_text(folded, _NAME_KEYS) or UNNAMED, arguments, _text(folded, _ID_KEYS))


def _search(data: Any, is_marked: bool) -> Iterator[FoundCall]:
    """Yield the calls in a value. `is_marked` says that the key above it calls it a call."""
    if isinstance(data, list):
        for item in data:
            if is_marked and isinstance(item, str):
                yield FoundCall(item)
            else:
                yield from _search(item, is_marked)
    elif isinstance(data, dict):
        yield from _search_object(_folded(data), is_marked, hosted_tool=_hosted_tool(data))


def _search_object(
    fields: dict[str, Any], is_marked: bool, hosted_tool: str | None
) -> Iterator[FoundCall]:
    kind = _fold(_text(fields, ("partkind", "type")) or "")
    if not fields or _is_result(fields, kind) or _is_definition(fields):
        return
    is_marked = is_marked or bool(_IS_CALL.fullmatch(kind))
    has_arguments = not fields.keys().isdisjoint(_ARGUMENT_KEYS)
    is_named = _text(fields, _NAME_KEYS) and "role" not in fields
    if is_named and (is_marked or has_arguments or _text(fields, ("tool",))):
        yield _call_from(fields)
    elif held := list(_search_values(fields, is_marked)):
        yield from held
    elif is_marked:
        yield _call_from(fields)
    elif hosted_tool:
        yield read_call({"arguments": fields.get("action"), **fields, "name": hosted_tool})


def _search_values(fields: dict[str, Any], is_marked: bool) -> Iterator[FoundCall]:
    """Yield the calls under each key. LangChain holds one call under three, and it counts once."""
    ids: set[tuple[str, str | None]] = set()
    contents: set[tuple[str, str]] = set()
    for key in sorted(fields, key=lambda key: key != "toolcalls"):
        value = fields[key]
        if not isinstance(value, dict | list) or _IS_NO_CALL.fullmatch(key):
            continue
        # OpenAI keeps a call's id outside, and its name and arguments one level down.
        is_inner = key == "function" or (is_marked and key == "custom")
        calls = list(_search(value, is_inner or bool(_HOLDS_CALLS.fullmatch(key))))
        if is_inner:
            calls = [call._replace(id=call.id or _text(fields, _ID_KEYS)) for call in calls]
        for call in calls:
            if not ((call.name, call.id) in ids if call.id else _content(call) in contents):
                yield call
        ids.update((call.name, call.id) for call in calls)
        contents.update(map(_content, calls))


def _is_result(fields: dict[str, Any], kind: str) -> bool:
    answers_a_call = "content" in fields and ("toolcallid" in fields or "tooluseid" in fields)
    is_tool_message = fields.get("role") in ("tool", "function")
    return answers_a_call or is_tool_message or bool(_IS_NO_CALL.fullmatch(kind))


def _is_definition(fields: dict[str, Any]) -> bool:
    """Tell a tool that was offered to the model, which has a schema, from one that it called."""
    if "name" not in fields or any(key in fields for key in _ARGUMENT_KEYS if key != "parameters"):
        return False
    schema = fields.get("parameters")
    is_schema = isinstance(schema, dict) and str(schema.get("type")).lower() == "object"
    return is_schema or ("description" in fields and not schema and "toolcalls" not in fields)


def _hosted_tool(data: dict[Any, Any]) -> str | None:
    """Return the name of a tool that the vendor ran itself, as in the type `web_search_call`."""
    kind = data.get("type")
    is_hosted = isinstance(kind, str) and kind.endswith("_call") and "id" in data
    return str(kind).removesuffix("_call") if is_hosted else None


def _content(call: FoundCall) -> tuple[str, str]:
    return call.name, repr(call.arguments)


def _text(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if key in fields and isinstance(text := fields[key], str) and text:
            return text
    return None


def _folded(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {_fold(str(key)): value for key, value in fields.items() if value is not None}


@lru_cache(maxsize=1024)
def _fold(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
