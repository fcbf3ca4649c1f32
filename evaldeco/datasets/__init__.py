"""Read sources and file formats into rows."""

from evaldeco.datasets.files import file_of
from evaldeco.datasets.reading import list_raw_rows, read_rows

__all__ = ["file_of", "list_raw_rows", "read_rows"]
