"""The user's files that an import statement would load, found without running any."""

import functools
import os
import sys
from importlib.util import find_spec, resolve_name

from evaldeco.user_code import is_users_file


def users_files_for(module: str, package: str | None) -> list[tuple[str, str]]:
    """Each with the package that its own relative imports start from."""
    return _find(module, package, tuple(sys.path))


@functools.lru_cache(maxsize=4096)
def _find(module: str, package: str | None, search_path: object) -> list[tuple[str, str]]:
    try:
        top, *rest = (name := resolve_name(module, package)).split(".")
        spec = find_spec(top)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        files = [] if rest else [(spec.origin or "", "")]
    else:
        stems = [os.path.join(folder, *rest) for folder in spec.submodule_search_locations]
        files = [(os.path.join(stem, "__init__.py"), name) for stem in stems]
        files += [(f"{stem}.py", name.rpartition(".")[0]) for stem in stems if rest]
    return [(file, inside) for file, inside in files if _is_users_source(file)]


def _is_users_source(file: str) -> bool:
    return file.endswith(".py") and is_users_file(file) and os.path.isfile(file)
