"""Tell the constants that code was given from the state that it keeps for itself.

An attribute goes by its name after a dot, so `self.calls[model] += 1` changes `.calls`.
"""

import ast
import builtins
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

from evaldeco.provenance.objects import unwrapped
from evaldeco.user_code import is_users_file

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_LOADING = ("open", "read", "readlines", "load")
_ENVIRONMENT = {"environ", "getenv", "load_dotenv"}
_CHANGING_METHODS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert"),
    *("pop", "popitem", "popleft", "remove", "setdefault", "update"),
}


class Assignments:
    """Gather how code sets its variables and attributes."""

    def __init__(self) -> None:
        self._given: set[str] = set()
        self._assigned: set[str] = set()
        self._mutated: set[str] = set()

    def is_state(self, name: str) -> bool:
        """Say whether the code makes or changes this value itself, as it does a clock or a log."""
        return name in self._mutated or (name in self._assigned and name not in self._given)

    def note_setup(self, statement: ast.AST, namespace: Mapping[str, Any]) -> None:
        """Note a statement of a module, a constructor or a factory, which runs before any row."""
        for single in _unpacked(statement):
            names = set(map(_name, holders_changed_by(single)))
            self._assigned |= names
            if names and (_uses_an_argument(single, namespace) or _loads(single, namespace)):
                self._given |= names

    def note_functions(self, node: ast.AST, namespace: Mapping[str, Any]) -> None:
        """Note what each function within the node does when it is called."""
        for function in ast.walk(node):
            if not isinstance(function, Function):
                continue
            for statement, holder in _lasting_changes(function):
                if getattr(function, "name", "") in _CONSTRUCTORS:
                    self.note_setup(statement, namespace)
                elif _is_read(holder) or isinstance(statement, ast.AugAssign):
                    self._mutated.add(_name(holder))
                else:
                    self._assigned.add(_name(holder))


def holders_changed_by(node: ast.AST) -> list[ast.expr]:
    """Return the variables and attributes that an assignment, or a call like `append`, changes."""
    match node:
        case ast.Assign(targets) | ast.Delete(targets):
            return [each for target in targets for each in _holders(target)]
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return _holders(target)
        case ast.Expr(ast.Call() as call):
            return holders_changed_by(call)
        case ast.Call(ast.Attribute(target, method)) if method in _CHANGING_METHODS:
            return _holders(target)
    return []


def _holders(target: ast.expr) -> list[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        return [each for part in target.elts for each in _holders(part)]
    return _holders(target.value) if isinstance(target, ast.Subscript | ast.Starred) else [target]


def _unpacked(statement: ast.AST) -> list[ast.AST]:
    """Split `a, b = x, y` into an assignment for each target."""
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return [ast.Assign([each], value) for each, value in zip(targets, values, strict=True)]
    return [statement]


def _lasting_changes(function: Function) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Yield each statement with the holder that it changes, unless that is a local variable."""
    nodes = list(ast.walk(function))
    declarations = [node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal)]
    local = {node.id for node in nodes if isinstance(node, ast.Name) and not _is_read(node)}
    local -= {name for each in declarations for name in each.names}
    for node in nodes:
        yield from ((node, each) for each in holders_changed_by(node) if _name(each) not in local)


def _uses_an_argument(statement: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """Say whether the new value draws on a parameter or a local, which the source cannot show."""
    targets = {node for holder in holders_changed_by(statement) for node in ast.walk(holder)}
    return any(
        node.id not in namespace and not hasattr(builtins, node.id)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node not in targets
    )


def _loads(statement: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """Say whether the statement, or a helper that it calls, calls the likes of `open` or `load`."""
    called = [_name(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    for name in list(called):
        helper = unwrapped(namespace.get(name))
        if issubclass(type(helper), type):
            helper = vars(helper).get("__init__")
        if type(helper) is FunctionType and is_users_file(helper.__code__.co_filename):
            called += helper.__code__.co_names
    # Settings that the environment has a say in differ between a laptop and CI.
    used = {*called, *(_name(node) for node in ast.walk(statement) if isinstance(node, ast.expr))}
    if not _ENVIRONMENT.isdisjoint(name.lstrip(".") for name in used):
        return False
    return any(name.lstrip(".").strip("_").split("_")[0] in _LOADING for name in called)


def _name(node: ast.expr) -> str:
    return f".{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)
