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


class Code(NamedTuple):
    text: str
    references: list[ast.Name | ast.Attribute]
    strings: list[str]


class Source:
    """One file, parsed once."""

    def __init__(self, text: str) -> None:
        try:
            self._tree = ast.parse(text)
        except (SyntaxError, ValueError):  # Edited since it was imported.
            self._tree = ast.parse("")
        self._read: dict[ast.AST, Code] = {}
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in _top_level(self._tree):
            for name in _names_bound(statement):
                self.bindings[name].append(statement)

    def definitions_of(self, code: CodeType) -> list[ast.AST]:
        line = code.co_firstlineno
        body = self._tree.body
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
