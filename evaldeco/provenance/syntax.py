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

from xxhash import xxh3_64_hexdigest

from evaldeco.provenance.variables import Function, Uses, changed_by

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Namespace = dict[str, Any]


class Code(NamedTuple):
    hash: str
    lines: range
    names: list[str]
    attributes: list[ast.Attribute]
    used_whole: list[ast.Name | ast.Attribute]
    """The references that are not just the start of a longer dotted name."""
    strings: list[str]
    imports: list[str]
    """The modules that its import statements may load, with their leading dots."""
    uses: Uses
    may_keep: bool
    """It is a class, or it remembers something from one call to the next."""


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
            self._read[node] = _code_of(bare)
        return self._read[node]


parsed = functools.lru_cache(maxsize=1024)(Source)


def _code_of(node: ast.AST) -> Code:
    nodes = list(ast.walk(node))
    references = [each for each in nodes if isinstance(each, ast.Name | ast.Attribute)]
    attributes = [each for each in references if isinstance(each, ast.Attribute)]
    owners = {each.value for each in attributes}
    numbers = [each.lineno for each in nodes if isinstance(each, ast.stmt | ast.expr)] or [0]
    loaded = [
        each.id for each in nodes if isinstance(each, ast.Name) and type(each.ctx) is ast.Load
    ]
    parameters = {each.arg for each in node.args.args} if isinstance(node, Function) else set()
    uses = Uses(nodes)
    decorators = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
    return Code(
        hash=xxh3_64_hexdigest(ascii(list(map(_outline, nodes))).encode()),
        lines=range(min(numbers), max(numbers) + 1),
        names=[name for name in dict.fromkeys(loaded) if name not in parameters],
        attributes=attributes,
        used_whole=[each for each in references if each not in owners],
        strings=[n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str],
        imports=[name for each in nodes for name in _modules_imported(each)],
        uses=uses,
        may_keep=isinstance(node, ast.ClassDef) or bool(uses.changed) or "cache" in decorators,
    )


def _outline(node: ast.AST) -> list[Any]:
    """A node without its children. `unparse` and `dump` both vary with the Python version."""

    def brief(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(brief, value))
        return ... if isinstance(value, ast.AST) else value

    fields = [(name, brief(value)) for name, value in ast.iter_fields(node)]
    return [type(node).__name__, *(each for each in fields if each[1] not in (None, []))]


def _top_level(block: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With | ast.For):
            yield from _top_level(node)
        elif isinstance(node, ast.stmt):
            yield node


def _names_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, Definition):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    # A statement such as `TOOLS.append(tool)` is part of what defines `TOOLS`.
    targets = changed_by(statement)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        targets = [statement.value.func]
    return [name for each in targets if (name := _first_name(each))]


def _first_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _modules_imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (node.module or "")
        return [origin, *(origin + "." * bool(node.module) + each.name for each in node.names)]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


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
