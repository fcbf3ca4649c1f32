"""Carry out a dataset's `filter`, `map` and `sample`."""

import heapq
import inspect
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from evaldeco.datasets.columns import find
from evaldeco.datasets.raw_rows import (
    Numbered,
    RawRows,
    RowProblem,
    as_dict,
    is_pair,
    listed,
    snapshot,
)
from evaldeco.dsl.dataset import Filter, Map, Sample, Transform
from evaldeco.records.identity import canonical


class AnyCaseRow(dict[Any, Any]):
    """`filter` and `map` get this copy of a row, whose names match as column names do."""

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


def apply_transforms(transforms: tuple[Transform, ...], raw_rows: RawRows) -> RawRows:
    for transform in transforms:
        numbered = (
            _sample(transform, raw_rows)
            if isinstance(transform, Sample)
            else _each(transform, raw_rows)
        )
        raw_rows = replace(raw_rows, numbered=numbered)
    return raw_rows


def _each(transform: Filter | Map, raw_rows: RawRows) -> Numbered:
    (function,) = transform
    for number, raw_row in raw_rows.numbered:
        try:
            result = function(_for_user(raw_row))
        except RowProblem as problem:
            raise raw_rows.error(number, problem) from None
        except Exception as error:
            error.add_note(f"The row came from {raw_rows.locate(number)}")
            raise
        if inspect.iscoroutine(result):
            result.close()
            raise raw_rows.error(number, "filter and map take a plain function, not an async one.")
        if isinstance(transform, Map):
            yield number, _from_user(result)
        elif result:
            yield number, raw_row


def _for_user(raw_row: Any) -> Any:
    if type(raw_row) is dict:
        return AnyCaseRow(raw_row)
    return AnyCaseRow(as_dict(raw_row)) if is_pair(raw_row) else raw_row


def _from_user(row: Any) -> Any:
    if type(row) is tuple:
        return tuple(map(_plain, row))
    return {name: _plain(value) for name, value in row.items()} if isinstance(row, dict) else row


def _plain(value: Any) -> Any:
    return dict(value) if type(value) is AnyCaseRow else value


def _sample(transform: Sample, raw_rows: RawRows) -> Numbered:
    chosen = heapq.nsmallest(transform.n, _with_lots(transform.seed, raw_rows.numbered))
    for _, number, raw_row in sorted(chosen, key=lambda each: each[1]):
        yield number, raw_row


def _with_lots(seed: int, numbered: Numbered) -> Iterator[tuple[bytes, int, Any]]:
    """Give each row a lot drawn from its content, which stays when other rows come and go."""
    # Repeats need lots of their own. Counting them by a short prefix keeps memory flat.
    repeats: Counter[bytes] = Counter()
    for number, raw_row in numbered:
        content = blake2b(_content(raw_row), digest_size=16).digest()
        repeats[content[:2]] += 1
        lot = blake2b(b"%d %d %b" % (seed, repeats[content[:2]], content), digest_size=8)
        yield lot.digest(), number, snapshot(raw_row)


def _content(raw_row: Any) -> bytes:
    """Return a row's content without names, column order or line ends, which saving changes."""
    values = raw_row.values() if isinstance(raw_row, dict) else [raw_row]
    cells = (
        value.replace("\r\n", "\n").strip().encode(errors="backslashreplace")
        if type(value) is str
        else canonical(value)
        for value in values
    )
    return b"\0".join(sorted(filter(None, cells)))
