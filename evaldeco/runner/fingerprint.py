"""A hash of a function's code, with the user's own functions and constants that it refers to.

It is taken from the syntax tree, so comments, layout and the Python version do not count.
"""

import ast
import functools
import inspect
import linecache
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from importlib.util import resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from xxhash import xxh3_64_hexdigest

from evaldeco.dsl.scorer import Scorer
from evaldeco.records.values import canonical, fields_of
from evaldeco.runner.binding import IMMUTABLE
from evaldeco.runner.failures import is_users_file
from evaldeco.runner.syntax import Namespace, Source, lookup, parsed


def fingerprint(function: Any, *settings: Any, with_values: bool = False) -> str:
    """`with_values` adds what its globals hold now, and the environment variables it names."""
    return xxh3_64_hexdigest(canonical([_Walk(with_values).parts_of(function), *settings]))


class _Walk:
    """Breadth first, since an application's chain of calls may be longer than Python's stack."""

    def __init__(self, with_values: bool) -> None:
        self._with_values = with_values
        self._parts: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._source_of = functools.cache(lambda file: parsed("".join(linecache.getlines(file))))

    def parts_of(self, function: Any) -> list[Any]:
        self._value(function)
        while self._waiting:
            visit, *arguments = self._waiting.popleft()
            visit(*arguments)
        return self._parts

    def _once(self, visit: Callable[..., None], thing: Any, *more: Any) -> None:
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing
            self._waiting.append((visit, thing, *more))

    def _value(self, *values: Any) -> None:
        for value in values:
            if type(value) in IMMUTABLE:
                self._parts.append(value)
            elif type(value) is tuple:
                self._value(*value)
            else:
                self._once(self._object, value)

    def _object(self, value: Any) -> None:
        # By `type`, since `isinstance` would wake a lazy proxy.
        kind = type(value)
        if issubclass(kind, Scorer):
            self._value(value.function)
        elif kind is functools.partial:
            self._value(value.func, value.args, *sorted(value.keywords.items()))
        elif kind is MethodType:
            self._value(value.__func__, value.__self__)
        elif kind is FunctionType:
            self._function(value)
        elif issubclass(kind, type):
            self._parts.append(value.__qualname__)
            self._attribute(sys.modules.get(value.__module__), value.__name__)
        elif not issubclass(kind, ModuleType):
            self._value(inspect.getattr_static(value, "__wrapped__", kind))
            if self._with_values:
                self._state(value)

    def _state(self, value: Any) -> None:
        """Of data and settings. A library's client keeps connections, which mean nothing."""
        kind = type(value)
        if kind is dict or kind is list:
            self._value(*(value.items() if kind is dict else value))
        elif issubclass(kind, Enum | PurePath | set | frozenset):
            self._parts.append(value)
        elif (fields := fields_of(value)) is not None:
            self._value(*fields.items())
        elif kind is SimpleNamespace or _is_users_module(sys.modules.get(kind.__module__)):
            self._value(*getattr(value, "__dict__", {}).items())

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        source = self._source_of(code.co_filename) if is_users_file(code.co_filename) else None
        if source is None:
            self._parts.append(code.co_name)
        elif nodes := source.definitions_of(code):
            for node in nodes:
                self._once(self._code, node, source, function.__globals__)
        else:  # Typed at a prompt.
            self._parts.append(_bytecode(code))
        if self._with_values:
            self._value(function.__defaults__, *(function.__kwdefaults__ or {}).values())
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable is not assigned yet.
                self._value(cell.cell_contents)

    def _code(self, node: ast.AST, source: Source, namespace: Namespace) -> None:
        code = source.read(node, namespace)
        self._parts.append(code.text)
        for reference in code.references:
            if isinstance(reference, ast.Name):
                self._global(namespace, reference.id)
            else:
                self._attribute(lookup(reference.value, namespace), reference.attr)
        if self._with_values:
            self._parts += _settings_among(code.strings)

    def _attribute(self, module: Any, name: str) -> None:
        if _is_users_module(module):
            self._global(vars(module), name)

    def _global(self, namespace: Namespace, name: str) -> None:
        if name not in namespace:
            return
        value = namespace[name]
        # Prose is a prompt, wherever it was read from. A key, a path or a switch is one word.
        is_prose = (
            type(value) is str and len(value.split(maxsplit=2)) > 1 and not os.path.isabs(value)
        )
        if self._with_values or is_prose or callable(value):
            self._value(value)
        source = self._source_of(namespace.get("__file__") or "")
        for statement in source.bindings.get(name, ()):
            if not isinstance(statement, ast.ImportFrom):
                self._once(self._code, statement, source, namespace)
                continue
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    self._once(self._imported, alias, statement, namespace)

    def _imported(self, alias: ast.alias, statement: ast.ImportFrom, namespace: Namespace) -> None:
        with suppress(ImportError):  # A relative import that was tried, and had a fallback.
            relative = "." * statement.level + (statement.module or "")
            origin = resolve_name(relative, namespace.get("__package__"))
            self._attribute(sys.modules.get(origin), alias.name)


def _is_users_module(module: Any) -> bool:
    file = issubclass(type(module), ModuleType) and vars(module).get("__file__")
    return bool(file) and is_users_file(file)


def _settings_among(strings: list[str]) -> list[list[str]]:
    """A new API key gives the same answers, so those are left out."""
    from evaldeco.runner.redaction import is_secret_variable

    named = [name for name in strings if name.isidentifier() and name in os.environ]
    return [[name, os.environ[name]] for name in named if not is_secret_variable(name)]


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(each) if inspect.iscode(each) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
