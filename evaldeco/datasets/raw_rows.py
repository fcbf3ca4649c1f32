"""Raw rows are rows as their source has them, before the input and expected columns are known."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from evaldeco.errors import EvaldecoError, Place
from evaldeco.records.values import fields_of

Numbered = Iterator[tuple[int, Any]]


class RowProblem(Exception):
    """The message says what is wrong with a row. Whoever knows the row's place adds it."""


class RawRows(Struct, frozen=True):
    numbered: Numbered
    locate: Callable[[int], str]
    """Calling it with a row's number gives the row's place, for the start of a message."""
    origin: Literal["code", "frame", "parquet", "document", "table"]
    """A document (JSON, YAML) has typed values. A table (CSV, xlsx) has only text."""
    file: Path | None = None

    def error(self, number: int, problem: object) -> EvaldecoError:
        return EvaldecoError(f"{self.locate(number)}: {problem}")


def as_dict(raw_row: Any) -> dict[Any, Any]:
    """Return any kind of row as a plain dict."""
    if is_pair(raw_row):
        return {"input": raw_row[0], "expected": raw_row[1]}
    if isinstance(raw_row, Mapping):
        return dict(raw_row)
    if (fields := fields_of(raw_row)) is not None:
        return fields
    if hasattr(raw_row, "keys"):  # such as sqlite3.Row
        return dict(raw_row)
    raise RowProblem(
        f"a row must be a mapping or an (input, expected) pair, not {brief(raw_row)}. "
        "For an input alone, write {'input': ...}."
    )


def is_pair(raw_row: object) -> bool:
    return type(raw_row) in (tuple, list) and len(raw_row) == 2  # type: ignore[arg-type]


def snapshot(raw_row: Any) -> Any:
    """Copy a row that is kept for later, since a generator may fill one dict again for each row."""
    return raw_row.copy() if type(raw_row) is dict else raw_row


def place_in(path: Path, line: int) -> str:
    """Return a file and a line, for the start of a message."""
    return str(Place(str(path), line))


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Iterable[object], most: int = 30) -> str:
    shown = [brief(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"


def missing_extra(where: str, extra: str) -> EvaldecoError:
    return EvaldecoError(
        f"{where}: reading this file needs the {extra} extra: pip install 'evaldeco[{extra}]'"
    )
