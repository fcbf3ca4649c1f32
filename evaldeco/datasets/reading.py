"""Stream the rows of a dataset."""

import math
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from inspect import Parameter
from typing import Any

from evaldeco.datasets.assertions import is_assertion, refuse_assertion
from evaldeco.datasets.columns import Layout, Wanted
from evaldeco.datasets.records import Records, RowProblem, Wait, as_dict, is_pair, snapshot
from evaldeco.datasets.sources import open_records
from evaldeco.dsl.dataset import Dataset
from evaldeco.dsl.row import MISSING, Row

PAIR = Layout(input="input", arguments={}, expected="expected", id=None, metadata=None)


def read_rows(
    dataset: Dataset,
    parameters: Mapping[str, Parameter],
    wait: Wait,
    returns: Any = Parameter.empty,
) -> Generator[Row, None, None]:
    """`parameters` and `returns` are the task's. Read and close it off the loop of `wait`."""
    with ExitStack() as resources:
        records, wanted = open_records(dataset, parameters, wait, resources)
        yield from _rows(records, wanted, returns)


def list_records(dataset: Dataset) -> list[Any]:
    """All of a dataset's rows as its source and steps give them, outside any run."""
    from evaldeco.datasets.async_rows import private_loop

    with private_loop() as wait, ExitStack() as resources:
        records, _ = open_records(dataset, {}, wait, resources)
        return [snapshot(record) for _, record in records.numbered]


def _rows(records: Records, wanted: Wanted, returns: Any) -> Generator[Row, None, None]:
    """Every row of every run passes through this loop, so it calls as little as it can."""
    layout_of = lru_cache(maxsize=1024)(wanted.layout)
    convert_input, convert_expected = _converters(records, wanted, returns)
    is_table, is_frame = records.origin == "table", records.origin == "frame"
    check_assertions = not wanted.options.get("literal_expected")
    plain_pairs = records.origin == "code"
    new_row = tuple.__new__  # Row(...) would be a call into Python code.
    shape = None

    for number, record in records.numbered:
        try:
            if type(record) is tuple and plain_pairs and len(record) == 2:
                if check_assertions and is_assertion(record[1]):
                    refuse_assertion(record[1], "expected")
                yield new_row(Row, (record[0], record[1], None, {}))
                continue
            rest = record.copy() if type(record) is dict else as_dict(record)
            if (columns := tuple(rest)) != shape:
                layout = PAIR if is_pair(record) else layout_of(columns)
                input_column, arguments, expected_column, id_column, metadata_column = layout
                shape = columns

            id = None if id_column is None else _identifier(rest[id_column])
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
            elif expected is MISSING or (is_frame and expected is None):
                expected = MISSING
            elif check_assertions and is_assertion(expected):
                refuse_assertion(expected, expected_column)
            elif convert_expected:
                expected = convert_expected(expected)
            if convert_input:
                input = convert_input(input)
        except RowProblem as problem:
            raise records.error(number, problem) from None
        yield new_row(Row, (input, expected, id, rest))


def _converters(
    records: Records, wanted: Wanted, returns: Any
) -> tuple[Callable[[Any], Any] | None, Callable[[Any], Any] | None]:
    """Only what came from a file is converted. Values made by code are as their author meant."""
    if records.origin in ("code", "frame"):
        return None, None
    from evaldeco.datasets.conversion import expected_converter, input_converter

    is_table = records.origin == "table"
    return input_converter(wanted), expected_converter(returns) if is_table else None


def _identifier(value: Any) -> Any:
    """An id without the marks of how it was saved: 7, 7.0 and " 7" are one id."""
    if type(value) is str:
        return value.strip() or None
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return int(value) if value.is_integer() else value
    return value


def _refuse_if_blank(input: Any) -> None:
    cells = input.values() if isinstance(input, dict) else [input]
    if all(isinstance(cell, str) and not cell.strip() for cell in cells):
        raise RowProblem(
            "this row has neither an input nor an expected answer. "
            "If it holds totals, units or a note, delete it or leave it out with .filter(...)."
        )
