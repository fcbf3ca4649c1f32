"""A hash of a function's code, with the user's own functions and constants that it refers to.

It is taken from the syntax tree, so comments, layout and the Python version do not count.
"""

import ast
import copy
import functools
import inspect
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from importlib.util import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from evaldeco.dsl.scorer import Scorer
from evaldeco.records.values import canonical, is_plain
from evaldeco.runner.binding import IMMUTABLE
from evaldeco.runner.failures import is_users_file

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Namespace = dict[str, Any]


def fingerprint(function: Any, *settings: Any, with_values: bool = False) -> str:
    """`with_values` adds what the globals hold now, such as a prompt read from a file."""
    walk = _Walk(with_values)
    walk.value(function)
    return blake2b(canonical([walk.parts, *settings]), digest_size=8).hexdigest()


class _Source:
    """One file, parsed once."""

    def __init__(self, text: str) -> None:
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        try:
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError):  # Edited since it was imported.
            self.tree = ast.parse("")
        for statement in _top_level(self.tree):
            for name in _names_bound(statement):
                self.bindings[name].append(statement)

    def functions_at(self, code: CodeType) -> list[ast.AST]:
        line = code.co_firstlineno
        found: list[ast.AST] = []
        for statement in self.tree.body:
            if _first_line(statement) <= line <= (statement.end_lineno or line):
                found += [
                    node
                    for node in ast.walk(statement)
                    if isinstance(node, Definition | ast.Lambda)
                    and _first_line(node) == line
                    and getattr(node, "name", "<lambda>") == code.co_name
                ]
        return found


_parsed = functools.lru_cache(maxsize=256)(_Source)


def _source_of(file: str) -> _Source:
    return _parsed("".join(linecache.getlines(file)))


class _Walk:
    def __init__(self, with_values: bool) -> None:
        self.with_values = with_values
        self.parts: list[Any] = []
        self._seen: dict[int, Any] = {}

    def _is_new(self, thing: Any) -> bool:
        is_new = id(thing) not in self._seen
        self._seen[id(thing)] = thing
        return is_new

    def value(self, value: Any) -> None:
        if type(value) in IMMUTABLE:
            self.parts.append(value)
        elif not self._is_new(value):
            return
        elif isinstance(value, tuple):
            for each in value:
                self.value(each)
        elif isinstance(value, Scorer):
            self.value(value.function)
        elif isinstance(value, functools.partial):
            self.value((value.func, value.args, tuple(sorted(value.keywords.items()))))
        elif isinstance(value, MethodType):
            self.value((value.__func__, type(value.__self__)))
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self.parts.append(value.__qualname__)
            self._attribute(sys.modules.get(value.__module__), value.__name__)
        elif callable(value):
            self.value(getattr(value, "__wrapped__", type(value)))
        elif self.with_values and isinstance(value, dict | list) and is_plain(value):
            self.parts.append(value)

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        if not is_users_file(code.co_filename):
            self.parts.append(code.co_name)
        elif nodes := _source_of(code.co_filename).functions_at(code):
            for node in nodes:
                self._code(node, function.__globals__)
        else:  # Typed at a prompt.
            self.parts.append(_bytecode(code))
        if self.with_values:
            self.value((function.__defaults__, tuple((function.__kwdefaults__ or {}).values())))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable is not assigned yet.
                self.value(cell.cell_contents)

    def _code(self, node: ast.AST, namespace: Namespace) -> None:
        if not self._is_new(node):
            return
        if isinstance(node, Definition):
            # Stacked datasets and scorers are no part of the function's own behaviour.
            decorators = [each for each in node.decorator_list if not _is_ours(each, namespace)]
            node = copy.copy(node)
            node.decorator_list = decorators
        self.parts.append(ast.unparse(node))
        for child in ast.walk(node):
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load):
                self._global(namespace, child.id)
            elif isinstance(child, ast.Attribute):
                self._attribute(_lookup(child.value, namespace), child.attr)

    def _attribute(self, module: Any, name: str) -> None:
        if isinstance(module, ModuleType) and is_users_file(
            vars(module).get("__file__") or "<frozen "
        ):
            self._global(vars(module), name)

    def _global(self, namespace: Namespace, name: str) -> None:
        value = namespace.get(name)
        if callable(value) or (self.with_values and value is not None):
            self.value(value)
        for statement in _source_of(namespace.get("__file__") or "").bindings.get(name, ()):
            if isinstance(statement, ast.ImportFrom):
                relative = "." * statement.level + (statement.module or "")
                origin = sys.modules.get(resolve_name(relative, namespace.get("__package__")))
                for alias in statement.names:
                    if (alias.asname or alias.name) == name and self._is_new(alias):
                        self._attribute(origin, alias.name)
            else:
                self._code(statement, namespace)


def _top_level(block: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _top_level(node)
        elif isinstance(node, ast.stmt):
            yield node


def _names_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, Definition):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    targets: list[ast.expr] = []
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign | ast.AugAssign):
        targets = [statement.target]
    return [node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)]


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _lookup(node: ast.expr, namespace: Namespace) -> Any:
    """What a dotted name refers to, through modules only, so that no user code runs."""
    if isinstance(node, ast.Attribute):
        owner = _lookup(node.value, namespace)
        return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
    return namespace.get(node.id) if isinstance(node, ast.Name) else None


def _is_ours(decorator: ast.expr, namespace: Namespace) -> bool:
    value = _lookup(decorator.func if isinstance(decorator, ast.Call) else decorator, namespace)
    return str(getattr(value, "__module__", "")).startswith("evaldeco.")


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(each) if inspect.iscode(each) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
