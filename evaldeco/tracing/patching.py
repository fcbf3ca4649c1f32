"""Patch other libraries for as long as a run lasts, without importing any of them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Hook = Callable[[Any, "Patches"], None]


class Patches:
    """Run each hook on its module, now or when the app imports it, until `undo` is called."""

    def __init__(self, hooks: Mapping[str, Hook]) -> None:
        self._hooks = dict(hooks)
        self._made: list[tuple[type, str, Any, Any]] = []
        # A new list: another thread may be in the middle of reading the old one.
        sys.meta_path = [self, *sys.meta_path]
        for name in hooks:
            if sys.modules.get(name):
                self._run_hook(name, import_module(name))

    def wrap(self, owner: type, name: str, wrapper: Callable[[Any], Any]) -> None:
        """Replace an attribute of a class with `wrapper(attribute)`."""
        replacement = wrapper(getattr(owner, name))
        self._made.append((owner, name, vars(owner).get(name), replacement))
        setattr(owner, name, replacement)

    def undo(self) -> None:
        self._hooks.clear()
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        for owner, name, original, replacement in reversed(self._made):
            if vars(owner).get(name) is not replacement:
                continue  # another library wrapped ours, which does nothing outside a trial
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        finders = sys.meta_path
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            if spec := finder.find_spec(name, path, target):
                spec.loader = _Loader(spec.loader, self._run_hook)  # type: ignore[assignment]
                return spec
        return None

    def _run_hook(self, name: str, module: ModuleType) -> None:
        if hook := self._hooks.pop(name, None):
            hook(module, self)


class _Loader:
    def __init__(self, loader: Any, loaded: Callable[[str, ModuleType], None]) -> None:
        self._loader = loader
        self._loaded = loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._loaded(module.__name__, module)
