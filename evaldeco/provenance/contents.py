"""What a live object holds, as far as that could change an answer."""

import inspect
import sys
from collections import deque
from enum import Enum
from pathlib import PurePath
from types import FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

from xxhash import xxh3_128_hexdigest

from evaldeco.records.values import TEXT_FORMS, canonical, fields_of, is_plain
from evaldeco.user_code import is_users_file

LARGE_ITEMS = 1000

_SEQUENCES = (list, tuple, deque)
_PLUMBING = {"_thread", "asyncio", "concurrent", "logging", "queue", "requests", "threading"}


def is_users_module(module: Any) -> bool:
    file = issubclass(type(module), ModuleType) and vars(module).get("__file__")
    return bool(file) and is_users_file(file)


def items_of(value: Any) -> list[Any] | None:
    """Of a container. By `type` throughout, since `isinstance` would wake a lazy proxy."""
    kind = type(value)
    if issubclass(kind, dict | MappingProxyType) or kind.__module__ == "configparser":
        return [each for item in list(value.items()) for each in item]
    if issubclass(kind, set | frozenset):
        return sorted(value, key=canonical)
    if issubclass(kind, PurePath):
        return [str(value)]
    if issubclass(kind, Enum):
        return [value.name]
    return list(value) if issubclass(kind, _SEQUENCES) else None


def own_attributes(value: Any) -> dict[str, Any] | None:
    """Of a record or the user's own object, where all are meant. None for a library's object."""
    if (fields := fields_of(value)) is not None:
        return fields
    kind = type(value)
    is_users = kind is SimpleNamespace or is_users_module(sys.modules.get(kind.__module__))
    return _all_attributes(value) if is_users else None


def public_attributes(value: Any) -> dict[str, Any]:
    """A library's client keeps connections, which mean nothing; its template keeps its text."""
    public = {
        name: each
        for name, each in _all_attributes(value).items()
        if name[0] != "_" and (type(each) is FunctionType or is_plain(each))
    }
    if inspect.getattr_static(value, "base_url", None):
        public["base_url"] = str(value.base_url)
    return public


def _all_attributes(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else [state]  # With slots, there are two.
    return {name: each for part in parts for name, each in dict(part or {}).items()}


def is_plumbing(value: Any) -> bool:
    """A client, a lock or a logger: its state changes, and its answers do not."""
    package = type(value).__module__.partition(".")[0]
    return package in _PLUMBING or inspect.getattr_static(value, "base_url", None) is not None


def is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__")


def is_text_like(value: Any) -> bool:
    """A date or a Decimal, say."""
    return f"{type(value).__module__}.{type(value).__name__}" in TEXT_FORMS


def is_bulk(value: Any) -> bool:
    """An array, a data frame or a large container: hashed whole, and not looked into."""
    if is_array(value):
        return True
    waiting, count = [value], 0
    while waiting and count <= LARGE_ITEMS:
        each = waiting.pop()
        if issubclass(type(each), (dict, set, frozenset, *_SEQUENCES)):
            count += len(each)
            if count <= LARGE_ITEMS:
                waiting += each.values() if issubclass(type(each), dict) else each
    return count > LARGE_ITEMS


def bulk_hash(value: Any) -> str:
    import pickle

    return xxh3_128_hexdigest(
        pickle.dumps(value) if is_array(value) else canonical(value, in_order=True)
    )
