"""One row of a dataset, whatever it was read from."""

from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path


class Missing(Enum):
    MISSING = "missing"


MISSING = Missing.MISSING
"""The `expected` of a row that has none. `None` is an answer like any other."""


class Row(NamedTuple):
    input: Any
    expected: Any
    id: Any
    metadata: Mapping[str, Any]
    folder: "Path | None" = None
    """This was put before the relative paths in a data file, and is no part of their identity."""
