"""Read CSV and TSV. The separator is the one under which the wanted columns appear."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.decoding import read_lines
from evaldeco.datasets.files import format_of
from evaldeco.datasets.raw_rows import RawRows, place_in
from evaldeco.datasets.tables import (
    HEADER_SEARCH_ROWS,
    Cells,
    find_header,
    table_raw_rows,
    with_header,
)
from evaldeco.errors import EvaldecoError

MAX_CELL_CHARACTERS = 64_000_000
ADVICE = "A cell that holds the separator or a line break needs double quotes around it."


class _Split(NamedTuple):
    """A split is one way to divide the top of a file into cells."""

    merit: tuple[bool, bool, int]
    separator: str
    header_line: int


def read_csv(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = read_lines(path, wanted.options.get("encoding"), resources)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    locate = partial(place_in, path)
    separators = "\t,;|" if format_of(path) == ".tsv" else ",;\t|"
    splits = [each for separator in separators if (each := _split(path, top, separator, wanted))]
    if not splits:
        if any(map(str.strip, lines)):
            raise EvaldecoError(f"{locate(1)}: the first {HEADER_SEARCH_ROWS} lines are blank.")
        return RawRows(iter(()), locate, "table")

    _, separator, start = max(splits, key=lambda split: split.merit)
    top = top[start - 1 :]
    names = next(csv.reader(top, delimiter=separator))
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name)
    rows = _rows(
        path, chain(top, lines), start, delimiter=separator, skipinitialspace=spaced, strict=True
    )
    return RawRows(table_raw_rows(with_header(rows, wanted), locate, ADVICE), locate, "table")


def _split(path: Path, top: list[str], separator: str, wanted: Wanted) -> _Split | None:
    numbered = list(_rows(path, top, 1, delimiter=separator, skipinitialspace=True))
    rows = [cells for _, cells in numbered]
    if (header := find_header(rows, wanted)) is None:
        return None
    width = len(wanted.options.get("columns", rows[header.position]))
    fitting = sum(len(cells) == width for cells in rows[header.position :]) if width > 1 else 0
    merit = (header.has_wanted, header.is_wide, fitting)
    return _Split(merit, separator, numbered[header.position][0])


def _rows(
    path: Path, lines: Iterable[str], start: int, **dialect: Any
) -> Iterator[tuple[int, Cells]]:
    """Yield each row with the line that it starts on."""
    reader, line = csv.reader(lines, **dialect), start
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is over {MAX_CELL_CHARACTERS:,} characters. Is a quote left open?"
        else:
            problem = (
                f"the quotes in this row do not pair up ({error}). A cell that starts with a "
                'quote must end with one, and a quote inside it is written twice: "say ""hi""".'
            )
        raise EvaldecoError(f"{place_in(path, line)}: {problem}") from None
