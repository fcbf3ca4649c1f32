"""Sources and file formats to rows."""

from evaldeco.datasets.files import file_of
from evaldeco.datasets.reading import list_records, read_rows

__all__ = ["file_of", "list_records", "read_rows"]
