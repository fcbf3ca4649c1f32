"""Let built-in scorers take options, and call a user's function that may be sync or async."""

import functools
from collections.abc import Awaitable, Callable, Generator
from typing import Any, Generic, ParamSpec, TypeVar, overload

from evaldeco.dsl.registry import Task, is_task
from evaldeco.dsl.scorer import Score, Scorer
from evaldeco.errors import EvaldecoError, caller

Options = ParamSpec("Options")
R = TypeVar("R")
Dialogue = Generator[Any, Any, Score | dict[str, Score]]
"""A dialogue yields each argument for the user's function, and is sent back the result."""


class Adjustable(Scorer[..., R], Generic[Options, R]):
    """This scorer has its default options, and builds another when it is called with options."""

    def __init__(self, factory: Callable[Options, Scorer[..., R]]) -> None:
        super().__init__(**vars(factory()))  # type: ignore[call-arg]
        self.factory = factory

    @overload
    def __call__(self, task: Task, /) -> Task: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *args: Options.args, **kwargs: Options.kwargs) -> Scorer[..., R]: ...
    @overload
    def __call__(self, output: Any, expected: Any = ..., **row: Any) -> R: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        attaching = len(args) == 1 and is_task(args[0])
        scoring = len(args) > 1 or not kwargs.keys().isdisjoint(("output", "expected", "trace"))
        return (super().__call__ if attaching or scoring else self.factory)(*args, **kwargs)


def adjustable(factory: Callable[Options, Scorer[..., R]]) -> Adjustable[Options, R]:
    """Let a factory whose options all have defaults stand, uncalled, for its default scorer."""
    return Adjustable(factory)


def check_option(holds: object, problem: str) -> None:
    if not holds:
        raise EvaldecoError(f"{caller()}: {problem}")


def converse(dialogue: Dialogue, function: Callable[[Any], Any], reply: Any = None) -> Any:
    """Run a dialogue to its score. From the first awaitable reply on, the result is awaitable."""
    while True:
        try:
            request = dialogue.send(reply)
        except StopIteration as end:
            return end.value
        reply = function(request)
        if isinstance(reply, Awaitable):
            return _resume(dialogue, function, reply)


async def _resume(dialogue: Dialogue, function: Callable[[Any], Any], reply: Awaitable[Any]) -> Any:
    return await _settled(converse(dialogue, function, await reply))


async def _settled(result: Any) -> Any:
    return await result if isinstance(result, Awaitable) else result


def async_like(function: Any, score: Callable[..., Any]) -> Callable[..., Any]:
    """Declare `score` async if `function` is, so that it runs on the event loop."""
    from inspect import iscoroutinefunction

    if not (iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)):
        return score

    @functools.wraps(score)
    async def score_async(*args: Any, **kwargs: Any) -> Any:
        return await _settled(score(*args, **kwargs))

    return score_async
