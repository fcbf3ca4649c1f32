"""Lay out a confusion matrix, with each cell's change from the baseline."""

from math import ceil
from typing import NamedTuple

from evaldeco.analysis.confusion import Confusion

SHADES = 4


class Cell(NamedTuple):
    predicted: str | None
    trials: int
    change: int
    shade: int
    """The shade follows the cell's share of its line, so a rare class shows like a common one."""


class Matrix(NamedTuple):
    columns: list[str | None]
    lines: dict[str, list[Cell]]
    is_compared: bool


def matrix_of(confusion: Confusion, earlier: Confusion | None) -> Matrix:
    """Lay out the matrix. Changes are shown only if each class has as many trials as before."""
    totals = confusion.totals()
    before = earlier if earlier and earlier.totals() == totals else confusion
    has_other = any(given is None for _, given in (*confusion.positions, *before.positions))
    columns = [*confusion.classes, *([None] if has_other else [])]

    def cell(wanted: str, given: str | None) -> Cell:
        now, then = (len(each.positions.get((wanted, given), ())) for each in (confusion, before))
        return Cell(given, now, now - then, ceil(SHADES * now / totals[wanted]))

    lines = {wanted: [cell(wanted, given) for given in columns] for wanted in confusion.classes}
    return Matrix(columns, lines, is_compared=before is not confusion)
