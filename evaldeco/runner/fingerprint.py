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
from evaldeco.records.values import TEXT_FORMS, canonical, fields_of, is_plain
from evaldeco.runner.binding import IMMUTABLE
from evaldeco.runner.failures import is_users_file
from evaldeco.runner.modules import users_files_for
from evaldeco.runner.syntax import Namespace, Source, lookup, parsed

MAX_PARTS_PER_CALL = 5000


def fingerprint(function: Any, *settings: Any) -> str:
    """Of its code and of what it is bound to: the same in any checkout of one commit."""
    return xxh3_64_hexdigest(canonical([_Walk(function).parts, *settings]))


class LiveFingerprint:
    """For a cache key. It adds what the globals hold, and the environment variables named."""

    def __init__(self, function: Any) -> None:
        self._function = function
        walk = _Walk(function, with_globals=True, with_own_state=True)
        self._is_small = len(walk.parts) <= MAX_PARTS_PER_CALL
        self.at_first = xxh3_64_hexdigest(canonical(walk.parts))

    def now(self) -> list[Any]:
        """A task may set a global for each row. The function's own counters are left out."""
        again = _Walk(self._function, with_globals=True).parts if self._is_small else None
        return [self.at_first, again]


class _Walk:
    """Breadth first, since an application's chain of calls may be longer than Python's stack."""

    def __init__(
        self, function: Any, with_globals: bool = False, with_own_state: bool = False
    ) -> None:
        self.parts: list[Any] = []
        self._with_globals, self._with_own_state = with_globals, with_own_state
        self._seen: dict[int, Any] = {}
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._variables: deque[tuple[str, Any]] = deque()
        self._changed: set[str] = set()
        self._rebound: set[str] = set()
        self._source_of = functools.cache(lambda file: parsed("".join(linecache.getlines(file))))
        self._value(function)
        # Variables wait for the code, which says whether they are its own state.
        while self._waiting or self._variables:
            if self._waiting:
                visit, *arguments = self._waiting.popleft()
                visit(*arguments)
            else:
                self._variable(*self._variables.popleft())

    def _once(self, visit: Callable[..., None], thing: Any, *more: Any) -> None:
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing
            self._waiting.append((visit, thing, *more))

    def _variable(self, name: str, value: Any) -> None:
        if name in self._rebound and (value is None or not is_plain(value)):
            return  # A client that is made on first use.
        if self._with_own_state or name not in self._changed or callable(value):
            self._value(value)

    def _value(self, *values: Any) -> None:
        for value in values:
            if type(value) is str:
                is_key = len(value) >= 8 and " " not in value and value in self._api_keys
                is_path = not self._with_globals and _is_path(value)
                self.parts.append(None if is_key or is_path else value)
            elif type(value) in IMMUTABLE:
                self.parts.append(value)
            elif type(value) is tuple:
                self._value(*value)
            else:
                self._once(self._object, value)

    @functools.cached_property
    def _api_keys(self) -> set[str]:
        """A new key gives the same answers."""
        from evaldeco.records.redaction import api_keys

        return api_keys()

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
            self._class(value)
        elif not issubclass(kind, ModuleType):
            self._value(inspect.getattr_static(value, "__wrapped__", kind))
            self._state(value)

    def _class(self, kind: type) -> None:
        self.parts.append(kind.__qualname__)
        module = sys.modules.get(kind.__module__)
        self._attribute(module, kind.__name__)
        if self._with_globals and _is_users_module(module):
            self._variables += [(n, v) for n, v in list(vars(kind).items()) if n[:2] != "__"]

    def _state(self, value: Any) -> None:
        """Of data and settings. A library's client keeps connections, which mean nothing."""
        kind = type(value)
        if issubclass(kind, dict | list):
            self._value(*(value.items() if issubclass(kind, dict) else value))
        elif issubclass(kind, PurePath):
            self._value(str(value))
        elif issubclass(kind, Enum | set | frozenset):
            self.parts.append(value)
        elif (fields := fields_of(value)) is not None:
            self._variables += fields.items()
        elif kind is SimpleNamespace or _is_users_module(sys.modules.get(kind.__module__)):
            self._variables += list(getattr(value, "__dict__", {}).items())
        elif self._with_globals and f"{kind.__module__}.{kind.__name__}" in TEXT_FORMS:
            self.parts.append(value)
        elif self._with_globals:  # A library's template has its text, or the code made of it.
            self._variables += [
                (name, each)
                for name, each in list(getattr(value, "__dict__", {}).items())
                if name[0] != "_" and (type(each) is FunctionType or is_plain(each))
            ]

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        source = self._source_of(code.co_filename) if is_users_file(code.co_filename) else None
        if source is None:
            self.parts.append(code.co_name)
        elif nodes := source.definitions_of(code):
            for node in nodes:
                self._once(self._code, node, source, function.__globals__)
        else:  # Typed at a prompt.
            self.parts.append(_bytecode(code))
        if self._with_globals:
            self._value(function.__defaults__, *(function.__kwdefaults__ or {}).values())
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is not assigned yet.
                value = cell.cell_contents
                # What a library's decorator holds is mostly its own bookkeeping.
                is_fixed = callable(value) or type(value) in IMMUTABLE or type(value) is tuple
                if source or is_fixed or self._with_globals:
                    self._variables.append((name, value))

    def _code(self, node: ast.AST, source: Source, namespace: Namespace) -> None:
        code = source.read(node, namespace)
        self.parts.append(code.text)
        self._changed |= code.changed
        self._rebound |= code.rebound
        for reference in code.references:
            if isinstance(reference, ast.Name):
                self._global(namespace, reference.id)
            else:
                self._attribute(lookup(reference.value, namespace), reference.attr)
        # What a function imports is not loaded until it runs, so the whole file counts.
        for name in code.imports:
            for file, package in users_files_for(name, namespace.get("__package__")):
                late = self._source_of(file)
                self._once(self._code, late.tree, late, {"__package__": package})
        if self._with_globals:
            for name in code.strings:
                if name.isidentifier() and name in os.environ:
                    self._value(name, os.environ[name])

    def _attribute(self, module: Any, name: str) -> None:
        if _is_users_module(module):
            self._global(vars(module), name)

    def _global(self, namespace: Namespace, name: str) -> None:
        if name not in namespace:
            return
        value = namespace[name]
        # Prose is a prompt, wherever it was read from. A key, a path or a switch is one word.
        is_prose = type(value) is str and len(value.split(maxsplit=2)) > 1
        if self._with_globals or is_prose or callable(value):
            self._variables.append((name, value))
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


def _is_path(text: str) -> bool:
    """One that differs between checkouts. A prompt may begin with a slash too."""
    return os.path.isabs(text) and text.count(os.sep) > 1 and "\n" not in text


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(each) if inspect.iscode(each) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
