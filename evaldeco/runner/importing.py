"""Import a user's file once, under its real name."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, util
from pathlib import Path
from types import ModuleType

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.runner.bytecode import FreshLoader, keep_imports_fresh


class Importer:
    """A file can import from the project's root, its `src`, and its own folder."""

    def __init__(self, root: Path) -> None:
        self._roots = [folder for folder in (root / "src", root) if folder.is_dir()]
        self._folder: Path | None = None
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
        folder = _folder_above_packages(file)
        if folder == self._folder:
            return
        if self._folder is not None:
            self._leave(self._folder, folder)
        self._folder = folder
        sys.path.insert(0, str(folder))
        sys.modules.update(self._set_aside.pop(folder, {}))

    def _leave(self, folder: Path, next_folder: Path) -> None:
        """Set aside the folder's modules. The roots' stay, unless the next folder has the name."""
        with suppress(ValueError):
            sys.path.remove(str(folder))
        if folder not in self._roots:
            self._set_modules_aside(folder, lambda name: True)
        for root in self._roots:
            sys.modules.update(self._set_aside.pop(root, {}))
            if root != next_folder:
                self._set_modules_aside(root, lambda name: _offers(next_folder, name))

    def _set_modules_aside(self, home: Path, is_hidden: Callable[[str], bool]) -> None:
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            start = f"{home}{os.sep}{top}"
            if (_file_of(module) or "").startswith((f"{start}.py", start + os.sep)) and is_hidden(
                top
            ):
                self._set_aside.setdefault(home, {})[name] = sys.modules.pop(name)

    def _base_of(self, file: Path) -> Path:
        """Folders without `__init__.py` are packages too, when the project's root can name them."""
        folder = _folder_above_packages(file)
        for root in self._roots:
            if folder == root:
                break
            if folder == file.parent and folder.is_relative_to(root):
                parts = folder.relative_to(root).parts
                spec = util.find_spec(parts[0]) if all(map(str.isidentifier, parts)) else None
                if spec and str(root / parts[0]) in (spec.submodule_search_locations or ()):
                    return root
        return folder

    def _execute(self, name: str, file: Path) -> None:
        loader = FreshLoader(name, str(file))
        spec = util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        parent, _, child = name.rpartition(".")
        if parent:
            vars(sys.modules[parent]).setdefault(child, module)


def _folder_above_packages(file: Path) -> Path:
    folder = file.parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return folder


def _offers(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()


def _file_of(module: ModuleType | None) -> str | None:
    # Not `getattr`, which would make a lazy module load itself.
    with suppress(AttributeError):
        file = object.__getattribute__(module, "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None
