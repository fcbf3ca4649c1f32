"""Stream the rows of a dataset."""

import inspect
import json
import os
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evaldeco.dsl.dataset import Dataset
from evaldeco.dsl.row import MISSING, Row


def read_rows(
    dataset: Dataset,
    parameters: Mapping[str, inspect.Parameter],
    wait: Callable[[Awaitable[Any]], Any],
) -> Iterator[Row]:
    """`parameters` are the task's, and `wait` runs an awaitable on the run's event loop."""
    source = dataset.source() if callable(dataset.source) else dataset.source
    if inspect.isawaitable(source):
        source = wait(source)
    if isinstance(source, AsyncIterable):
        rows = aiter(source)
        source = iter(lambda: wait(anext(rows, MISSING)), MISSING)
    if isinstance(source, str | os.PathLike):
        source = map(json.loads, (Path(dataset.place.file).parent / source).open(encoding="utf-8"))
    for record in source:
        if isinstance(record, tuple):
            yield Row(record[0], record[1], None, {})
            continue
        rest = dict(record)
        names = dataset.input or "input"
        input = rest.pop(names) if isinstance(names, str) else {n: rest.pop(n) for n in names}
        expected = rest.pop(dataset.expected or "expected", MISSING)
        yield Row(input, expected, rest.pop(dataset.id or "id", None), rest)
