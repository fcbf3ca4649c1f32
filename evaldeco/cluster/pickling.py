"""Send a row's checks to a worker, although lambdas and closures have no name to be found by.

Their code goes by value, and the globals that it uses go by name. So a check sees the worker's
own client or list, as the task does, and not a copy.
"""

import importlib
import io
import pickle
import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.provenance.modules import is_users_module
from evaldeco.records.copying import IMMUTABLE

GlobalName = tuple[str, str]


class CheckPickler:
    """Pickle the checks of one eval's rows."""

    @cached_property
    def _globals(self) -> dict[int, tuple[GlobalName, Any]]:
        """Return the user's globals by id. Each is kept, so that no other object gets its id."""
        return {
            id(value): ((module_name, name), value)
            for module_name, module in list(sys.modules.items())
            if is_users_module(module) and module is not sys.modules["__main__"]
            for name, value in list(vars(module).items())
            if type(value) not in IMMUTABLE and not name.startswith("__")
        }

    def dump(self, checks: Sequence[BoundScorer]) -> bytes:
        import cloudpickle  # type: ignore[import-untyped]

        known = self._globals

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> GlobalName | None:
                return known[id(value)][0] if id(value) in known else None

        Pickler(buffer := io.BytesIO()).dump([check.part for check in checks])
        return buffer.getvalue()


def load_checks(data: bytes, fixtures: Collection[str]) -> tuple[BoundScorer, ...]:
    parts = _Unpickler(io.BytesIO(data)).load() if data else []
    return tuple(BoundScorer(part, fixtures) for part in parts)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: GlobalName) -> Any:
        return getattr(importlib.import_module(name[0]), name[1])
