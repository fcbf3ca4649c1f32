"""Keep today's code out of a revision's process, where it would make any change pass.

Imports that lead into the working tree, as an editable install's do, are sent to the checkout.
What cannot be sent there is refused: an installed copy of the app, or a read by absolute path.
"""

import filecmp
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import metadata, util
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec
from msgspec import Struct

from evaldeco.provenance import audit
from evaldeco.user_code import is_installed_file, is_users_file


class Trees(Struct, frozen=True):
    today: str
    checkout: str
    shared: list[str]
    """These paths of today's tree serve every revision: ignored ones, and those that rows name."""


class Isolation:
    def __init__(self, trees: Trees, refuse: Callable[[str], None]) -> None:
        self._today, self._checkout = Path(trees.today), Path(trees.checkout)
        self._shared = {self._today / ".git", *map(Path, trees.shared)}
        self._refuse = refuse
        self._opened: set[str] = set()
        self._finding: set[str] = set()

    def install(self) -> None:
        moved = [str(twin) for each in sys.path if (twin := self._twin(each))]
        sys.path[:] = [str(self._twin(each) or each) for each in sys.path]
        # A process that the app starts has none of these hooks, but looks here first.
        given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        first = [*(str(self._twin(each) or each) for each in given), *moved]
        os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(first + self._editable_roots()))
        for name, module in list(sys.modules.items()):  # A sitecustomize may have imported some.
            if self._twin(vars(module).get("__file__") or os.devnull):
                del sys.modules[name]
        sys.meta_path.insert(0, self)
        audit.listen({"open": self._check_read})

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        spec = self._found_by_others(name, path, target)
        if spec is None:
            return None
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            if any(map(self._twin, folders)):
                spec.submodule_search_locations = [str(self._twin(f) or f) for f in folders]
            return spec
        origin = spec.origin
        if twin := self._twin(origin):
            place = twin.parent if spec.submodule_search_locations else twin.with_suffix("")
            if place.name == name.rpartition(".")[2]:  # It may have been a module, or a package.
                spec = PathFinder.find_spec(name, [str(place.parent)])
            else:
                spec = util.spec_from_file_location(name, twin) if twin.exists() else None
            if spec is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        elif is_installed_file(origin) or is_users_file(origin):
            self._check_copy(name, Path(origin), bool(spec.submodule_search_locations))
        return spec

    def _found_by_others(
        self, name: str, path: Sequence[str] | None, target: Any
    ) -> ModuleSpec | None:
        if name in self._finding:  # Another import hook is asking all finders in its turn.
            return None
        self._finding.add(name)
        try:
            later = sys.meta_path[sys.meta_path.index(self) + 1 :]
            finders = (each for each in later if hasattr(each, "find_spec"))
            return next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._finding.discard(name)

    def _twin(self, path: str) -> Path | None:
        """Return the checkout's counterpart of a path, if that is part of today's app."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._today) or real.is_relative_to(self._checkout):
            return None
        if not is_users_file(f"{real}{os.sep}") or not self._shared.isdisjoint(
            [real, *real.parents]
        ):
            return None
        return self._checkout / real.relative_to(self._today)

    def _editable_roots(self) -> list[str]:
        """Return the checkout's import roots for the projects installed from this tree."""
        records = filter(None, (d.read_text("direct_url.json") for d in metadata.distributions()))
        urls = [urlsplit(msgspec.json.decode(each)["url"]) for each in records]
        projects = [self._twin(url2pathname(url.path)) for url in urls if url.scheme == "file"]
        roots = [root for each in projects if each for root in (each / "src", each)]
        return [str(root) for root in roots if root.is_dir()]

    @cached_property
    def _import_roots(self) -> dict[str, list[Path]]:
        """Return, by a top-level module's name, the folders of the checkout that offer it."""
        found = defaultdict(list)
        for parent, folders, files in os.walk(self._checkout):
            if "__init__.py" in files:
                folders.clear()
            is_root = "pyproject.toml" in files or "setup.py" in files or parent.endswith("src")
            for name in [*folders, *(each for each in files if is_root)]:
                found[name].append(Path(parent))
        return found

    def _check_copy(self, name: str, origin: Path, is_package: bool) -> None:
        """Refuse a module from elsewhere if this repository has it too, and has changed it."""
        if origin.is_relative_to(self._checkout):
            return
        copy = origin.parent if is_package else origin
        parts = copy.parts[-len(name.split(".")) :]
        home = Path(*copy.parts[: -len(parts)])
        for root in self._import_roots.get(parts[0], ()):
            own = root.joinpath(*parts)
            for file in own.rglob("*") if is_package else [own]:
                is_copied = file.is_file() and (home / file.relative_to(root)).is_file()
                if is_copied and "__pycache__" not in file.parts and self._differs(file):
                    self._refuse(
                        f"imports {name} from {copy}, which is a copy of "
                        f"{own.relative_to(self._checkout).as_posix()}. Both sides would run that "
                        "copy. Install the package from this repository with `pip install -e`."
                    )
                    return

    def _check_read(self, file: Any, mode: str | None, flags: int) -> None:
        if isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR):
            return
        path = os.fsdecode(file)
        if path not in self._opened:
            self._opened.add(path)
            path = util.source_from_cache(path) if "__pycache__" in path else path
            if (twin := self._twin(path)) and os.path.isfile(path) and self._differs(twin):
                self._refuse(
                    f"reads {path}, which is today's version of the file. Have the app find its "
                    "files from `__file__` or from the working folder."
                )

    def _differs(self, file: Path) -> bool:
        """Say whether a file of the checkout is not the same today."""
        today = self._today / file.relative_to(self._checkout)
        self._opened.add(str(today))
        return not (file.is_file() and today.is_file() and filecmp.cmp(file, today, shallow=False))
