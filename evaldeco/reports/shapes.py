"""Moved to `evaldeco.shapes`."""

from evaldeco.shapes.rows import row_shape

__all__ = ["row_shape"]
