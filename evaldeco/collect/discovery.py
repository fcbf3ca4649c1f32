"""Find the files that hold evals. No other file is imported, since importing a script runs it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaldeco.provenance.git import ignored_paths

EVAL_SUFFIX = ".eval.py"

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_NEVER_IMPORTED = {"conftest.py", "setup.py", "__main__.py", "evaldeco.config.py"}
_OWN_PACKAGE = str(Path(__file__).parent.parent)


def eval_files(paths: Sequence[Path]) -> list[Path]:
    """Return the eval files in these folders, along with any file that is named outright."""
    found: list[Path] = []
    for path in paths:
        files = sorted(filter(_holds_evals, project_files(path))) if path.is_dir() else [path]
        found += map(Path, files)
    # A file wins over the links to it.
    unique = {file.resolve(): file for file in sorted(found, key=Path.is_symlink, reverse=True)}
    return list(dict.fromkeys(unique[file.resolve()] for file in found))


def project_files(folder: Path) -> Iterator[str]:
    """Yield the folder's files, except hidden ones, what git ignores, and virtual environments."""
    ignored = ignored_paths(folder) | {_OWN_PACKAGE}
    top = str(folder)
    for parent, folders, files in os.walk(top):
        if parent != top and _ENVIRONMENT_MARKS.intersection([*folders, *files]):
            folders.clear()
            continue
        prefix = os.path.join(parent, "")
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in _SKIPPED_FOLDERS and prefix + name not in ignored
        ]
        yield from (prefix + n for n in files if n[0] != "." and prefix + n not in ignored)


def _holds_evals(file: str) -> bool:
    if file.endswith(EVAL_SUFFIX):
        return True
    name = file.rpartition(os.sep)[2]
    is_test = name.startswith("test_") or name.endswith("_test.py")
    if not name.endswith(".py") or is_test or name in _NEVER_IMPORTED:
        return False
    try:
        with open(file, "rb", buffering=0) as source:
            text = source.read()
    except OSError:  # A broken link, say.
        return False
    return b"eval_case" in text and b"evaldeco" in text
