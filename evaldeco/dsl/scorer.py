"""Define `scorer`, and what a scorer may return, raise or assume."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, ParamSpec, TypedDict, TypeVar, Unpack, overload

from evaldeco.dsl.registry import Task, is_task, name_of, stack_of
from evaldeco.errors import EvaldecoError, Place, caller

P = ParamSpec("P")
R = TypeVar("R")
Scorers = Callable[..., Any] | Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


class Score(NamedTuple):
    """A scorer returns this to store details with its score. Reports show the key `reason`."""

    score: float
    metadata: Mapping[str, Any] | None = None


class Skipped(Exception):
    """`assume` raises this to leave the row out of the calling scorer's mean."""


class ScorerError(Exception):
    """A scorer cannot give a score. The metadata, such as a judge's raw reply, is stored."""

    def __init__(self, message: str, metadata: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.metadata = metadata


def assume(condition: object) -> None:
    """Leave this row out of the calling scorer's mean unless the condition holds."""
    if not condition:
        raise Skipped


class ScorerOptions(TypedDict, total=False):
    name: str
    description: str
    threshold: float | None
    scale: tuple[float, float] | None
    scores: Sequence[str] | Mapping[str, str] | None


class Scorer(Generic[P, R]):
    """`scorer` builds one of these. Call it to score, or place it over a task to attach it."""

    def __init__(
        self,
        function: Callable[P, R],
        place: Place,
        name: str,
        description: str = "",
        threshold: float | None = None,
        scale: tuple[float, float] | None = None,
        scores: Sequence[str] | Mapping[str, str] | None = None,
    ) -> None:
        self.function = function
        self.place = place
        self.name = name
        self.description = description
        self.threshold = threshold
        self.scale = scale
        self.scores = scores

    def __repr__(self) -> str:
        return f"<scorer {self.name}>"

    @overload
    def __call__(self, task: Task, /) -> Task: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and is_task(args[0]):
            stack_of(args[0]).scorers.insert(0, self)
            return args[0]
        return self.function(*args, **kwargs)


@overload
def scorer(source: Scorer[P, R], /, **options: Unpack[ScorerOptions]) -> Scorer[P, R]: ...
@overload
def scorer(source: Callable[P, R], /, **options: Unpack[ScorerOptions]) -> Scorer[P, R]: ...
@overload
def scorer(**options: Unpack[ScorerOptions]) -> Callable[[Callable[P, R]], Scorer[P, R]]: ...
def scorer(source: Any = None, /, *more: object, **options: Unpack[ScorerOptions]) -> Any:
    """Build a scorer from a function, or from another scorer with new options.

    The function asks by parameter name for any of `input`, `output`, `expected`, `metadata`,
    `trace`, `duration_ms` and the eval's fixtures. It returns a bool, a number or a `Score`.
    A failed `assert` scores 0, and a function marked `-> None` scores 1 by not raising.

    `scale=(worst, best)` maps its result onto 0 to 1, and a row whose mapped score is under
    `threshold` fails. With `scores=[...]`, it returns a mapping with a score for each name.
    """
    if more:
        raise EvaldecoError(f"{caller()}: @scorer takes one function. Stack one for each scorer.")
    if source is None:
        return lambda function: scorer(function, **options)
    if not callable(source):
        raise EvaldecoError(
            f"{caller()}: a scorer is built from a function, not from {source!r}. "
            "To name one, write scorer(name=...)."
        )
    if not isinstance(source, Scorer):
        source = Scorer(source, caller(), name_of(source), (source.__doc__ or "").strip())
    # A mistake in these is at this call, not where the function was written.
    place = caller() if options.keys() & {"threshold", "scale", "scores"} else source.place
    kept = {key: getattr(source, key) for key in ScorerOptions.__annotations__}
    return Scorer(source.function, place, **{**kept, **options})


def as_scorers(scorers: Scorers) -> list[Scorer[..., Any]]:
    if isinstance(scorers, Mapping):
        return [scorer(source, name=name) for name, source in scorers.items()]
    return [scorer(source) for source in ([scorers] if callable(scorers) else scorers)]
