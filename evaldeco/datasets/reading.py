"""Stream the rows of a dataset."""

import math
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack
from functools import cache, lru_cache, partial
from inspect import Parameter
from pathlib import Path
from typing import Any

from evaldeco.datasets.assertions import is_assertion, refuse_assertion
from evaldeco.datasets.columns import Layout, Wanted
from evaldeco.datasets.files import open_file
from evaldeco.datasets.paths import folder_of
from evaldeco.datasets.raw_rows import RawRows, RowProblem, as_dict, is_pair, snapshot
from evaldeco.datasets.sources import open_raw_rows
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.dataset import Dataset
from evaldeco.dsl.row import MISSING, Row
from evaldeco.errors import Place

PAIR = Layout(input="input", arguments={}, expected="expected", id=None, metadata=None)


def read_rows(
    dataset: Dataset,
    parameters: Mapping[str, Parameter],
    wait: Wait,
    returns: Any = Parameter.empty,
) -> Generator[Row, None, None]:
    """Yield rows for a task with these annotations. Do not read them on the loop of `wait`."""
    with ExitStack() as resources:
        raw_rows, wanted = open_raw_rows(dataset, parameters, wait, resources)
        yield from _rows(raw_rows, wanted, returns)


def list_raw_rows(dataset: Dataset) -> list[Any]:
    """List a dataset's rows as its source and transforms give them, outside any run."""
    from evaldeco.datasets.async_rows import private_loop

    with private_loop() as wait, ExitStack() as resources:
        raw_rows, _ = open_raw_rows(dataset, {}, wait, resources)
        return [snapshot(raw_row) for _, raw_row in raw_rows.numbered]


def _rows(raw_rows: RawRows, wanted: Wanted, returns: Any) -> Generator[Row, None, None]:
    """Turn raw rows into rows. Every row of every run passes here, so the loop makes few calls."""
    layout_of = lru_cache(maxsize=1024)(wanted.layout)
    folder = folder_of(raw_rows.file) if raw_rows.file else None
    convert_input, convert_expected = _converters(raw_rows, wanted, returns, folder)
    is_table, has_nulls = raw_rows.origin == "table", raw_rows.origin in ("frame", "parquet")
    check_assertions = not wanted.options.get("literal_expected")
    has_float_ids = cache(partial(_has_float_ids, raw_rows, wanted))
    plain_pairs = raw_rows.origin == "code"
    new_row = tuple.__new__  # Row(...) would be a call into Python code.
    shape = None

    for number, raw_row in raw_rows.numbered:
        try:
            if type(raw_row) is tuple and plain_pairs and len(raw_row) == 2:
                if check_assertions and is_assertion(raw_row[1]):
                    refuse_assertion(raw_row[1], "expected")
                yield new_row(Row, (raw_row[0], raw_row[1], None, {}, None))
                continue
            rest = raw_row.copy() if type(raw_row) is dict else as_dict(raw_row)
            if (columns := tuple(rest)) != shape:
                layout = PAIR if is_pair(raw_row) else layout_of(columns)
                input_column, arguments, expected_column, id_column, metadata_column = layout
                shape = columns

            id = None if id_column is None else _identifier(rest[id_column])
            if is_table and type(id) is str and id.endswith(".0") and has_float_ids(id_column):
                id = id.removesuffix(".0")
            if arguments:
                input = {name: rest[column] for name, column in arguments.items()}
                for column in arguments.values():
                    rest.pop(column, None)
            else:
                input = rest.pop(input_column)
            expected = MISSING if expected_column is None else rest.pop(expected_column, MISSING)
            if id_column is not None:
                rest.pop(id_column, None)
            if metadata_column is not None and isinstance(rest[metadata_column], Mapping):
                rest = {**rest.pop(metadata_column), **rest}

            if is_table and type(expected) is str and (not expected or expected.isspace()):
                _refuse_if_blank(input)
                expected = MISSING
            elif expected is MISSING or (has_nulls and expected is None):
                expected = MISSING
            elif check_assertions and is_assertion(expected):
                refuse_assertion(expected, expected_column)
            elif convert_expected:
                expected = convert_expected(expected)
            if convert_input:
                input = convert_input(input)
        except RowProblem as problem:
            raise raw_rows.error(number, problem) from None
        yield new_row(Row, (input, expected, id, rest, folder))


def _converters(
    raw_rows: RawRows, wanted: Wanted, returns: Any, folder: Path | None
) -> tuple[Callable[[Any], Any] | None, Callable[[Any], Any] | None]:
    """Build converters for what came from a file. Values made by code stay as they were meant."""
    if folder is None:
        return None, None
    from evaldeco.datasets.conversion import expected_converter, input_converter

    convert_expected = expected_converter(returns, folder) if raw_rows.origin == "table" else None
    return input_converter(wanted, folder), convert_expected


def _identifier(value: Any) -> Any:
    """Return an id without the marks of how it was saved: 7, 7.0 and " 7" are one id."""
    if type(value) is str:
        return value.strip() or None
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return int(value) if value.is_integer() else value
    return value


def _has_float_ids(raw_rows: RawRows, wanted: Wanted, column: str) -> bool:
    """Tell whether each id in a table is like 7.0, as pandas saves whole numbers beside a gap.

    This reads the file again, because beside 7 or 7.1, the text "7.0" is an id of its own.
    """
    if not (file := raw_rows.file):
        return False
    with ExitStack() as resources:
        again = open_file(file, Place(str(file), 1), wanted, resources)
        return all(
            column in row and re.fullmatch(r"(-?\d+\.0)?", row[column].strip())
            for _, row in again.numbered
        )


def _refuse_if_blank(input: Any) -> None:
    cells = input.values() if isinstance(input, dict) else [input]
    if all(isinstance(cell, str) and not cell.strip() for cell in cells):
        raise RowProblem(
            "this row has neither an input nor an expected answer. "
            "If it holds totals, units or a note, delete it or leave it out with .filter(...)."
        )
