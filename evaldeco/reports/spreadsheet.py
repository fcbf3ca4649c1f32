"""Write a run as CSV, whose cells never become formulas."""

import csv
import io
from collections.abc import Iterator

from evaldeco.records.source import RunData
from evaldeco.reports.wording import value_text
from evaldeco.shapes.rows import row_shape

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_lines(data: RunData) -> Iterator[bytes]:
    """Yield a line for each row, after a byte order mark that tells Excel it is UTF-8."""
    run = data.run
    scorers = list(dict.fromkeys(name for record in run.evals for name in record.totals.stats))
    caveat = ", ".join(filter(None, [run.status, run.partial and f"partial: {run.partial}"]))
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)

    def line(*cells: str | float | None) -> bytes:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in cells])
        return buffer.getvalue().encode()

    columns = ["input", "expected", "output", "metadata", "error", "duration_ms", "run"]
    yield "\ufeff".encode() + line(
        "eval", "id", "status", *(f"score:{s}" for s in scorers), *columns
    )
    for record in run.evals:
        for row in data.results(record.name):
            shape = row_shape(record.definition.scorers, row)
            yield line(
                record.name,
                row.id,
                shape.status,
                *(shape.scores[name].score if name in shape.scores else None for name in scorers),
                *map(value_text, (row.input, row.expected, shape.output, row.metadata)),
                shape.error,
                shape.duration_ms,
                f"{run.run_id} ({caveat})",
            )


def _inert(cell: str) -> str:
    """Put an apostrophe before what looks like a formula, so that it is shown as text."""
    is_formula = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if is_formula else cell
