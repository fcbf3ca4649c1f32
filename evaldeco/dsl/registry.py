"""Keep the evals that have been declared so far, and the parts stacked on each function."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from evaldeco.errors import Place

if TYPE_CHECKING:
    from evaldeco.dsl.dataset import Dataset
    from evaldeco.dsl.options import EvalOptions
    from evaldeco.dsl.scorer import Scorer

Task = TypeVar("Task", bound=Callable[..., Any])


class Parts(NamedTuple):
    """An eval's parts are its datasets and its scorers."""

    datasets: "list[Dataset]"
    scorers: "list[Scorer[..., Any]]"


class EvalCase(NamedTuple):
    """An eval case is an eval as the user declared it, before it has been checked."""

    name: str
    task: Callable[..., Any]
    given: Parts
    stacked: Parts
    """Decorators add these parts, listed from top to bottom, even after the eval is registered."""
    options: "EvalOptions"
    place: Place
    file: str
    """Importing this file declared the eval, perhaps through a helper in another file."""
    module: str
    is_decorated: bool
    """The task was registered while being defined, so decorators above may yet wrap it."""

    @property
    def datasets(self) -> "list[Dataset]":
        return self.given.datasets + self.stacked.datasets

    @property
    def scorers(self) -> "list[Scorer[..., Any]]":
        return self.given.scorers + self.stacked.scorers


registered: list[EvalCase] = []


def stack_of(task: Any) -> Parts:
    """Return the parts that decorators have attached to the task, for the caller to add to."""
    # An attribute, because `functools.wraps` carries it through the user's own decorators.
    function = getattr(task, "__func__", task)
    attributes = getattr(function, "__dict__", {})
    owner, stack = attributes.get("__evaldeco__") or (function, Parts([], []))
    # A new function that wraps a finished one starts from its parts, and adds none to it.
    if (finished := defined_as(owner)) and not is_layer(function, finished):
        owner, stack = function, Parts([*stack.datasets], [*stack.scorers])
    with suppress(AttributeError, TypeError):  # A builtin takes none, and has no stack either.
        function.__evaldeco__ = owner, stack
    return stack


def layers_of(function: Any) -> list[Any]:
    """Return the function and all that it wraps, from the outside in."""
    layers = [function]
    while len(layers) < 100 and (inner := getattr(layers[-1], "__wrapped__", None)):
        layers.append(inner)
    return layers


def defined_as(task: Any) -> Any:
    """Return what the task's name in its module now stands for, if that is the task or wraps it."""
    function = layers_of(task)[-1]
    named = getattr(function, "__globals__", {}).get(getattr(function, "__qualname__", None))
    return named if callable(named) and is_layer(task, named) else None


def is_layer(function: Any, outermost: Any) -> bool:
    """Say whether `outermost` is the function or wraps it."""
    return any(each is function for each in layers_of(outermost))


def is_task(value: object) -> bool:
    return callable(value) or isinstance(value, classmethod)


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a functools.partial
    return getattr(function, "__name__", None) or type(function).__name__
