"""Records: rows as their source has them, before the input and expected columns are known."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from evaldeco.errors import EvaldecoError, Place
from evaldeco.records.values import fields_of

Wait = Callable[[Awaitable[Any]], Any]
"""Runs an awaitable on the run's event loop, and returns its result."""

Numbered = Iterator[tuple[int, Any]]


class RowProblem(Exception):
    """What is wrong with a record. Whoever knows the record's place adds it."""


class Records(Struct, frozen=True):
    numbered: Numbered
    locate: Callable[[int], str]
    """From a record's number to its place, as a message starts."""
    origin: Literal["code", "frame", "document", "table"]
    """A document (JSON, YAML) has typed values. A table (CSV, xlsx) has only text."""

    def error(self, number: int, problem: object) -> EvaldecoError:
        return EvaldecoError(f"{self.locate(number)}: {problem}")


def as_dict(record: Any) -> dict[Any, Any]:
    """Any kind of row as a plain dict."""
    if is_pair(record):
        return {"input": record[0], "expected": record[1]}
    if isinstance(record, Mapping):
        return dict(record)
    if (fields := fields_of(record)) is not None:
        return fields
    if hasattr(record, "keys"):  # such as sqlite3.Row
        return dict(record)
    raise RowProblem(
        f"a row must be a mapping or an (input, expected) pair, not {brief(record)}. "
        "For an input alone, write {'input': ...}."
    )


def is_pair(record: object) -> bool:
    return type(record) in (tuple, list) and len(record) == 2  # type: ignore[arg-type]


def snapshot(record: Any) -> Any:
    """A record to keep for later: a generator may fill one dict again for each row."""
    return record.copy() if type(record) is dict else record


async def awaited(awaitable: Awaitable[Any]) -> Any:
    """Any awaitable as a coroutine, which is all that an event loop will run."""
    return await awaitable


def place_in(path: Path, line: int) -> str:
    """As a message starts."""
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
