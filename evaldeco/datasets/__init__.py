"""Sources and file formats to rows."""

from evaldeco.datasets.reading import read_rows

__all__ = ["read_rows"]
