"""Read a workbook's sheet, with each cell as the text that a CSV of it would hold."""

import datetime
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from evaldeco.datasets.columns import Wanted, fold
from evaldeco.datasets.raw_rows import RawRows, listed, missing_extra
from evaldeco.datasets.tables import (
    HEADER_SEARCH_ROWS,
    Header,
    find_header,
    table_raw_rows,
    with_header,
)
from evaldeco.errors import EvaldecoError, short_path

ADVICE = "Give every column that holds something a name."


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    header: Header


def read_xlsx(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    where = short_path(path)
    sheets = []
    for each in _load(path, wanted.options.get("sheet")):
        rows = each.to_python(skip_empty_area=False, preserve_errors=True)
        if header := find_header([_texts(row) for row in rows[:HEADER_SEARCH_ROWS]], wanted):
            first_row = header.position if "columns" in wanted.options else header.position + 1
            _fill_merged(rows, each.merged_cell_ranges, first_row)
            sheets.append(_Sheet(each.name, rows, header))
    if not sheets:
        return RawRows(iter(()), lambda _: where, "table")
    sheet, *others = [each for each in sheets if each.header.has_wanted] or sheets
    if others:
        problem = "several sheets have" if sheet.header.has_wanted else "no sheet has"
        raise EvaldecoError(
            f"{where}: {problem} the wanted columns. Pick one with dataset(..., sheet=...)."
            + "".join(f"\nColumns found in {_columns(each)}." for each in (sheet, *others))
        )

    def locate(number: int) -> str:
        return f"{where}, sheet {sheet.name!r}, row {number}"

    start = sheet.header.position
    numbered = with_header(
        enumerate(map(_texts, sheet.rows[start:]), start + 1), wanted, padded=True
    )
    return RawRows(table_raw_rows(numbered, locate, ADVICE), locate, "table")


def _columns(sheet: _Sheet) -> str:
    return f"{sheet.name!r}: {listed(filter(None, _texts(sheet.rows[sheet.header.position])))}"


def _load(path: Path, only: str | None) -> list[Any]:
    """Load the named sheet, or else each visible one."""
    where = short_path(path)
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise missing_extra(where, "xlsx") from None
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if only is None:
                shown = SheetVisibleEnum.Visible
                names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
            elif not (names := [name for name in book.sheet_names if fold(name) == fold(only)]):
                raise EvaldecoError(
                    f"{where}: there is no sheet {only!r}.\n"
                    f"Sheets found: {listed(book.sheet_names)}."
                )
            return [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except CalamineError as error:
        raise EvaldecoError(
            f"{where}: this is not a workbook that can be read ({error}). "
            "It may be empty, cut short, locked with a password, or a CSV under another name."
        ) from None


def _fill_merged(rows: list[list[Any]], ranges: list[Any], first_row: int) -> None:
    """Copy a merged cell's value down its rows, since only the first one holds it."""
    for (top, column), (bottom, _) in ranges:
        if top >= first_row:
            for row in rows[top + 1 : bottom + 1]:
                if column < len(row):
                    row[column] = rows[top][column]


def _texts(row: list[Any]) -> list[str]:
    return [cell if type(cell) is str else _text(cell) for cell in row]


def _text(cell: Any) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            # A spreadsheet shows 15 digits: 0.1 + 0.2 is 0.3 there, and 42.0 is 42.
            return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
        case datetime.date() | datetime.time():
            return cell.isoformat()
    return str(getattr(cell, "value", cell))  # An error's value is its text, such as #N/A.
