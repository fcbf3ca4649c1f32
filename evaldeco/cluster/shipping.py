"""Pack a project for workers on other machines, without its secrets."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

from evaldeco.collect.discovery import project_files
from evaldeco.collect.plan import Plan
from evaldeco.config import Project
from evaldeco.datasets.files import file_of
from evaldeco.errors import EvaldecoError, short_path
from evaldeco.provenance.git import git_state, ignored_paths

MAX_BYTES = 100_000_000
MAX_DATASET_BYTES = 10_000_000
"""The coordinator reads the datasets. Small ones go along in case a task opens them too."""


def archive_of(project: Project, plans: Sequence[Plan]) -> bytes:
    sizes = {file: file.stat().st_size for file in _shareable(project)}
    datasets = {file_of(dataset) for plan in plans for dataset in plan.case.datasets}
    sizes = {f: size for f, size in sizes.items() if size <= MAX_DATASET_BYTES or f not in datasets}
    for plan in plans:
        if Path(plan.case.file) not in sizes:
            raise EvaldecoError(
                f"{plan.case.place}: --dask would not send this file to the workers. It sends "
                f"the files in {project.root}, but not hidden ones or those that git ignores."
            )
    if (total := sum(sizes.values())) > MAX_BYTES:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        raise EvaldecoError(
            f"The project's files come to {total / 1e6:,.0f} MB, and --dask sends at most "
            f"{MAX_BYTES / 1e6:.0f} MB. Have git ignore what the workers do not need. The largest: "
            + ", ".join(f"{short_path(file)} ({sizes[file] / 1e6:,.1f} MB)" for file in largest)
        )
    packed = io.BytesIO()
    with zipfile.ZipFile(
        packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in sizes:
            try:
                archive.write(file, file.relative_to(project.root))
            except (OSError, UnicodeError) as error:
                raise EvaldecoError(f"Cannot send {short_path(file)}: {error}") from error
    return packed.getvalue()


def _shareable(project: Project) -> list[Path]:
    root, database = project.root, str(project.database.resolve())
    files = [
        Path(file)
        for file in project_files(root)
        if not (file == database or file.startswith(f"{database}-") or file.endswith(".env"))
    ]
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    _refuse_unread_ignore_rules(root, folders)
    # A repository does not know what the ones inside it ignore.
    inner = [folder for folder in folders - {root} if (folder / ".git").exists()]
    ignored = {Path(path) for folder in inner for path in ignored_paths(folder)}
    kept = {f for f in files if f.is_file() and ignored.isdisjoint([f, *f.parents])}
    # A link could lead to a secret, or out of the project.
    return sorted(file for file in kept if not file.is_symlink() or file.resolve() in kept)


def _refuse_unread_ignore_rules(root: Path, folders: set[Path]) -> None:
    rules = [file for folder in folders if (file := folder / ".gitignore").exists()]
    if rules and (git_state(root) is None or str(root) in ignored_paths(root)):
        raise EvaldecoError(
            f"--dask leaves out what {short_path(min(rules))} names, but git cannot say what that "
            f"is. Make {root} a repository where `git status` works, with `git init`."
        )
