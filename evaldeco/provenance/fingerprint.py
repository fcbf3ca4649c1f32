"""A hash of a function's code, with the user's own functions and data that it refers to.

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
from enum import IntEnum
from importlib.util import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from evaldeco.dsl.scorer import Scorer
from evaldeco.provenance import contents
from evaldeco.provenance.contents import is_users_module
from evaldeco.provenance.modules import users_files_for
from evaldeco.provenance.opened_files import Lines, files_kept_by, is_project_source
from evaldeco.provenance.syntax import Namespace, Source, lookup, parsed
from evaldeco.provenance.variables import Uses
from evaldeco.records.copying import IMMUTABLE
from evaldeco.records.redaction import api_keys
from evaldeco.records.values import canonical, is_plain
from evaldeco.user_code import is_users_file

BulkHashes = dict[tuple[int, int], tuple[Any, str]]
"""By id and size, with the value itself, so that no other gets its id."""

MAX_BULK_HASHES = 1000


class LiveFingerprint(NamedTuple):
    hash: str
    lines: list[Lines]
    """Of all the user's code that it covers."""


def fingerprint(function: Any, *settings: Any) -> str:
    """The same in any checkout of one commit, whatever the environment."""
    walk = _Walk(function, _Detail.PROSE, {})
    kept = files_kept_by(walk.lines, at_import=True)
    files = sorted(hash for path, hash in kept if is_project_source(path))
    return xxh3_64_hexdigest(canonical([walk.parts, files, *settings]))


def live_fingerprint(function: Any, bulk_hashes: BulkHashes) -> LiveFingerprint:
    """For a cache key: with all that the globals hold now, and the environment variables named."""
    walk = _Walk(function, _Detail.ALL, bulk_hashes)
    return LiveFingerprint(xxh3_64_hexdigest(canonical(walk.parts)), walk.lines)


class _Detail(IntEnum):
    """How much of a value counts."""

    CODE = 0
    PROSE = 1
    """Prose is a prompt, wherever it came from. A key, a path or a switch is one word."""
    ALL = 2
    PRIVATE = 3
    """Also what a library's objects hide, such as an image's pixels."""


class _Walk:
    """Breadth first, since an application's chain of calls may be longer than Python's stack."""

    def __init__(self, function: Any, of_globals: _Detail, bulk_hashes: BulkHashes) -> None:
        self.parts: list[Any] = []
        self.lines: list[Lines] = []
        self._of_globals, self._is_live = of_globals, of_globals is _Detail.ALL
        self._root, self._bulk_hashes = function, bulk_hashes
        self._seen: dict[tuple[int, ...], tuple[int, Any]] = {}
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._variables: deque[tuple[str, Any, _Detail]] = deque()
        self._uses, self._api_keys = Uses(), api_keys()
        self._source_of = functools.cache(lambda file: parsed("".join(linecache.getlines(file))))
        self._value(function, _Detail.ALL)
        # Variables wait for the code, which says whether they are only its bookkeeping.
        while self._waiting or self._variables:
            if self._waiting:
                visit, *arguments = self._waiting.popleft()
                visit(*arguments)
            else:
                self._variable(*self._variables.popleft())

    def _once(self, visit: Callable[..., None], thing: Any, *more: Any, detail: int = 0) -> int:
        """Gives the thing's number in this walk."""
        if (key := (id(thing), detail)) not in self._seen:
            self._seen[key] = len(self._seen), thing
            self._waiting.append((visit, thing, *more))
        return self._seen[key][0]

    def _variable(self, name: str, value: Any, detail: _Detail) -> None:
        if not self._is_live and self._uses.is_derived(name):
            detail = min(detail, _Detail.PROSE)
        if not self._uses.is_bookkeeping(name, value):
            self._value(value, detail)

    def _value(self, value: Any, detail: _Detail) -> None:
        if type(value) is tuple:  # Equal constants are one object or two, as Python pleases.
            self._waiting.append((self._contents, value, detail))
        elif type(value) not in IMMUTABLE:
            number = self._once(self._object, value, detail, detail=detail)
            if self._is_live and detail >= _Detail.ALL:
                self.parts.append(number)  # Which of the objects seen so far this one is.
        elif detail >= _Detail.ALL or (detail is _Detail.PROSE and _is_prose(value)):
            self.parts.append(self._portable(value) if type(value) is str else value)

    def _portable(self, text: str) -> str:
        """Without API keys, since a new one gives the same answers, or paths into this checkout."""
        for key in self._api_keys:
            text = text.replace(key, "")
        is_path = os.path.isabs(text) and text.count(os.sep) > 1 and "\n" not in text
        return "" if is_path and not self._is_live else text

    def _object(self, value: Any, detail: _Detail) -> None:
        kind = type(value)
        if issubclass(kind, Scorer):
            self._value(value.function, detail)
        elif kind is functools.partial:
            self._value((value.func, value.args, *sorted(value.keywords.items())), detail)
        elif kind is MethodType:
            self._value(value.__func__, detail)
            # The instance of a cached method is an argument, and may be another for each row.
            is_argument = self._is_live and value is self._root
            self._value(value.__self__, _Detail.PRIVATE if is_argument else detail)
        elif kind is FunctionType:
            self._function(value, min(detail, _Detail.ALL))
        elif issubclass(kind, type):
            self._class(value, detail)
        elif not issubclass(kind, ModuleType):
            self._value(inspect.getattr_static(value, "__wrapped__", kind), detail)
            self._contents(value, detail)

    def _class(self, kind: type, detail: _Detail) -> None:
        module = sys.modules.get(kind.__module__)
        if detail >= _Detail.ALL:
            self.parts.append(kind.__qualname__)
        if is_users_module(module):
            self._global(vars(module), kind.__name__)
            named = {name: each for name, each in list(vars(kind).items()) if name[:2] != "__"}
            self._attributes(named, self._of_globals)

    def _contents(self, value: Any, detail: _Detail) -> None:
        with suppress(Exception):  # A proxy or a property may raise.
            if contents.is_bulk(value):
                if detail >= _Detail.ALL and (
                    self._is_live or contents.is_array(value) or is_plain(value)
                ):
                    self.parts.append(self._bulk_hash(value))
            elif (items := contents.items_of(value)) is not None:
                self.parts += [len(items)] * (detail >= _Detail.ALL)
                for each in items:
                    self._value(each, detail)
            elif contents.is_text_like(value):
                self.parts += [value] * (self._is_live and detail >= _Detail.ALL)
            elif (attributes := contents.own_attributes(value)) is not None:
                self._attributes(attributes, detail)
            elif detail is _Detail.PRIVATE and not contents.is_plumbing(value):
                self.parts.append(contents.bulk_hash(value))
            else:
                self._attributes(contents.public_attributes(value), min(detail, self._of_globals))

    def _attributes(self, attributes: dict[str, Any], detail: _Detail) -> None:
        self._variables += [(name, each, detail) for name, each in attributes.items()]

    def _bulk_hash(self, value: Any) -> str:
        key, known = (id(value), sys.getsizeof(value)), self._bulk_hashes
        if not (entry := known.get(key)):
            if len(known) >= MAX_BULK_HASHES:
                known.clear()
            entry = known[key] = value, contents.bulk_hash(value)
        return entry[1]

    def _function(self, function: FunctionType, detail: _Detail) -> None:
        code = function.__code__
        source = self._source_of(code.co_filename) if is_users_file(code.co_filename) else None
        if source is None:
            self.parts.append(code.co_name)
        elif nodes := source.definitions_of(code):
            for node in nodes:
                self._once(self._code, node, source, function.__globals__)
        else:  # Typed at a prompt, or compiled from a template.
            self.parts.append(_bytecode(code))
        if source:
            self._value((function.__defaults__, function.__kwdefaults__), self._of_globals)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is not assigned yet.
                value = cell.cell_contents
                # Of a library's decorator, the arguments count, but not its caches and queues.
                is_fixed = callable(value) or type(value) in IMMUTABLE or type(value) is tuple
                self._variables.append(
                    (name, value, detail if source or is_fixed else _Detail.CODE)
                )

    def _code(self, node: ast.AST, source: Source, namespace: Namespace) -> None:
        code = source.read(node, namespace)
        self.parts.append(code.hash)
        self.lines.append(Lines(namespace.get("__file__", ""), code.lines, code.may_keep))
        self._uses.add(code.uses)
        for name in code.names:
            self._global(namespace, name)
        for attribute in code.attributes:
            self._member(lookup(attribute.value, namespace), attribute.attr)
        for whole in code.used_whole:  # As in `getattr(prompts, version)`.
            if is_users_module(module := lookup(whole, namespace)):
                for name in [name for name in vars(module) if name[:2] != "__"]:
                    self._member(module, name)
        # What a function imports is not loaded until it runs, so the whole file counts.
        for name in code.imports:
            for file, package in users_files_for(name, namespace.get("__package__")):
                late = self._source_of(file)
                self._once(self._code, late.tree, late, {"__package__": package, "__file__": file})
        if self._is_live:
            for name in code.strings:
                if name.isidentifier() and name in os.environ:
                    self._value((name, os.environ[name]), _Detail.ALL)

    def _member(self, module: Any, name: str) -> None:
        if is_users_module(module):
            self._global(vars(module), name)

    def _global(self, namespace: Namespace, name: str) -> None:
        if name not in namespace or name in ("__file__", "__package__"):
            return
        self._variables.append((name, namespace[name], self._of_globals))
        source = self._source_of(namespace.get("__file__") or "")
        is_library = type(namespace[name]) is ModuleType and not is_users_module(namespace[name])
        for statement in source.bindings.get(name, ()):
            if is_library and isinstance(statement, ast.Expr):
                continue  # `asyncio.run(main())` does not make asyncio what it is.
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
            self._member(sys.modules.get(origin), alias.name)


def _is_prose(value: Any) -> bool:
    return type(value) is str and len(value.split(maxsplit=2)) > 1


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(each) if inspect.iscode(each) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
