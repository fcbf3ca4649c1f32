"""Work out which columns hold a row's input, expected answer and id."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from inspect import Parameter
from typing import Any, NamedTuple

from msgspec import Struct

from evaldeco.datasets.raw_rows import RowProblem, listed
from evaldeco.dsl.dataset import DatasetOptions
from evaldeco.errors import suggest

USUAL_INPUT = ("input", "inputs")
USUAL_EXPECTED = ("expected", "expected_output", "ideal", "target")


@lru_cache(maxsize=4096)
def fold(name: object) -> str:
    """Return the form in which names are compared: " Best Answer" is best_answer."""
    return "_".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find(name: str, columns: Sequence[Any]) -> Any:
    """Return the column with this name, or None. An exact match wins."""
    if name in columns:
        return name
    matches = [column for column in columns if fold(column) == fold(name)]
    if len(matches) > 1:
        raise RowProblem(f"{name!r} could be any of the columns {listed(matches)}. Rename one.")
    return matches[0] if matches else None


class Layout(NamedTuple):
    """A layout gives the role of each column in one shape of row, as the row spells them."""

    input: Any
    """This column alone is the input. It is None if `arguments` make up the input."""
    arguments: dict[str, Any]
    expected: Any
    id: Any
    metadata: Any


class Wanted(Struct, frozen=True):
    """A dataset's options and a task's parameters together say which columns a row must have."""

    options: DatasetOptions
    parameters: Mapping[str, Parameter]

    @property
    def required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.default is each.empty]

    def layout(self, columns: Sequence[Any]) -> Layout:
        given = self.options.get("input", ())
        inputs = {name: _named("input", name, columns) for name in _as_list(given)}
        expected = _named("expected", self.options.get("expected"), columns)
        id = _named("id", self.options.get("id"), columns)

        free = [column for column in columns if column not in (*inputs.values(), expected)]
        if expected is None:
            expected = _usual(USUAL_EXPECTED, free)
        if id is None:
            id = find("id", free)
        free = [column for column in free if column != expected]  # The task never sees it.

        if isinstance(given, str):
            single, arguments = inputs[given], {}
        elif given:
            names = list(self.parameters)
            single, arguments = None, {find(n, names) or n: each for n, each in inputs.items()}
        else:
            single, arguments = self._unnamed_input(free, columns)
        spare = [column for column in free if column not in (single, id, *arguments.values())]
        return Layout(single, arguments, expected, id, find("metadata", spare))

    def _unnamed_input(self, free: list[Any], columns: Sequence[Any]) -> tuple[Any, dict[str, Any]]:
        usual = _usual(USUAL_INPUT, free)
        found = {name: find(name, free) for name in self.parameters}
        arguments = {name: column for name, column in found.items() if column is not None}
        lacking = [name for name in self.required if name not in arguments]
        # In task(input, context), the usual name is only one of the arguments.
        one_of_several = usual in arguments.values() and len(self.required) > 1 and not lacking
        if usual is not None and not one_of_several:
            return usual, {}
        if lacking or not arguments:
            raise RowProblem(_no_input(lacking, columns, free))
        first = next(iter(self.parameters.values()))
        if list(arguments) == [first.name] and first.kind is not first.KEYWORD_ONLY:
            return arguments[first.name], {}
        return None, arguments

    def count_in(self, columns: Sequence[Any]) -> int:
        """Count the wanted columns among these, which is 0 unless they could be a header."""
        try:
            layout = self.layout(columns)
        except RowProblem:
            return 0
        return len({layout.input, layout.expected, layout.id, *layout.arguments.values()} - {None})


def _as_list(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _usual(names: Sequence[str], columns: Sequence[Any]) -> Any:
    return next((column for name in names if (column := find(name, columns)) is not None), None)


def _named(option: str, name: str | None, columns: Sequence[Any]) -> Any:
    if name is None:
        return None
    if (column := find(name, columns)) is None:
        raise RowProblem(
            f"{option}= names the column {name!r}, which is not here."
            f"{suggest(name, map(str, columns))}\nColumns found: {listed(columns)}."
        )
    return column


def _no_input(lacking: list[str], columns: Sequence[Any], free: list[Any]) -> str:
    taken = [name for name in lacking if find(name, columns) is not None and not find(name, free)]
    return (
        "no column is called 'input' or 'inputs'"
        + (f", and none fills the task's {listed(lacking)}." if lacking else ".")
        + (f" {listed(taken)} is the expected answer, which the task never sees." if taken else "")
        + " Name the input with dataset(..., input=...), or the columns of a table that has no "
        + f"header with columns=[...].\nColumns found: {listed(columns)}."
    )
