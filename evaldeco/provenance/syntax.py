"""Read a user's source file: find the statements that define a name, and what each refers to."""

import ast
import copy
import functools
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from evaldeco.provenance.assignments import Function, holders_changed_by

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Namespace = dict[str, Any]


class Code(NamedTuple):
    """A piece of code is one statement or lambda, known by its hash and by what it refers to."""

    hash: str
    names: list[str]
    """The code reads these names and does not bind them itself."""
    attributes: list[ast.Attribute]
    used_whole: list[ast.Name | ast.Attribute]
    """These references are more than the start of a longer dotted name."""
    imports: list[ast.Import | ast.ImportFrom]


class Source:
    """Parse one file, and index its module-level statements by the names that they bind."""

    def __init__(self, text: str) -> None:
        try:
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError):  # The file was edited since it was imported.
            self.tree = ast.parse("")
        self._read: dict[ast.AST, Code] = {}
        self._functions: dict[ast.stmt, dict[int, list[list[Function]]]] = {}
        self.bindings = bindings_in(self.tree)

    @functools.cached_property
    def declared_global(self) -> set[str]:
        """Return the module-level names that some function assigns."""
        statements = [node for node in ast.walk(self.tree) if isinstance(node, ast.Global)]
        return {name for statement in statements for name in statement.names}

    def definition_of(self, code: CodeType) -> list[Function]:
        """Return the function's node, then those of the functions around it, or else nothing."""
        line, body = code.co_firstlineno, self.tree.body
        start = bisect_left(body, line, key=lambda statement: statement.end_lineno or 0)
        candidates = [
            nested
            for statement in takewhile(lambda each: _first_line(each) <= line, body[start:])
            for nested in self._functions_in(statement).get(line, ())
            if getattr(nested[0], "name", "<lambda>") == code.co_name
        ]
        # One line may hold a task's lambda and a scorer's, and neither is part of the other.
        exact = [nested for nested in candidates if _spans(nested[0], code)]
        return (exact or candidates or [[]])[-1]

    def _functions_in(self, statement: ast.stmt) -> dict[int, list[list[Function]]]:
        """Return, by its first line, each function followed by those around it.

        One statement may be a list of thousands of rows with a lambda each, so it is walked once.
        """
        if statement not in self._functions:
            found: dict[int, list[list[Function]]] = {}
            waiting: deque[tuple[ast.AST, list[Function]]] = deque([(statement, [])])
            while waiting:
                node, nested = waiting.popleft()
                if isinstance(node, Function):
                    nested = [node, *nested]
                    found.setdefault(_first_line(node), []).append(nested)
                waiting += [(child, nested) for child in ast.iter_child_nodes(node)]
            self._functions[statement] = found
        return self._functions[statement]

    def read(self, node: ast.AST, namespace: Namespace) -> Code:
        if node not in self._read:
            bare = copy.copy(node)
            if isinstance(bare, Definition):
                # Stacked datasets and scorers are no part of the function's own behaviour.
                bare.decorator_list = [d for d in bare.decorator_list if not _is_ours(d, namespace)]
            self._read[node] = _code_of(bare)
        return self._read[node]


parsed = functools.lru_cache(maxsize=1024)(Source)


def bindings_in(block: ast.AST) -> dict[str, list[ast.stmt]]:
    """Return, by name, the statements of a module or a function that bind or fill it."""
    bindings = defaultdict(list)
    for statement in _statements_of(block):
        for name in _names_bound(statement):
            bindings[name].append(statement)
    return bindings


def lookup(node: ast.expr, namespace: Namespace) -> Any:
    """Return what a dotted name refers to. Only modules are entered, so no user code runs."""
    if isinstance(node, ast.Attribute):
        owner = lookup(node.value, namespace)
        return vars(owner).get(node.attr) if issubclass(type(owner), ModuleType) else None
    return namespace.get(node.id) if isinstance(node, ast.Name) else None


def _code_of(node: ast.AST) -> Code:
    for text in (each for each in ast.walk(node) if isinstance(each, ast.JoinedStr)):
        # Early releases of Python 3.12 put empty strings into an f-string's format.
        text.values = [each for each in text.values if getattr(each, "value", None) != ""]
    nodes = list(ast.walk(node))
    references = [each for each in nodes if isinstance(each, ast.Name | ast.Attribute)]
    attributes = [each for each in references if isinstance(each, ast.Attribute)]
    owners = {each.value for each in attributes}
    names = [each for each in references if isinstance(each, ast.Name)]
    loaded = dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Load))
    own = _own_names(node) if isinstance(node, Function) else set()
    return Code(
        hash=xxh3_64_hexdigest(ascii(list(map(_outline, nodes))).encode()),
        names=[name for name in loaded if name not in own],
        attributes=attributes,
        used_whole=[each for each in references if each not in owners],
        imports=[each for each in nodes if isinstance(each, ast.Import | ast.ImportFrom)],
    )


def _own_names(function: Function) -> set[str]:
    """Return the names that the function binds, which hide globals of the same name."""
    own, declared = set(), set()
    for node in ast.walk(function):
        match node:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                own.add(name)
            case ast.alias(name, alias):
                own.add(alias or name)
            case ast.Global(names):
                declared.update(names)
    return own - declared


def _outline(node: ast.AST) -> list[Any]:
    """Describe a node without its children. `unparse` and `dump` vary with the Python version."""

    def brief(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(brief, value))
        return ... if isinstance(value, ast.AST) else value

    fields = [(name, brief(value)) for name, value in ast.iter_fields(node)]
    return [type(node).__name__, *(each for each in fields if each[1] not in (None, []))]


def _statements_of(block: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With | ast.For):
            yield from _statements_of(node)
        elif isinstance(node, ast.stmt):
            yield node


def _names_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, Definition):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    # A statement such as `agent.register(tool)` is part of what defines `agent`.
    targets = holders_changed_by(statement)
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            targets = [owner]
    return [name for each in targets if (name := _first_name(each))]


def _first_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _spans(function: Function, code: CodeType) -> bool:
    """Say whether all of the code's instructions come from inside the function's node."""
    start = (function.lineno, function.col_offset)
    end = (function.end_lineno or 0, function.end_col_offset or 0)
    return all(
        start <= (line or 0, column or 0) and (end_line or 0, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    )


def _is_ours(decorator: ast.expr, namespace: Namespace) -> bool:
    value = lookup(decorator.func if isinstance(decorator, ast.Call) else decorator, namespace)
    return str(getattr(value, "__module__", "")).startswith("evaldeco.")
