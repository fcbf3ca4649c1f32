"""One row of a dataset, whatever it was read from."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple


class Missing(Enum):
    MISSING = "missing"


MISSING = Missing.MISSING
"""The `expected` of a row that has none. `None` is an answer like any other."""


class Row(NamedTuple):
    input: Any
    expected: Any
    id: Any
    metadata: Mapping[str, Any]
