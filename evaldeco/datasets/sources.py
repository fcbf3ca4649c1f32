"""Open whatever a dataset was built from, and give its records."""

import inspect
import os
from collections.abc import AsyncIterable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.files import open_file, resolve
from evaldeco.datasets.records import Records, Wait, brief, listed
from evaldeco.datasets.replay import first_use, is_one_shot, replay
from evaldeco.dsl.dataset import Dataset
from evaldeco.errors import EvaldecoError

_OLDEST_HYPOTHESIS = (6, 134)


def open_records(
    dataset: Dataset, parameters: Mapping[str, inspect.Parameter], wait: Wait, resources: ExitStack
) -> tuple[Records, Wanted]:
    """Whatever must be closed after reading is left with `resources`."""
    dataset = _called(dataset, wait)
    wanted = Wanted(dataset.options, parameters)
    records = _open(dataset, wanted, wait, resources)
    if dataset.steps:
        from evaldeco.datasets.steps import apply_steps

        records = apply_steps(dataset.steps, records)
    return records, wanted


def _called(dataset: Dataset, wait: Wait) -> Dataset:
    """The dataset with its function's result as the source, or with a source it may use up."""
    source = dataset.source
    if is_one_shot(source):
        return dataset._replace(source=replay(source, wait))
    if not callable(source):
        return dataset
    source = source()
    if inspect.isawaitable(source):
        source = wait(source)
    if isinstance(source, Dataset):
        options, steps = source.options | dataset.options, source.steps + dataset.steps
        return _called(source._replace(options=options, steps=steps), wait)
    if is_one_shot(source) and not first_use(source):
        raise EvaldecoError(
            f"{dataset.place}: the dataset's function returned an iterator that was read before. "
            "Make the iterator inside the function, or pass it to dataset(...) itself."
        )
    return dataset._replace(source=source)


def _open(dataset: Dataset, wanted: Wanted, wait: Wait, resources: ExitStack) -> Records:
    source, options = dataset.source, dataset.options
    library = _library_of(source)
    if library != "hypothesis" and ("n" in options or "seed" in options):
        raise EvaldecoError(
            f"{dataset.place}: n= and seed= are for a Hypothesis strategy. "
            "To take some of these rows, write dataset(...).sample(n, seed=...)."
        )
    if isinstance(source, str | os.PathLike):
        return open_file(resolve(source, dataset.place), dataset.place, wanted, resources)

    def locate(number: int) -> str:
        return f"{dataset.place}: row {number}"

    if isinstance(source, Mapping):
        raise EvaldecoError(
            f"{dataset.place}: the dataset is a mapping, with the keys {listed(source)}. "
            "If it is one row, put it in a list. If it holds several splits, pick one."
        )
    if (rows := _frame_rows(source, library)) is not None:
        return Records(enumerate(rows, 1), locate, "frame")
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
    return Records(enumerate(rows, 1), locate, "code")


def _library_of(source: object) -> str | None:
    """Tells these libraries' objects, and subclasses of them, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(source).__mro__)
    known = ("pandas", "polars", "datasets", "hypothesis")
    return next((package for package in packages if package in known), None)


def _frame_rows(frame: Any, library: str | None) -> Any:
    """The rows of a data frame, with None for each missing value. None if it is no frame."""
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
