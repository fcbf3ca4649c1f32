"""Define one row of a dataset, whatever it was read from."""

from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path


class Missing(Enum):
    MISSING = "missing"


MISSING = Missing.MISSING
"""A row without an expected value has this in its place. `None` is an answer like any other."""


class Row(NamedTuple):
    input: Any
    expected: Any
    id: Any
    metadata: Mapping[str, Any]
    folder: "Path | None" = None
    """Relative paths in a data file start at this folder, which is no part of their identity."""
