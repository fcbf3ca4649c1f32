"""Define `dataset`, which says where rows come from. Nothing is read until a run asks for rows."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack, overload

from evaldeco.dsl.options import Rule, check_options
from evaldeco.dsl.registry import Task, is_task, stack_of
from evaldeco.dsl.row import MISSING
from evaldeco.errors import EvaldecoError, Place, caller


class DatasetOptions(TypedDict, total=False):
    input: str | Sequence[str]
    expected: str
    id: str
    columns: Sequence[str]
    literal_expected: bool
    encoding: str
    sheet: str
    n: int
    seed: int


class Filter(NamedTuple):
    keep: Callable[[Any], object]


class Map(NamedTuple):
    change: Callable[[Any], object]


class Sample(NamedTuple):
    n: int
    seed: int


Transform = Filter | Map | Sample


class Dataset:
    """A dataset gives its rows when it is called, and attaches itself when placed over a task."""

    def __init__(
        self,
        source: Any,
        place: Place,
        options: DatasetOptions,
        transforms: tuple[Transform, ...] = (),
    ) -> None:
        self.source = source
        self.place = place
        self.options = options
        self.transforms = transforms

    def __repr__(self) -> str:
        return f"<dataset at {self.place}>"

    def _replace(self, **changes: Any) -> "Dataset":
        return Dataset(**vars(self) | changes)

    def filter(self, keep: Callable[[Any], object], /) -> "Dataset":
        """Keep the rows for which `keep(row)` is true. A row has the source's column names."""
        return self._then(Filter(_function("filter", keep)))

    def map(self, change: Callable[[Any], object], /) -> "Dataset":
        """Replace each row with `change(row)`, before the input and expected are chosen."""
        return self._then(Map(_function("map", change)))

    def sample(self, n: int, *, seed: int = 0) -> "Dataset":
        """Keep at most `n` rows, chosen by content, so that editing a few keeps the others."""
        check_options({"n": n, "seed": seed}, _RULES, caller())
        return self._then(Sample(n, seed))

    def _then(self, transform: Transform) -> "Dataset":
        return self._replace(transforms=(*self.transforms, transform))

    @overload
    def __call__(self, task: Task, /) -> Task: ...
    @overload
    def __call__(self, /) -> Any: ...
    def __call__(self, task: Any = MISSING, /) -> Any:
        if task is not MISSING:
            stack_of(_function("a dataset", task)).datasets.insert(0, self)
            return task
        if callable(self.source) and not self.transforms:
            return self.source()
        from evaldeco.datasets import list_raw_rows

        return list_raw_rows(self)


@overload
def dataset(source: object, /, **options: Unpack[DatasetOptions]) -> Dataset: ...
@overload
def dataset(**options: Unpack[DatasetOptions]) -> Callable[[Callable[[], Any]], Dataset]: ...
def dataset(source: object = MISSING, /, **options: Unpack[DatasetOptions]) -> Any:
    """Build a dataset from rows, a path, a function, or another dataset with new options.

    `input`, `expected` and `id` name the columns. A relative path starts at the calling file.
    `columns` names all the columns of a table that has no header.
    `encoding` and `sheet` are for files, and `n` and `seed` for a Hypothesis strategy.
    `literal_expected` takes an answer such as "contains: nuts" as the text that it is.
    """
    check_options(options, _RULES, caller())
    if source is MISSING:
        return lambda function: dataset(function, **options)
    if source is None:
        raise EvaldecoError(
            f"{caller()}: the dataset is None. Pass rows, a path, or a function that gives rows. "
            "If a function made this value, check that it has a return."
        )
    if isinstance(source, Dataset):
        return source._replace(options=source.options | options)
    return Dataset(source, caller(), options)


def as_datasets(data: object) -> list[Dataset]:
    """Return a dataset for each item of a list of datasets, paths or functions, or else one."""
    if isinstance(data, list | tuple) and data and all(map(_stands_for_rows, data)):
        return [dataset(each) for each in data]
    return [dataset(data)]


def _stands_for_rows(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or callable(value)


def _function(taker: str, value: Task) -> Task:
    if not is_task(value):
        raise EvaldecoError(f"{caller()}: {taker} takes a function, not {value!r}.")
    return value


def _is_columns(value: object) -> bool:
    names = [value] if isinstance(value, str) else value
    return isinstance(names, Sequence) and bool(names) and all(isinstance(n, str) for n in names)


def _is_header(value: object) -> bool:
    if not isinstance(value, list | tuple) or not _is_columns(value):
        return False
    return len({name.strip() for name in value} - {""}) == len(value)


def _is_text(value: object) -> bool:
    return isinstance(value, str)


_RULES: dict[str, Rule] = {
    "input": (_is_columns, "a column name or a list of them"),
    "expected": (_is_text, "a column name"),
    "id": (_is_text, "a column name"),
    "columns": (_is_header, "a list of different column names"),
    "literal_expected": (lambda value: isinstance(value, bool), "True or False"),
    "encoding": (_is_text, "the name of an encoding"),
    "sheet": (_is_text, "the name of a sheet"),
    "n": (lambda value: type(value) is int and value > 0, "a whole number above 0"),
    "seed": (lambda value: type(value) is int, "a whole number"),
}
