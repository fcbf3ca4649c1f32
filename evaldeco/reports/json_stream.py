"""Write one JSON document whose long lists are iterators, without holding them in memory."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from evaldeco.records.json_object import JsonObject, json_fields

_ITEMS_AT_ONCE = 16
_encode = msgspec.json.Encoder().encode


def json_chunks(value: Any, indent: bytes = b"\n") -> Iterator[bytes]:
    """Yield the value as indented JSON, in which each item of an iterator takes one line."""
    if isinstance(value, JsonObject):
        value = json_fields(value)
    inner = indent + b"  "
    separator = inner
    if isinstance(value, Iterator):
        yield b"["
        while lines := list(map(_encode, islice(value, _ITEMS_AT_ONCE))):
            yield separator + (b"," + inner).join(lines)
            separator = b"," + inner
        yield indent + b"]" if separator != inner else b"]"
    elif not _holds_iterator(value):
        yield msgspec.json.format(_encode(value), indent=2).replace(b"\n", indent)
    else:
        is_dict = isinstance(value, dict)
        yield b"{" if is_dict else b"["
        for item in value:
            yield separator + (_encode(item) + b": " if is_dict else b"")
            yield from json_chunks(value[item] if is_dict else item, inner)
            separator = b"," + inner
        yield indent + (b"}" if is_dict else b"]")


def _holds_iterator(value: Any) -> bool:
    if isinstance(value, JsonObject):
        value = json_fields(value)
    if isinstance(value, dict | list):
        return any(map(_holds_iterator, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Iterator)
