"""Carry out a dataset's `filter`, `map` and `sample`."""

import heapq
import inspect
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from evaldeco.datasets.columns import find
from evaldeco.datasets.records import (
    Numbered,
    Records,
    RowProblem,
    as_dict,
    is_pair,
    listed,
    snapshot,
)
from evaldeco.dsl.dataset import Filter, Map, Sample, Step
from evaldeco.records.identity import canonical


class AnyCaseRow(dict[Any, Any]):
    """The copy of a row that `filter` and `map` get. Its names match as column names do."""

    def __missing__(self, name: Any) -> Any:
        if (column := find(name, list(self))) is None:
            raise KeyError(f"no column {name!r}. Columns found: {listed(self)}.")
        return self[column]

    def __contains__(self, name: Any) -> bool:
        return find(name, list(self)) is not None

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: Any, *default: Any) -> Any:
        return super().pop(find(name, list(self)) if name in self else name, *default)


def apply_steps(steps: tuple[Step, ...], records: Records) -> Records:
    for step in steps:
        numbered = _sample(step, records) if isinstance(step, Sample) else _each(step, records)
        records = replace(records, numbered=numbered)
    return records


def _each(step: Filter | Map, records: Records) -> Numbered:
    (function,) = step
    for number, record in records.numbered:
        try:
            result = function(_for_user(record))
        except RowProblem as problem:
            raise records.error(number, problem) from None
        except Exception as error:
            error.add_note(f"The row came from {records.locate(number)}")
            raise
        if inspect.iscoroutine(result):
            result.close()
            raise records.error(number, "filter and map take a plain function, not an async one.")
        if isinstance(step, Map):
            yield number, _from_user(result)
        elif result:
            yield number, record


def _for_user(record: Any) -> Any:
    if type(record) is dict:
        return AnyCaseRow(record)
    return AnyCaseRow(as_dict(record)) if is_pair(record) else record


def _from_user(row: Any) -> Any:
    if type(row) is tuple:
        return tuple(map(_plain, row))
    return {name: _plain(value) for name, value in row.items()} if isinstance(row, dict) else row


def _plain(value: Any) -> Any:
    return dict(value) if type(value) is AnyCaseRow else value


def _sample(step: Sample, records: Records) -> Numbered:
    chosen = heapq.nsmallest(step.n, _with_lots(step.seed, records.numbered))
    for _, number, record in sorted(chosen, key=lambda each: each[1]):
        yield number, record


def _with_lots(seed: int, numbered: Numbered) -> Iterator[tuple[bytes, int, Any]]:
    """A row's lot comes from its content, so it does not move when other rows come and go."""
    # Repeats need lots of their own. Counting them by a short prefix keeps memory flat.
    repeats: Counter[bytes] = Counter()
    for number, record in numbered:
        content = blake2b(_content(record), digest_size=16).digest()
        repeats[content[:2]] += 1
        lot = blake2b(b"%d %d %b" % (seed, repeats[content[:2]], content), digest_size=8)
        yield lot.digest(), number, snapshot(record)


def _content(record: Any) -> bytes:
    """The same however the table was saved: no names, column order or line ends."""
    values = record.values() if isinstance(record, dict) else [record]
    cells = (
        value.replace("\r\n", "\n").strip().encode(errors="backslashreplace")
        if type(value) is str
        else canonical(value)
        for value in values
    )
    return b"\0".join(sorted(filter(None, cells)))
