"""`dataset` and the part that it builds. Nothing is read until a run asks for rows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, TypeVar, Unpack, overload

from evaldeco.dsl.registry import stack_of
from evaldeco.errors import Place, caller

Task = TypeVar("Task", bound=Callable[..., Any])


class DatasetOptions(TypedDict, total=False):
    input: str | Sequence[str]
    expected: str
    id: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Call it for its rows, or place it over a task to attach it."""

    source: Any
    place: Place
    input: str | Sequence[str] | None = None
    expected: str | None = None
    id: str | None = None

    @overload
    def __call__(self, task: Task, /) -> Task: ...
    @overload
    def __call__(self) -> Any: ...
    def __call__(self, task: Any = None, /) -> Any:
        if task is not None:
            stack_of(task).datasets.insert(0, self)
            return task
        return self.source() if callable(self.source) else self.source


@overload
def dataset(source: object, /, **options: Unpack[DatasetOptions]) -> Dataset: ...
@overload
def dataset(**options: Unpack[DatasetOptions]) -> Callable[[Callable[[], Any]], Dataset]: ...
def dataset(source: object = None, /, **options: Unpack[DatasetOptions]) -> Any:
    """Build a dataset from rows, a path, a function, or another dataset with new options.

    `input`, `expected` and `id` name the columns. A relative path starts at the calling file.
    """
    if source is None:
        return lambda function: dataset(function, **options)
    part = source if isinstance(source, Dataset) else Dataset(source, caller())
    return replace(part, **options)


def as_datasets(data: object) -> list[Dataset]:
    """A list of parts, paths or functions is several datasets; any other list is rows."""
    several = (
        isinstance(data, list | tuple)
        and data
        and all(isinstance(each, str | os.PathLike) or callable(each) for each in data)
    )
    return [dataset(each) for each in (data if several else [data])]  # type: ignore[attr-defined]
