"""Find the user's modules, without importing any."""

import os
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from evaldeco.user_code import is_users_file


def is_users_module(module: Any) -> bool:
    file = issubclass(type(module), ModuleType) and vars(module).get("__file__")
    return bool(file) and is_users_file(file)


def is_users_class(kind: type) -> bool:
    """Say whether the user wrote the class, in a file or in a notebook."""
    return kind.__module__ == "__main__" or is_users_module(sys.modules.get(kind.__module__))


def unloaded_namespace(module: str) -> dict[str, Any] | None:
    """Return the `__file__` and `__package__` that a module of the user's has once imported."""
    top, *rest = module.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        files = [] if rest else [(spec.origin or "", "")]
    else:
        stems = [os.path.join(folder, *rest) for folder in spec.submodule_search_locations]
        files = [(os.path.join(stem, "__init__.py"), module) for stem in stems]
        files += [(f"{stem}.py", module.rpartition(".")[0]) for stem in stems if rest]
    for file, package in files:
        if file.endswith(".py") and is_users_file(file) and os.path.isfile(file):
            return {"__file__": file, "__package__": package}
    return None
