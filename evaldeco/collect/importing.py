"""Import a user's file once, under its real name."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module, util
from pathlib import Path
from types import ModuleType

from evaldeco.collect.bytecode import keep_imports_fresh
from evaldeco.collect.child_imports import share_with_children, spec_of
from evaldeco.collect.discovery import EVAL_SUFFIX
from evaldeco.errors import EvaldecoError, short_path

_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")


class Importer:
    """Import files so that each sees its own folder, and the root and `src` of its project."""

    def __init__(self, root: Path) -> None:
        self._root, self._roots = root, _import_roots(root)
        self._first: list[Path] = []
        self._last: list[Path] = []
        """The entered file's folders go before (`_first`) or after all others on `sys.path`."""
        self._set_aside: dict[Path, dict[str, ModuleType]] = {}
        keep_imports_fresh()
        sys.path[:0] = map(str, self._roots)

    def load(self, file: Path) -> None:
        self.enter(file)
        if any(_file_of(module) == str(file) for module in list(sys.modules.values())):
            return
        base = self._base_of(file)
        *packages, stem = file.relative_to(base).with_suffix("").parts
        if stem == "__init__":
            name = ".".join(packages)
        else:
            name = ".".join([*packages, stem.replace(".", "_")])
        if packages:
            package = import_module(".".join(packages))
            if str(file.parent) not in getattr(package, "__path__", ()):
                raise EvaldecoError(
                    f"{short_path(file)}: its package {package.__name__!r} has the name of "
                    f"another, at {_file_of(package)}. Rename one of them."
                )
            if _file_of(sys.modules.get(name)) == str(file):
                return
        while name in sys.modules:
            name += "_"
        self._execute(name, file)

    def enter(self, file: Path) -> None:
        """Let `import helper` find the one beside this file, and not another folder's."""
        own, inner = _folder_above_packages(file), self._inner_roots(file)
        first, last = list(dict.fromkeys([own, *inner])), []
        # The application's app/openai.py must not hide the library that it imports.
        is_applications = not file.name.endswith(EVAL_SUFFIX) and own == file.parent
        if is_applications and own not in [*inner, *self._roots]:
            first, last = inner, [own]
        if (first, last) == (self._first, self._last):
            return
        self._leave()
        self._first, self._last = first, last
        sys.path[:] = [*map(str, first), *sys.path, *map(str, last)]
        for root in self._roots:
            sys.modules.update(self._set_aside.pop(root, {}))
            if rivals := [folder for folder in first if folder not in self._roots]:
                self._set_modules_aside(root, rivals)
        for folder in [*last, *reversed(first)]:
            sys.modules.update(self._set_aside.pop(folder, {}))

    def _leave(self) -> None:
        for folder in [*self._first, *self._last]:
            with suppress(ValueError):
                sys.path.remove(str(folder))
            if folder not in self._roots:
                self._set_modules_aside(folder)

    def _set_modules_aside(self, home: Path, rivals: Sequence[Path] = ()) -> None:
        """Take `home`'s modules out of `sys.modules`: all, or those whose names `rivals` share."""
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            start = f"{home}{os.sep}{top}"
            is_from_home = (_file_of(module) or "").startswith((f"{start}.py", start + os.sep))
            if is_from_home and (not rivals or any(_offers(each, top) for each in rivals)):
                self._set_aside.setdefault(home, {})[name] = sys.modules.pop(name)

    def _inner_roots(self, file: Path) -> list[Path]:
        """Return the import roots of the file's own project, if the repository holds several."""
        for folder in _between(self._root, file):
            if any((folder / name).is_file() for name in _PROJECT_FILES):
                return _import_roots(folder)
        return []

    def _base_of(self, file: Path) -> Path:
        """Return the folder from which the file's dotted name starts.

        Folders without `__init__.py` are packages too, when the project's root can name them.
        """
        folder = _folder_above_packages(file)
        for root in [*self._inner_roots(file), *self._roots]:
            if folder == root:
                break
            in_a_package = any(map(_is_package, _between(root, folder)))
            may_be_package = folder == file.parent or root.name == "src" or in_a_package
            if may_be_package and folder.is_relative_to(root):
                parts = folder.relative_to(root).parts
                spec = util.find_spec(parts[0]) if all(map(str.isidentifier, parts)) else None
                if spec and str(root / parts[0]) in (spec.submodule_search_locations or ()):
                    return root
        return folder

    def _execute(self, name: str, file: Path) -> None:
        spec = spec_of(name, str(file))
        assert spec.loader is not None
        share_with_children(name, str(file))
        module = sys.modules[name] = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        parent, _, child = name.rpartition(".")
        if parent:
            vars(sys.modules[parent]).setdefault(child, module)


def _import_roots(project: Path) -> list[Path]:
    return [folder for folder in (project / "src", project) if folder.is_dir()]


def _between(top: Path, path: Path) -> list[Path]:
    return [folder for folder in path.parents if top in folder.parents]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file() and folder.name.isidentifier()


def _folder_above_packages(file: Path) -> Path:
    return next(folder for folder in file.parents if not _is_package(folder))


def _offers(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or _is_package(folder / name)


def _file_of(module: ModuleType | None) -> str | None:
    # Not `getattr`, which would make a lazy module load itself.
    with suppress(AttributeError):
        file = object.__getattribute__(module, "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None
