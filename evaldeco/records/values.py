"""Encode any Python value as JSON. It never fails, and what JSON cannot say is tagged.

`{"$type": ...}` marks a standard value and `{"$class": ...}` an instance of a user's class.
"""

import dataclasses
import functools
import math
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import PurePath
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from evaldeco.records.media import content_of, detach_contents, media_form
from evaldeco.records.redaction import is_secret_name

MAX_BYTES = 16_000_000
MAX_MEDIA_BYTES = 50_000_000
MAX_DEPTH = 100
MAX_ITEMS = 2_000_000
EXCERPT_BYTES = 20_000

TEXT_FORMS: dict[str, Callable[[Any], str]] = {
    "builtins.complex": str,
    "datetime.date": str,
    "datetime.datetime": lambda moment: moment.isoformat(),
    "datetime.time": str,
    "decimal.Decimal": str,
    "fractions.Fraction": str,
    "uuid.UUID": str,
}
"""The types go by name, so that none of their modules is imported before the user's code has."""

classes_seen: WeakValueDictionary[str, type] = WeakValueDictionary()

_TEXT = frozenset({str})
_ALWAYS_PLAIN = frozenset({str, bool, type(None)})
_encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode


def dump(value: Any, with_media: bool = True) -> bytes:
    """Return the JSON to store for a value, or past the limits, for a marked excerpt of it."""
    try:
        text = _encode(
            value if type(value) is str or is_plain(value) else Tagger(with_media).tag(value)
        )
    except UnicodeEncodeError:
        text = _encode(Tagger(with_media).tag(value))
    if len(text) <= MAX_BYTES:
        return text
    whole, (text, _) = text, detach_contents(text)  # Media have a limit of their own.
    if len(text) <= MAX_BYTES:
        return whole
    start, end = text[: EXCERPT_BYTES // 2], text[-EXCERPT_BYTES // 2 :]
    excerpt = {"start": start.decode(errors="ignore"), "end": end.decode(errors="ignore")}
    return _encode({"$type": "excerpt", "bytes": len(text), **excerpt})


def encodable(text: str) -> str:
    """Spell out lone surrogates, which neither UTF-8 nor SQLite can hold."""
    return text.encode(errors="backslashreplace").decode()


def is_plain(value: Any) -> bool:
    """Say whether JSON holds the value exactly. Nearly all are such, so this must be quick."""
    level, items = [value], 0
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for each in level:
            kind = type(each)
            if kind in _ALWAYS_PLAIN:
                continue
            if kind is dict:
                if not _has_plain_keys(each):
                    return False
                below += each.values()
            elif kind is list:
                items += len(each)
                below += () if _is_flat(each) else each
            elif (kind is int or kind is float) and -1e308 < each < 1e308:
                continue
            else:
                return False
            if items + len(below) > MAX_ITEMS:
                return False
        if not below:
            return True
        level, items = below, items + len(below)
    return False


def _has_plain_keys(mapping: dict[Any, Any]) -> bool:
    is_text = _TEXT.issuperset(map(type, mapping))
    return is_text and "$type" not in mapping and "$class" not in mapping


def _is_flat(items: list[Any]) -> bool:
    """Recognize a list of words or an embedding without a step in Python for each item."""
    kinds = set(map(type, items))
    return kinds <= _ALWAYS_PLAIN or (kinds == {float} and math.isfinite(sum(items)))


@functools.lru_cache(maxsize=256)
def _declared_fields(kind: Any) -> Sequence[str] | None:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if hasattr(kind, "__attrs_attrs__"):
        return [attribute.name for attribute in kind.__attrs_attrs__]
    if issubclass(kind, msgspec.Struct):
        return list(kind.__struct_fields__)
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


def fields_of(value: Any) -> dict[str, Any] | None:
    """Return the state of a dataclass, named tuple, or pydantic, attrs or msgspec object."""
    if hasattr(type(value), "__pydantic_fields_set__"):
        return {**dict(value), **(value.__pydantic_private__ or {})}
    if (names := _declared_fields(value.__class__)) is None:
        return None
    declared = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return {**declared, **getattr(value, "__dict__", {})}


def _typed(kind: str, value: Any, **more: Any) -> dict[str, Any]:
    return {"$type": kind, "value": value, **more}


class Tagger:
    """A tagger turns one value into plain JSON data."""

    max_items: float = MAX_ITEMS

    def __init__(self, with_media: bool = True) -> None:
        """Without `with_media`, images and sounds are tagged as any bytes or path would be."""
        self.with_media = with_media
        self.ancestors: set[int] = set()
        self.items = self.media_bytes = 0

    def tag(self, value: Any) -> Any:
        kind = type(value)
        self.items += 1
        if value is None or kind is bool:
            return value
        if kind is str:
            if value.isascii() or encodable(value) == value:
                return value
            return _typed("str", value.encode("unicode_escape").decode())
        if kind is int:
            return value if value.bit_length() < 1024 else _typed("int", hex(value))
        if kind is float:
            return value if math.isfinite(value) else _typed("float", str(value))
        if id(value) in self.ancestors:
            return {"$type": "cycle"}
        if len(self.ancestors) >= MAX_DEPTH or self.items > self.max_items:
            return {"$type": "excerpt", "class": kind.__qualname__}
        self.ancestors.add(id(value))
        try:
            return self.tag_compound(value)
        except Exception:  # A user's property, iterator or repr may raise.
            return {"$type": "object", "class": kind.__qualname__}
        finally:
            self.ancestors.remove(id(value))

    def tag_compound(self, value: Any) -> Any:
        kind = type(value)
        if kind is list:
            return [self.tag(each) for each in value]
        if kind is dict:
            if _has_plain_keys(value) and encodable(keys := "".join(value)) == keys:
                return {key: self.tag(each) for key, each in value.items()}
            return _typed("dict", self.ordered([self.tag(list(item)) for item in value.items()]))
        if kind is tuple:
            return _typed("tuple", [self.tag(each) for each in value])
        if kind is set or kind is frozenset:
            return _typed(kind.__name__, sorted(map(self.tag, value), key=encode_sorted))
        if (kind is bytes or isinstance(value, PurePath)) and (media := self.tag_media(value)):
            return media
        if kind is bytes or kind is bytearray:
            return _typed(kind.__name__, msgspec.to_builtins(value))
        name = f"{kind.__module__}.{kind.__name__}"
        if name in TEXT_FORMS:
            zone = getattr(getattr(value, "tzinfo", None), "key", None)
            clock = {"zone": zone, "fold": getattr(value, "fold", 0)}
            return _typed(name, TEXT_FORMS[name](value), **{k: v for k, v in clock.items() if v})
        if name == "datetime.timedelta":
            return _typed(name, [value.days, value.seconds, value.microseconds])
        if kind.__module__.startswith("pathlib"):
            return self.tag_path(value)
        numpy = sys.modules.get("numpy")
        if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)):
            shape = list(value.shape) if kind is numpy.ndarray else None
            return _typed("numpy", self.tag(value.tolist()), dtype=str(value.dtype), shape=shape)
        return self.tag_instance(value)

    def tag_media(self, value: bytes | PurePath) -> Any:
        """Return the form of an image or a sound, or None if the value is neither."""
        if not (self.with_media and (content := content_of(value))):
            return None
        self.media_bytes += len(content.data)
        path = None if isinstance(value, bytes) else encodable(str(value))
        return media_form(content, path, with_data=self.media_bytes <= MAX_MEDIA_BYTES)

    def tag_path(self, path: PurePath) -> Any:
        return _typed(f"pathlib.{type(path).__name__}", self.tag(str(path)))

    def tag_instance(self, value: Any) -> Any:
        name = type(value).__qualname__
        if classes_seen.get(name) is not type(value):
            classes_seen[name] = type(value)
        if isinstance(value, Enum):
            return {"$class": name, "$value": self.tag(value.value)}
        if (fields := fields_of(value)) is not None:
            return {
                "$class": name,
                **{encodable(k): self.tag_field(k, v) for k, v in fields.items()},
            }
        for bases, base_value in _BASE_VALUES:
            if isinstance(value, bases):
                stateful = {"$has_attributes": True} if getattr(value, "__dict__", None) else {}
                return {"$class": name, "$value": self.tag(base_value(value)), **stateful}
        return self.tag_opaque(value)

    def tag_field(self, name: str, value: Any) -> Any:
        if name.startswith("_") and value is not None and is_secret_name(name):
            return {"$type": "secret"}
        return self.tag(value)

    def tag_opaque(self, value: Any) -> Any:
        # Not its attributes: a client object holds its API key there.
        return {"$type": "object", "class": type(value).__qualname__, "repr": self.tag(repr(value))}

    def ordered(self, items: list[Any]) -> list[Any]:
        return items


_BASE_VALUES: list[tuple[Any, Callable[[Any], Any]]] = [
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
    (Mapping, dict),
    (list | tuple | deque, list),
    (set | frozenset, set),
]
