"""Moved to `evaldeco.analysis.sides`."""

from evaldeco.analysis.sides import Side, both_sides

__all__ = ["Side", "both_sides"]
