"""Find all of the user's code that a function can reach, by following the names that it uses."""

import ast
import functools
import linecache
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import Any

from evaldeco.provenance import objects
from evaldeco.provenance.assignments import Assignments, Function
from evaldeco.provenance.modules import is_users_class, is_users_module, unloaded_namespace
from evaldeco.provenance.syntax import Namespace, Source, bindings_in, lookup, parsed
from evaldeco.records.copying import IMMUTABLE
from evaldeco.records.values import fields_of
from evaldeco.user_code import is_users_file


class Reach:
    """Gather the code that a value reaches, breadth first, since call chains may be very long."""

    def __init__(self, root: Any) -> None:
        self.code_hashes: set[str] = set()
        self.globals: list[tuple[str, Any]] = []
        """The code reads these module-level names, which have these values."""
        self.revisions: set[str] = set()
        """Each revised built-in scorer that the code uses is named here, as in "numeric.2"."""
        self.assignments = Assignments()
        self._seen: dict[tuple[Any, ...], Any] = {}
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._source_of = functools.cache(lambda file: parsed("".join(linecache.getlines(file))))
        self._unloaded = functools.cache(unloaded_namespace)
        self._value(root)
        while self._waiting:
            visit, *arguments = self._waiting.popleft()
            visit(*arguments)

    def hash_of(self, function: FunctionType) -> str | None:
        """Return the hash of the function's own source, or None if the user has none for it."""
        source, nodes = self._definition_of(function)
        return source.read(nodes[0], function.__globals__).hash if nodes else None

    def _definition_of(self, function: FunctionType) -> tuple[Source, list[Function]]:
        file = function.__code__.co_filename
        source = self._source_of(file if is_users_file(file) else "")
        return source, source.definition_of(function.__code__)

    def _once(self, visit: Callable[..., None], thing: Any, *more: Any, name: str = "") -> None:
        if (key := (visit, id(thing), name)) not in self._seen:
            self._seen[key] = thing  # It is kept so that nothing else gets its id.
            self._waiting.append((visit, thing, *more))

    def _value(self, value: Any) -> None:
        if type(value) not in IMMUTABLE and not issubclass(type(value), ModuleType):
            self._once(self._object, objects.unwrapped(value))

    def _object(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._function(value)
        elif issubclass(kind, type):
            self._class(value)
        else:
            self._value(kind)
            with suppress(Exception):  # A proxy or a property may raise.
                for each in _parts_that_may_hold_code(value):
                    self._value(each)

    def _class(self, kind: type) -> None:
        if is_users_class(kind):
            if kind.__qualname__ == kind.__name__:
                self._member(vars(sys.modules[kind.__module__]), kind.__name__)
            for each in (*kind.__bases__, *vars(kind).values()):
                self._value(each)

    def _function(self, function: FunctionType) -> None:
        if revision := vars(function).get("__evaldeco_revision__"):
            self.revisions.add(revision)
        source, nodes = self._definition_of(function)
        namespace = function.__globals__
        for own in nodes[:1]:
            self._once(self._code, own, source, namespace)
        # The statements of a factory that set up its closure are part of the function too.
        for bindings in map(bindings_in, nodes[1:]):
            for name in function.__code__.co_freevars:
                for statement in bindings.get(name, ()):
                    self._once(self._setup, statement, source, namespace)
        for each in objects.captured_by(function).values():
            self._value(each)

    def _setup(self, statement: ast.stmt, source: Source, namespace: Namespace) -> None:
        self.assignments.note_setup(statement, namespace)
        self._once(self._code, statement, source, namespace)

    def _code(self, node: ast.AST, source: Source, namespace: Namespace) -> None:
        code = source.read(node, namespace)
        self.code_hashes.add(code.hash)
        self.assignments.note_functions(node, namespace)
        for name in code.names:
            self._member(namespace, name)
        for attribute in code.attributes:
            if is_users_module(module := lookup(attribute.value, namespace)):
                self._member(vars(module), attribute.attr)
        for whole in code.used_whole:  # As in `getattr(prompts, version)`.
            if is_users_module(module := lookup(whole, namespace)):
                for name in list(vars(module)):
                    self._member(vars(module), name)
        for statement in code.imports:
            for alias in statement.names:
                self._once(self._late_import, alias, statement, namespace)

    def _member(self, namespace: Namespace, name: str) -> None:
        if not name.startswith("__"):
            self._once(self._global, namespace, name, name=name)

    def _global(self, namespace: Namespace, name: str) -> None:
        value = namespace.get(name)
        if issubclass(type(value), ModuleType):
            return  # `asyncio.run(main())` does not make asyncio what it is.
        self._value(value)
        source = self._source_of(namespace.get("__file__") or "")
        statements = source.bindings.get(name, [])
        imports = [each for each in statements if isinstance(each, ast.ImportFrom)]
        for statement in statements:
            if not isinstance(statement, ast.ImportFrom):
                self._once(self._setup, statement, source, namespace)
                continue
            for alias in statement.names:
                if (alias.asname or alias.name) == name:
                    self._imported(alias, statement, namespace)
        if name not in namespace or imports:
            return
        if not statements and (module := _starred_origin(name, source, namespace)):
            self._member(vars(module), name)
        elif not callable(value) and (statements or name not in source.declared_global):
            self.globals.append((name, value))

    def _imported(self, alias: ast.alias, statement: ast.ImportFrom, namespace: Namespace) -> None:
        if "__name__" not in namespace:
            self._late_import(alias, statement, namespace)
        elif is_users_module(module := sys.modules.get(_origin(statement, namespace))):
            self._member(vars(module), alias.name)

    def _late_import(
        self, alias: ast.alias, statement: ast.Import | ast.ImportFrom, namespace: Namespace
    ) -> None:
        """Follow an import inside a function by source alone, as it may not have run yet."""
        module = alias.name
        if isinstance(statement, ast.ImportFrom):
            origin = _origin(statement, namespace)
            if unloaded := self._unloaded(origin):
                self._member(unloaded, alias.name)
            module = origin if alias.name == "*" else f"{origin}.{alias.name}"
        if unloaded := self._unloaded(module):
            source = self._source_of(unloaded["__file__"])
            self._once(self._code, source.tree, source, unloaded)


def _parts_that_may_hold_code(value: Any) -> list[Any]:
    if (items := objects.items_of(value)) is not None:
        return items if len(items) <= objects.MAX_ITEMS else []
    parts = list(objects.attributes_of(value).values())
    if is_users_class(type(value)) or fields_of(value) is not None:
        return parts
    return [each for each in parts if type(each) is FunctionType]


def _starred_origin(name: str, source: Source, namespace: Namespace) -> ModuleType | None:
    """Return the user's module from which `import *` brought the name, if there is one."""
    for statement in reversed(source.bindings.get("*", [])):
        assert isinstance(statement, ast.ImportFrom)
        module = sys.modules.get(_origin(statement, namespace))
        if is_users_module(module) and name in vars(module):
            return module
    return None


def _origin(statement: ast.ImportFrom, namespace: Namespace) -> str:
    try:
        relative = "." * statement.level + (statement.module or "")
        return resolve_name(relative, namespace.get("__package__"))
    except ImportError:  # A relative import was tried, and had a fallback.
        return ""
