"""Define `eval_case`, which registers a function as the task of an eval."""

from collections.abc import Callable
from typing import Any, Unpack, overload

from evaldeco.dsl.dataset import Dataset, as_datasets
from evaldeco.dsl.options import EvalOptions
from evaldeco.dsl.registry import (
    EvalCase,
    Parts,
    Task,
    defined_as,
    is_task,
    name_of,
    registered,
    stack_of,
)
from evaldeco.dsl.scorer import Scorer, Scorers, as_scorers
from evaldeco.errors import EvaldecoError, caller, importing_frame, place_of


@overload
def eval_case(
    task: Task,
    /,
    *,
    name: str | None = None,
    data: object = None,
    scorers: Scorers | None = None,
    **options: Unpack[EvalOptions],
) -> Task: ...
@overload
def eval_case(
    *,
    name: str | None = None,
    data: object = None,
    scorers: Scorers | None = None,
    **options: Unpack[EvalOptions],
) -> Callable[[Task], Task]: ...
def eval_case(
    task: Any = None,
    /,
    *,
    name: str | None = None,
    data: object = None,
    scorers: Scorers | None = None,
    **options: Unpack[EvalOptions],
) -> Any:
    """Register a function as an eval, and return it unchanged.

    `data` gives the rows to call it with, and `scorers` score each output. `name` pairs the eval
    between runs, and is the function's name by default.

    As a decorator, `data` and `scorers` join any that `@dataset` and `@scorer` attached. In a
    plain call they replace those, so one function can be the task of several evals.
    """
    if task is not None:
        registered.append(define_case(task, name, data, scorers, options))
        return task

    def decorate(task: Task) -> Task:
        case = define_case(task, name, data, scorers, options)
        registered.append(case._replace(stacked=stack_of(task)))
        return task

    return decorate


def define_case(
    task: Any, name: str | None, data: object, scorers: Scorers | None, options: EvalOptions
) -> EvalCase:
    """Check the arguments of `eval_case`, and return the eval without registering it."""
    if isinstance(task, Dataset | Scorer):
        kind = type(task).__name__.lower()
        raise EvaldecoError(
            f"{caller()}: the task was turned into a {kind} by the @{kind} under @eval_case. "
            f"To attach a {kind}, pass it: @{kind}(my_{kind})."
        )
    if not is_task(task):
        raise EvaldecoError(
            f"{caller()}: the task must be a function, not {task!r}. "
            "To name an eval, write eval_case(name=...)."
        )
    if not isinstance(name, str | None):
        raise EvaldecoError(f"{caller()}: an eval's name must be text, not {name!r}.")
    stack, module = stack_of(task), importing_frame()
    return EvalCase(
        name=name or name_of(task),
        task=task.__func__ if isinstance(task, staticmethod | classmethod) else task,
        given=Parts(
            [] if data is None else as_datasets(data),
            [] if scorers is None else as_scorers(scorers),
        ),
        stacked=Parts(
            stack.datasets if data is None else [], stack.scorers if scorers is None else []
        ),
        options=options,
        place=caller(),
        is_decorated=defined_as(task) is None,
        file=place_of(module).file,
        module=module.f_globals.get("__name__", ""),
    )
