"""The evals declared so far, and the parts stacked on each function."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from evaldeco.errors import Place

if TYPE_CHECKING:
    from evaldeco.dsl.dataset import Dataset
    from evaldeco.dsl.options import EvalOptions
    from evaldeco.dsl.scorer import Scorer


class Stack(NamedTuple):
    """Parts from top to bottom. It fills as decorators apply, so their order does not matter."""

    datasets: "list[Dataset]"
    scorers: "list[Scorer[..., Any]]"


class EvalCase(NamedTuple):
    name: str
    task: Callable[..., Any]
    datasets: "list[Dataset]"
    scorers: "list[Scorer[..., Any]]"
    options: "EvalOptions"
    place: Place
    module: str
    is_decorated: bool
    """The task was registered while being defined, so decorators above may yet wrap it."""


registered: list[EvalCase] = []


def stack_of(task: Any) -> Stack:
    # An attribute, because `functools.wraps` carries it through the user's own decorators.
    function = getattr(task, "__func__", task)
    stack: Stack = getattr(function, "__dict__", {}).get("__evaldeco__") or Stack([], [])
    with suppress(AttributeError, TypeError):  # A builtin takes none, and has no stack either.
        function.__evaldeco__ = stack
    return stack


def layers_of(function: Any) -> list[Any]:
    """A function and all that it wraps, from the outside in."""
    layers = [function]
    while len(layers) < 100 and (inner := getattr(layers[-1], "__wrapped__", None)):
        layers.append(inner)
    return layers


def defined_as(task: Any) -> Any:
    """What the task's name in its module now stands for, if that is the task or wraps it."""
    function = layers_of(task)[-1]
    named = getattr(function, "__globals__", {}).get(getattr(function, "__qualname__", None))
    return named if callable(named) and any(each is task for each in layers_of(named)) else None


def is_task(value: object) -> bool:
    return callable(value) or isinstance(value, classmethod)


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a functools.partial
    return getattr(function, "__name__", None) or type(function).__name__
