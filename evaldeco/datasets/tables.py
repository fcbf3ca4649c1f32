"""Find the header of a CSV or xlsx table, and pair each row's cells with it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from evaldeco.datasets.columns import Wanted, fold
from evaldeco.datasets.raw_rows import Numbered, listed
from evaldeco.errors import EvaldecoError

HEADER_SEARCH_ROWS = 50

Cells = Sequence[str]


class Header(NamedTuple):
    position: int
    """The position is an index into the rows that were searched."""
    has_wanted: bool
    is_wide: bool
    """A header of one cell is not wide, and may be a title."""


def find_header(rows: Sequence[Cells], wanted: Wanted) -> Header | None:
    """Find the row with the wanted columns, else the first that spans the table, if any does.

    Where `columns=` stands in for the header, find the first row that holds anything.
    """
    if "columns" in wanted.options:
        return next((Header(n, True, True) for n, cells in enumerate(rows) if extent(cells)), None)
    headers = []
    widest_above = 0
    for position, cells in enumerate(rows):
        names = [cell.strip() for cell in cells if cell.strip()]
        count = wanted.count_in(names)
        # One matching cell below a row as full as its own is data that happens to match.
        if count > 1 or (count and len(names) > widest_above):
            headers.append(Header(position, True, len(names) > 1))
        widest_above = max(widest_above, len(names)) if names else 0
    if headers:
        return max(headers, key=lambda header: header.is_wide)

    extents = [extent(cells) for cells in rows]
    if not any(extents):
        return None
    [(usual, _)] = Counter(filter(None, extents)).most_common(1)
    position = next(position for position, each in enumerate(extents) if each >= usual)
    return Header(position, False, extents[position] > 1)


def extent(cells: Cells) -> int:
    """Count the cells up to the last that holds something."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def with_header(
    rows: Iterable[tuple[int, Cells]], wanted: Wanted, *, padded: bool = False
) -> Iterator[tuple[int, Cells]]:
    """Put `columns=` before the rows as their header, unless the first row says the same.

    In a `padded` table, every row has as many cells as the widest.
    """
    rows, names = iter(rows), wanted.options.get("columns")
    if names and (first := next(rows, None)):
        number, cells = first
        yield number, [*names, *([""] * (len(cells) - len(names)) if padded else ())]
        if list(map(fold, cells[: extent(cells)])) != list(map(fold, names)):
            yield first
    yield from rows


def table_raw_rows(
    rows: Iterable[tuple[int, Cells]], locate: Callable[[int], str], advice: str
) -> Numbered:
    """Name each row's cells by the first row. `advice` says how to mend one that does not fit."""
    rows = iter(rows)
    number, header = next(rows, (0, ()))
    width = extent(header)
    names = [cell.strip() or f"column {n}" for n, cell in enumerate(header[:width], 1)]
    unnamed = [name for name, cell in zip(names, header, strict=False) if not cell.strip()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise EvaldecoError(
            f"{locate(number)}: more than one column is called {listed(repeated)}. Rename one."
            f"\nColumns found: {listed(names)}."
        )
    for number, cells in rows:
        if not any(map(str.strip, cells)):
            continue
        if len(cells) != width:
            # Blank cells at the end are no cells, as far as the header has them too.
            count = max(extent(cells), width) if width < len(cells) <= len(header) else len(cells)
            if count != width:
                raise EvaldecoError(
                    f"{locate(number)}: this row has too {'many' if count > width else 'few'} "
                    f"cells: {count}, where the header has {width}. {advice}"
                    f"\nColumns found: {listed(names)}."
                )
        raw_row = dict(zip(names, cells, strict=False))
        for name in unnamed:
            if not raw_row[name]:
                del raw_row[name]
        yield number, raw_row
