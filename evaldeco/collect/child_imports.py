"""Let a process that multiprocessing spawns import eval files, so it can run their functions.

Pickle sends a function as the name of its module, and Python cannot find `qa_eval` in
`qa.eval.py` by itself. A forked child inherits the modules, but a spawned one must be told.
"""

import sys
from functools import cache
from importlib import util
from importlib.machinery import ModuleSpec
from typing import Any

from evaldeco.collect.bytecode import FreshLoader
from evaldeco.tracing.patching import Patches


def spec_of(name: str, file: str) -> ModuleSpec:
    """Return the spec that imports this file under this name, whatever the file is called."""
    spec = util.spec_from_file_location(name, file, loader=FreshLoader(name, file))
    assert spec is not None
    return spec


class _Finder:
    """Find modules by a table of names and files. Unpickling a finder installs it."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return spec_of(name, self.files[name]) if name in self.files else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.files = state["files"]
        sys.meta_path.append(self)


def share_with_children(name: str, file: str) -> None:
    """Let every process that multiprocessing starts from now on import the file by this name."""
    _inherited_finder().files[name] = file


@cache
def _inherited_finder() -> _Finder:
    finder = _Finder({})

    def hand_down(process: Any, patches: Patches) -> None:
        # Each descendant gets `_config`, and unpickles it before the function that it is to run.
        process.current_process()._config["evaldeco_finder"] = finder

    Patches({"multiprocessing.process": hand_down})  # Importing it here would slow every start.
    return finder
