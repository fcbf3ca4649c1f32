"""Look inside live objects. `type` is used throughout, since `isinstance` wakes a lazy proxy."""

import inspect
from collections import deque
from contextlib import suppress
from functools import partial
from types import FunctionType, MappingProxyType, MethodType, SimpleNamespace
from typing import Any

from evaldeco.dsl.scorer import Scorer
from evaldeco.provenance.modules import is_users_class
from evaldeco.records.values import fields_of
from evaldeco.user_code import is_users_file

MAX_ITEMS = 1000
"""A larger container is taken for data, and is not searched for code."""


def unwrapped(value: Any) -> Any:
    """Return what a `Scorer` or a library's decorator wraps, or else the value itself."""
    for _ in range(100):
        kind = type(value)
        if issubclass(kind, Scorer):
            inner = value.function
        elif kind is FunctionType:
            is_users = is_users_file(value.__code__.co_filename)
            inner = None if is_users else vars(value).get("__wrapped__")
        elif kind is staticmethod or kind is classmethod:
            inner = value.__func__
        else:
            inner = inspect.getattr_static(value, "__wrapped__", None)
        if not callable(inner) or issubclass(kind, type):
            break
        value = inner
    return value


def items_of(value: Any) -> list[Any] | None:
    """Return what a container, a partial or a bound method holds, or None for anything else."""
    kind = type(value)
    if kind is partial:
        return [value.func, value.args, sorted(value.keywords.items())]
    if kind is MethodType:
        return [value.__func__, value.__self__]
    if issubclass(kind, dict | MappingProxyType):
        return [each for item in list(value.items()) for each in item]
    return list(value) if issubclass(kind, list | tuple | deque | set | frozenset) else None


def captured_by(function: FunctionType) -> dict[str, Any]:
    """Return, by name, the function's default arguments and the variables of its closure."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    defaults = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    captured = dict(defaults) | (function.__kwdefaults__ or {})
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not assigned yet.
            captured[name] = cell.cell_contents
    return captured


def attributes_of(value: Any) -> dict[str, Any]:
    """Return all attributes of the user's own object, and the public ones of a library's."""
    kind, fields = type(value), fields_of(value)
    if kind is SimpleNamespace or is_users_class(kind):
        return _stored_attributes(value) if fields is None else fields
    if fields is None:
        return {name: each for name, each in _stored_attributes(value).items() if name[0] != "_"}
    # The fields that a library fills in itself vary with its version.
    chosen = getattr(value, "__pydantic_fields_set__", fields)
    return {name: each for name, each in fields.items() if name in chosen}


def _stored_attributes(value: Any) -> dict[str, Any]:
    try:
        state: Any = object.__getstate__(value)
    except TypeError:  # Its state is held in C.
        return {}
    parts = state if isinstance(state, tuple) else [state]  # With slots, there are two.
    return {name: each for part in parts for name, each in dict(part or {}).items()}
