"""The syntax of a user's file: which statements define a name, and what each refers to."""

import ast
import copy
import functools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType, ModuleType
from typing import Any, NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Namespace = dict[str, Any]

_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert"),
    *("pop", "popitem", "popleft", "remove", "setdefault", "update"),
}


class Code(NamedTuple):
    text: str
    references: list[ast.Name | ast.Attribute]
    strings: list[str]
    imports: list[str]
    """The modules that its import statements may load, with their leading dots."""
    rebound: set[str]
    """Its `global` names."""
    changed: set[str]
    """The names and attributes whose values it changes when called, such as a counter's."""


class Source:
    """One file, parsed once."""

    def __init__(self, text: str) -> None:
        try:
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError):  # Edited since it was imported.
            self.tree = ast.parse("")
        self._read: dict[ast.AST, Code] = {}
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in _top_level(self.tree):
            for name in _names_bound(statement):
                self.bindings[name].append(statement)

    def definitions_of(self, code: CodeType) -> list[ast.AST]:
        line = code.co_firstlineno
        body = self.tree.body
        start = bisect_left(body, line, key=lambda statement: statement.end_lineno or 0)
        return [
            node
            for statement in takewhile(lambda each: _first_line(each) <= line, body[start:])
            for node in ast.walk(statement)
            if isinstance(node, Definition | ast.Lambda)
            and _first_line(node) == line
            and getattr(node, "name", "<lambda>") == code.co_name
        ]

    def read(self, node: ast.AST, namespace: Namespace) -> Code:
        if node not in self._read:
            bare = copy.copy(node)
            if isinstance(bare, Definition):
                # Stacked datasets and scorers are no part of the function's own behaviour.
                bare.decorator_list = [d for d in bare.decorator_list if not _is_ours(d, namespace)]
            nodes = list(ast.walk(bare))
            self._read[node] = Code(
                ast.unparse(bare),
                [each for each in nodes if isinstance(each, ast.Name | ast.Attribute)],
                [n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str],
                [name for each in nodes for name in _modules_imported(each)],
                {name for each in nodes if isinstance(each, ast.Global) for name in each.names},
                {name for each in nodes if _runs_later(each) for name in _names_changed(each)},
            )
        return self._read[node]


parsed = functools.lru_cache(maxsize=1024)(Source)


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


def _modules_imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (node.module or "")
        return [origin, *(origin + "." * bool(node.module) + each.name for each in node.names)]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _runs_later(node: ast.AST) -> bool:
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    return is_function and getattr(node, "name", "") not in ("__init__", "__post_init__")


def _names_changed(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
            yield _holder(node)
        elif isinstance(node, ast.Attribute) and node.attr in _CHANGING_METHODS:
            yield _holder(node.value)


def _holder(node: ast.expr) -> str:
    """The `calls` of `self.calls[model]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def lookup(node: ast.expr, namespace: Namespace) -> Any:
    """What a dotted name refers to, through modules only, so that no user code runs."""
    if isinstance(node, ast.Attribute):
        owner = lookup(node.value, namespace)
        return vars(owner).get(node.attr) if issubclass(type(owner), ModuleType) else None
    return namespace.get(node.id) if isinstance(node, ast.Name) else None


def _is_ours(decorator: ast.expr, namespace: Namespace) -> bool:
    value = lookup(decorator.func if isinstance(decorator, ast.Call) else decorator, namespace)
    return str(getattr(value, "__module__", "")).startswith("evaldeco.")
