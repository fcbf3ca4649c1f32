"""Moved to `evaldeco.shapes`."""

from typing import Any

from evaldeco.records.runs import Run
from evaldeco.shapes import runs
from evaldeco.shapes.rows import row_shape

__all__ = ["Shape", "row_shape", "run_shape"]

Shape = dict[str, Any]


def run_shape(run: Run) -> Shape:
    return {**runs.run_shape(run)}
