"""Lay out a commit's files in a temporary folder, where today's ignored files still serve."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.provenance.git import ignored_paths
from evaldeco.revisions.repository import Repository

_NEVER_LINKED = ("__pycache__", ".evaldeco")


class MissingSubmodule(EvaldecoError):
    """A submodule's clone does not have the commit that a revision asks for."""


class Checkout(NamedTuple):
    top: Path
    scratch: Path
    """This folder holds the checkout, and is deleted with it."""
    shared: list[str]
    """These paths of the working tree are ignored by git, and so belong to every revision."""


@contextmanager
def checked_out(repository: Repository, commit: str) -> Iterator[Checkout]:
    scratch = Path(tempfile.mkdtemp(prefix="evaldeco-")).resolve()
    try:
        top = scratch / "checkout" / repository.top.name
        shared = _lay_out(repository, commit, top, scratch / "index")
        (top / ".git").mkdir()  # This ends the search for a config, as the real one does.
        yield Checkout(top, scratch, shared)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _lay_out(repository: Repository, commit: str, folder: Path, index: Path) -> list[str]:
    """Write the commit and its submodules into the folder, and return the shared paths."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = sorted(ignored_paths(repository.top))
    submodules = repository.write_files(commit, folder, index)
    for path in map(Path, shared):
        _link(path, folder / path.relative_to(repository.top))
    for name, pinned in submodules.items():
        submodule = Repository(repository.top / name)
        if (submodule.top / ".git").exists():  # Otherwise today's app does without it too.
            try:
                shared += _lay_out(submodule, pinned, folder / name, index)
            except EvaldecoError as error:
                raise MissingSubmodule(
                    f"Cannot check out the submodule {short_path(submodule.top)} at {pinned[:10]}. "
                    f"Run `git fetch` in it.\n{error}"
                ) from error
    return shared


def _link(source: Path, target: Path) -> None:
    """Make an ignored file or folder appear in the checkout, unless the commit has its own."""
    if source.name in _NEVER_LINKED or (source / "pyvenv.cfg").exists() or target.is_symlink():
        return
    if target.is_dir() and source.is_dir():
        for child in source.iterdir():
            _link(child, target / child.name)
    elif not (target.exists() or any(parent.is_file() for parent in target.parents)):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.symlink_to(source, target_is_directory=source.is_dir())
        except OSError:  # Windows lets few users make links.
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
