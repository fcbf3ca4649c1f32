"""Moved to `evaldeco.shapes.diffs`."""

from evaldeco.shapes.diffs import diff_shape

__all__ = ["diff_shape"]
