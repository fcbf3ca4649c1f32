"""Turn stored JSON back into the Python value that it came from, or refuse to."""

import atexit
import dataclasses
import typing
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from evaldeco.records.credentials import REDACTION_MARK
from evaldeco.records.identity import canonical
from evaldeco.records.media import MEDIA_MARK, Media, content_of, media_as_digests, media_in
from evaldeco.records.values import TEXT_FORMS, dump

Classes = Mapping[str, type]

_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "str": lambda text: text.encode().decode("unicode_escape"),
    "int": lambda text: int(text, 16),
    "float": float,
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "bytes": lambda text: msgspec.convert(text, bytes),
    "bytearray": lambda text: msgspec.convert(text, bytearray),
    "datetime.timedelta": lambda parts: import_module("datetime").timedelta(*parts),
}
_PATHS = {f"pathlib.{pure}{system}Path" for pure in ("", "Pure") for system in ("Posix", "Windows")}


class Unrestorable(Exception):
    """The stored JSON does not hold enough to give the value back exactly."""


def restore(stored: msgspec.Raw, classes: Classes) -> Any:
    """Rebuild a value. Only `classes` are built, so a stored file cannot choose what code runs."""
    text = bytes(stored)
    data = msgspec.json.decode(text)
    if b'"$type"' not in text and b'"$class"' not in text:
        return data
    try:
        value = _build(data, classes)
    except Unrestorable:
        raise
    except Exception as error:
        raise Unrestorable(f"rebuilding it raised {error!r}") from error
    # The first release stored images and sounds as plain bytes and paths.
    if _comparable(dump(value, with_media=MEDIA_MARK in text)) != _comparable(text):
        raise Unrestorable("its class has changed since it was stored")
    return value


def recalled(stored: msgspec.Raw, classes: Classes, what: str) -> Any:
    """Return the stored value, or else the error that any scorer asking for it will get."""
    try:
        # A trace is always stored without credentials, and its scorers must bear with that.
        if what != "trace" and REDACTION_MARK.encode() in bytes(stored):
            raise Unrestorable("a credential in it was not stored")
        return restore(stored, classes)
    except Unrestorable as error:
        return Unrestorable(f"the stored {what} cannot be restored faithfully: {error}")


def classes_in(annotations: Iterable[Any]) -> dict[str, type]:
    """Return the classes that annotations name, those of their fields, and their subclasses."""
    found: dict[str, type] = {kind.__name__: kind for kind in (Counter, OrderedDict, deque)}
    waiting = list(annotations)
    while waiting:
        annotation = waiting.pop()
        waiting += typing.get_args(annotation)
        kind = typing.get_origin(annotation) or annotation
        if type(kind).__name__ == "TypeAliasType":
            if kind.__name__ not in found:
                found[kind.__name__] = type(kind)
                waiting.append(kind.__value__)
        elif not isinstance(kind, type):
            waiting += [type(kind)] if hasattr(kind, "_value_") else []  # Literal[Color.RED]
        elif kind.__module__ != "builtins" and kind.__qualname__ not in found:
            found[kind.__qualname__] = kind
            waiting += type.__subclasses__(kind)
            waiting += [field.annotation for field in getattr(kind, "model_fields", {}).values()]
            with suppress(Exception):  # An annotation may name what only a type checker imports.
                waiting += typing.get_type_hints(kind).values()
    return found


def _comparable(text: bytes) -> bytes:
    return canonical(msgspec.json.decode(media_as_digests(text)))


def _build(data: Any, classes: Classes) -> Any:
    if isinstance(data, list):
        return [_build(each, classes) for each in data]
    if not isinstance(data, dict):
        return data
    fields = {key: _build(each, classes) for key, each in data.items()}
    if "$class" in fields:
        return _build_instance(fields.pop("$class"), fields, classes)
    if "$type" in fields:
        return _build_standard(fields["$type"], fields)
    return fields


def _build_standard(tag: str, fields: dict[str, Any]) -> Any:
    if tag in _BUILDERS:
        return _BUILDERS[tag](fields["value"])
    if media := media_in(fields):
        return _build_media(media, fields.get("data"))
    if tag in TEXT_FORMS or tag in _PATHS:
        module, _, name = tag.partition(".")
        kind = getattr(import_module(module), name)
        value = getattr(kind, "fromisoformat", kind)(fields["value"])
        if "zone" in fields:
            value = value.replace(tzinfo=import_module("zoneinfo").ZoneInfo(fields["zone"]))
        return value.replace(fold=1) if "fold" in fields else value
    if tag == "numpy":
        array = import_module("numpy").array(fields["value"], fields["dtype"])
        return array[()] if fields["shape"] is None else array.reshape(fields["shape"])
    reasons = {
        "cycle": "it refers to itself",
        "excerpt": "only an excerpt of it was stored",
        "secret": "a credential in it was not stored",
    }
    raise Unrestorable(reasons.get(tag, f"only the repr of a {fields.get('class')} was stored"))


def _build_media(media: Media, data: str | None) -> bytes | Path:
    """Return the bytes or the path. A file that has since changed or gone is given as a copy."""
    if media.path and (now := content_of(Path(media.path))) and now.digest == media.digest:
        return Path(media.path)
    if data is None:
        raise Unrestorable(f"the content of {media} was not stored")
    content = msgspec.convert(data, bytes)
    if not media.path:
        return content
    return _copy_of(content, Path(media.path).name)


def _copy_of(content: bytes, name: str) -> Path:
    from tempfile import mkdtemp

    copy = Path(mkdtemp(dir=_folder_for_copies()), name)
    copy.write_bytes(content)
    return copy


@cache
def _folder_for_copies() -> str:
    from tempfile import TemporaryDirectory

    folder = TemporaryDirectory(prefix="evaldeco-media-", ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    return folder.name


def _build_instance(name: str, fields: dict[str, Any], classes: Classes) -> Any:
    if name not in classes:
        raise Unrestorable(
            f"the task's annotations do not name its class; add one such as `-> {name}`"
        )
    kind: Any = classes[name]
    if "$value" in fields:
        return kind(fields["$value"])
    if issubclass(kind, tuple | msgspec.Struct):
        return kind(**fields)
    # Validators and __post_init__ have run once already, and may not be safe to run twice.
    if hasattr(kind, "model_construct"):
        private = {key: fields.pop(key) for key in kind.__private_attributes__ if key in fields}
        value = kind.model_construct(**fields)
        for key, each in private.items():
            setattr(value, key, each)
        return value
    declared = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if any(field.init and field.name not in fields for field in declared):
        raise Unrestorable("its class has changed since it was stored")
    value = object.__new__(classes[name])
    for key, each in fields.items():
        object.__setattr__(value, key, each)
    return value
