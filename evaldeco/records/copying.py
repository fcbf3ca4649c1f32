"""Copy users' values, so that one call cannot change what the next one is given."""

import copy
from contextlib import suppress
from functools import lru_cache
from typing import Any

IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})


def own_copy(value: Any) -> Any:
    """Return a deep copy. What cannot be copied, such as a lock, is shared."""
    try:
        return _copy(value)
    except RecursionError:
        with suppress(Exception):
            return copy.deepcopy(value)  # It knows a cycle when it meets one.
        return value


def equal_copy(value: Any) -> Any:
    """Return a deep copy, or the value itself if a copy would not compare equal to it."""
    copied = own_copy(value)
    with suppress(Exception):  # An array has no single answer, and copies well.
        return copied if copied == value else value
    return copied


def _copy(value: Any) -> Any:
    kind: Any = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is dict:
        if IMMUTABLE.issuperset(map(type, value.values())):
            return value.copy()
        return {key: _copy(each) for key, each in value.items()}
    if kind is list:
        return value.copy() if IMMUTABLE.issuperset(map(type, value)) else list(map(_copy, value))
    if _is_simple_dataclass(kind):  # The commonest object in a row, at a fifth of the time.
        clone = object.__new__(kind)
        vars(clone).update(_copy(vars(value)))
        return clone
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


@lru_cache(maxsize=256)
def _is_simple_dataclass(kind: Any) -> bool:
    """Tell whether instances keep all their state in `__dict__` and do not customize copying."""
    bases = kind.__mro__[:-1]
    customs = ("__slots__", "__deepcopy__", "__getstate__", "__reduce__", "__new__")
    return all(
        hasattr(base, "__dataclass_fields__") and vars(base).keys().isdisjoint(customs)
        for base in bases
    ) and bool(bases)
