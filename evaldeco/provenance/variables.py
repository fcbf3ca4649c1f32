"""How code uses its variables: which hold settings, and which only its own bookkeeping.

A variable goes by its last name, so `self.calls[model]` is `calls`.
"""

import ast
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef

_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert"),
    *("pop", "popitem", "popleft", "remove", "setdefault", "update"),
}


class Uses:
    def __init__(self, nodes: Iterable[ast.AST] = ()) -> None:
        """`nodes` are all those of one statement."""
        self.read: set[str] = set()
        self.changed: set[str] = set()
        """When a function is called, constructors aside."""
        self.given: set[str] = set()
        """Assigned from an argument, as by a setter."""
        self.lazy: set[str] = set()
        """Filled in when found empty."""
        self.constructed: set[str] = set()
        """Attributes that a constructor assigns."""
        self._changing: set[ast.AST] = set()
        for node in nodes:
            if isinstance(node, Function | ast.Lambda):
                self._note_function(node)
            elif _is_read(node) and node not in self._changing:
                self.read.add(_name(node))

    def add(self, other: "Uses") -> None:
        self.read |= other.read
        self.changed |= other.changed
        self.given |= other.given
        self.lazy |= other.lazy
        self.constructed |= other.constructed

    def is_bookkeeping(self, name: str, value: Any) -> bool:
        """A log that is never read, a counter, a clock, or a client made on first use."""
        if name not in self.changed:
            return False
        if name not in self.read:
            return True
        # A lazy word is a default that was filled in, such as a model's name.
        is_word = type(value) is str and value.isprintable() and " " not in value
        return name not in self.given and (
            _is_numeric(value) or (name in self.lazy and not is_word)
        )

    def is_derived(self, name: str) -> bool:
        """Its constructor works it out, so it is no setting: an id, say."""
        return name in self.constructed and name not in self.given

    def _note_function(self, function: Function | ast.Lambda) -> None:
        nodes = list(ast.walk(function))
        parameters = {node.arg for node in nodes if isinstance(node, ast.arg)} - {"self", "cls"}
        declarations = [node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal)]
        outer = {name for each in declarations for name in each.names}
        own_name = getattr(function, "name", "")
        changed = self.constructed if own_name in ("__init__", "__post_init__") else self.changed
        fillings = set(_fillings(nodes))
        for node in nodes:
            for target in changed_by(node):
                if isinstance(target, ast.Name) and _is_assigned(target) and target.id not in outer:
                    continue  # A local.
                self._changing.add(target)
                changed.add(name := _name(target))
                if node in fillings:
                    self.lazy.add(name)
                elif parameters & _sources_of(target, node):
                    self.given.add(name)
        if "cached_property" in map(_name, getattr(function, "decorator_list", ())):
            self.changed.add(own_name)
            self.lazy.add(own_name)


def changed_by(node: ast.AST) -> list[ast.expr]:
    """The variables that an assignment or a call such as `append` changes."""
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign | ast.Delete):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign | ast.AugAssign):
        targets = [node.target]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        method = node.value.func
        if isinstance(method, ast.Attribute) and method.attr in _CHANGING_METHODS:
            targets = [method.value]
    return [each for target in targets for each in _holders(target)]


def _holders(target: ast.expr) -> list[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        return [each for part in target.elts for each in _holders(part)]
    return _holders(target.value) if isinstance(target, ast.Subscript | ast.Starred) else [target]


def _name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _sources_of(target: ast.expr, statement: ast.AST) -> set[str]:
    """The names that go into the target, if the statement plainly assigns it."""
    value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
    targets = changed_by(statement)
    if isinstance(value, ast.Tuple) and len(value.elts) == len(targets):
        value = value.elts[targets.index(target)]
    return {each.id for each in ast.walk(value) if isinstance(each, ast.Name)} if value else set()


def _is_assigned(node: ast.Name | ast.Attribute) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and not _is_assigned(node)


def _fillings(nodes: Iterable[ast.AST]) -> Iterator[ast.Assign]:
    """`x = x or ...`, and an assignment to `x` under `if x is None` or the like."""
    for node in nodes:
        if isinstance(node, ast.If):
            empty = _tested_for_emptiness(node.test)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BoolOp):
            empty = _name(node.value.values[0])
        else:
            continue
        for each in ast.walk(node):
            if isinstance(each, ast.Assign) and empty in map(_name, changed_by(each)):
                yield each


def _tested_for_emptiness(test: ast.expr) -> str:
    match test:
        case (
            ast.UnaryOp(ast.Not(), variable)
            | ast.Compare(variable, [ast.Is()], [ast.Constant(None)])
            | ast.Compare(_, [ast.NotIn()], [variable])
        ):
            return _name(variable)
    return ""


def _is_numeric(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, dict):
        return {int, float}.issuperset(map(type, list(value.values())))
    if kind is list or kind is deque:
        return {float}.issuperset(map(type, list(value)))
    return kind is int or kind is float or value is None
