"""Share pytest's path arguments out between its own collection and that of the evals."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import pytest

from evaldeco.collect.discovery import EVAL_SUFFIX, eval_files


@dataclass(frozen=True)
class Target:
    path: Path
    name: str
    """The name is that of one eval, from `path::name`, or "" for all of them."""

    def covers(self, file: Path, name: str) -> bool:
        named = self.name in ("", name, name.partition("[")[0])
        return named and file.is_relative_to(self.path)


def split_arguments(config: pytest.Config) -> tuple[list[Target], list[str]]:
    """Return the targets that hold evals, and the arguments that are left for pytest.

    Without targets the whole project is searched, since `testpaths` says only where tests are.
    """
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        return [], config.args
    targets, for_pytest = [], []
    for argument in config.args:
        text, _, name = argument.partition("::")
        path = (config.invocation_params.dir / text).resolve()
        is_evals = path.name.endswith(EVAL_SUFFIX) or (
            path.is_file() and path in eval_files([path.parent])
        )
        if is_evals or path.is_dir():
            targets.append(Target(path, name))
        if not is_evals:
            for_pytest.append(argument)
    if not targets:
        raise pytest.UsageError(f"--evals: no evals are in {', '.join(config.args)}.")
    return targets, for_pytest


def is_test_file(config: pytest.Config, file: str) -> bool:
    patterns = ["conftest.py", *config.getini("python_files")]
    return not file.endswith(EVAL_SUFFIX) and any(map(Path(file).match, patterns))


def is_ignored(config: pytest.Config, file: Path) -> bool:
    """Tell whether --ignore or --ignore-glob leaves the file out."""
    start = config.invocation_params.dir
    patterns = [str(start / each) for each in config.getoption("ignore_glob") or ()]
    paths = [(start / each).resolve() for each in config.getoption("ignore") or ()]
    return any(
        each in paths or any(fnmatch(str(each), pattern) for pattern in patterns)
        for each in (file, *file.parents)
    )
