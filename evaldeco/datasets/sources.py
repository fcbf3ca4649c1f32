"""Open whatever a dataset was built from, and give its raw rows."""

import inspect
import os
from collections.abc import AsyncIterable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.files import open_file, path_from
from evaldeco.datasets.one_shot import first_use, from_start, is_one_shot
from evaldeco.datasets.raw_rows import RawRows, brief, listed
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.dataset import Dataset
from evaldeco.errors import EvaldecoError

_OLDEST_HYPOTHESIS = (6, 134)


def open_raw_rows(
    dataset: Dataset, parameters: Mapping[str, inspect.Parameter], wait: Wait, resources: ExitStack
) -> tuple[RawRows, Wanted]:
    """Open a dataset, and leave whatever must be closed after reading with `resources`."""
    dataset = _called(dataset, wait)
    wanted = Wanted(dataset.options, parameters)
    raw_rows = _open(dataset, wanted, wait, resources)
    if "columns" in dataset.options and raw_rows.origin != "table":
        raise EvaldecoError(
            f"{dataset.place}: columns= is for a CSV, TSV or xlsx file that has no header. "
            "To choose among named columns, use input=, expected= and id=."
        )
    if dataset.transforms:
        from evaldeco.datasets.transforms import apply_transforms

        raw_rows = apply_transforms(dataset.transforms, raw_rows)
    return raw_rows, wanted


def _called(dataset: Dataset, wait: Wait) -> Dataset:
    """Return the dataset with its function's result as the source, or its iterator rewound."""
    source = dataset.source
    if is_one_shot(source):
        return dataset._replace(source=from_start(source, wait))
    if not callable(source):
        return dataset
    source = source()
    if inspect.isawaitable(source):
        source = wait(source)
    if isinstance(source, Dataset):
        options = source.options | dataset.options
        transforms = source.transforms + dataset.transforms
        return _called(source._replace(options=options, transforms=transforms), wait)
    if is_one_shot(source) and not first_use(source):
        raise EvaldecoError(
            f"{dataset.place}: the dataset's function returned an iterator that was read before. "
            "Make the iterator inside the function, or pass it to dataset(...) itself."
        )
    return dataset._replace(source=source)


def _open(dataset: Dataset, wanted: Wanted, wait: Wait, resources: ExitStack) -> RawRows:
    source, options = dataset.source, dataset.options
    library = _library_of(source)
    if library != "hypothesis" and ("n" in options or "seed" in options):
        raise EvaldecoError(
            f"{dataset.place}: n= and seed= are for a Hypothesis strategy. "
            "To take some of these rows, write dataset(...).sample(n, seed=...)."
        )
    if isinstance(source, str | os.PathLike):
        return open_file(path_from(source, dataset.place), dataset.place, wanted, resources)

    def locate(number: int) -> str:
        return f"{dataset.place}: row {number}"

    if isinstance(source, Mapping):
        raise EvaldecoError(
            f"{dataset.place}: the dataset is a mapping, with the keys {listed(source)}. "
            "If it is one row, put it in a list. If it holds several splits, pick one."
        )
    if (rows := _frame_rows(source, library)) is not None:
        return RawRows(enumerate(rows, 1), locate, "frame")
    if library == "hypothesis":
        _refuse_old_hypothesis(dataset)
        from evaldeco.datasets.strategies import draw_rows

        rows = draw_rows(source, options.get("n", 100), options.get("seed", 0), dataset.place)
    elif isinstance(source, Iterable) or hasattr(source, "__getitem__"):
        rows = iter(source)
    elif isinstance(source, AsyncIterable):
        from evaldeco.datasets.async_rows import iterate

        rows = iterate(source, wait)
    else:
        raise EvaldecoError(
            f"{dataset.place}: the dataset gave {brief(source)}, not rows. "
            "A dataset's function must return rows or a path, or yield rows."
        )
    if isinstance(rows, Generator):
        resources.callback(rows.close)
    return RawRows(enumerate(rows, 1), locate, "code")


def _library_of(source: object) -> str | None:
    """Recognise these libraries' objects, and subclasses of them, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(source).__mro__)
    known = ("pandas", "polars", "datasets", "hypothesis")
    return next((package for package in packages if package in known), None)


def _frame_rows(frame: Any, library: str | None) -> Any:
    """Return a data frame's rows with None for each missing value, or None if it is no frame."""
    if library == "pandas" and frame.ndim == 2:
        return _pandas_rows(frame)
    if library == "polars" and hasattr(type(frame), "columns"):
        return frame.lazy().collect().iter_rows(named=True)
    return iter(frame) if library == "datasets" and hasattr(frame, "features") else None


def _pandas_rows(frame: Any, batch: int = 10_000) -> Iterator[Any]:
    named_levels = [name for name in frame.index.names if name and name not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    for start in range(0, len(frame), batch):
        part = frame.iloc[start : start + batch]
        yield from part.astype(object).where(part.notna(), None).to_dict("records")


def _refuse_old_hypothesis(dataset: Dataset) -> None:
    import hypothesis

    if hypothesis.__version_info__ < _OLDEST_HYPOTHESIS:
        needed = ".".join(map(str, _OLDEST_HYPOTHESIS))
        raise EvaldecoError(
            f"{dataset.place}: drawing rows needs Hypothesis {needed} or newer, and this is "
            f"{hypothesis.__version__}. Upgrade it: pip install 'hypothesis>={needed}'."
        )
