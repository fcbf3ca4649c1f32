"""Say when a dataset carries another tool's checks, which a reader would expect to be run."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

FOREIGN_KEYS = frozenset({"assert", "defaultTest", "evaluators", "scorers"})
"""promptfoo has the first two and pydantic-evals the third. `scorers` counts if it is data."""


def mention_foreign_checks(record: Mapping[Any, Any], where: object) -> None:
    for key in sorted(FOREIGN_KEYS.intersection(record)):
        if isinstance(record[key], str | list | dict) and record[key]:
            _say_once(
                f"{where}: the checks under {key!r} are not run. To run a row's checks, make them "
                "scorers under its 'scorers' key, with dataset(...).map(...)."
            )


@cache
def _say_once(message: str) -> None:
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)
