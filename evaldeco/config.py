"""Find the project that a folder belongs to, and read its config."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evaldeco.collect.settings import RULES, is_list
from evaldeco.dsl.options import GATES, Gate, Rule, check_options
from evaldeco.errors import EvaldecoError, short_path

CONFIG_FILES = ("pyproject.toml", "evaldeco.config.json", "evaldeco.config.py")

_ROOT_MARKS = (".evaldeco", ".git", "pyproject.toml", "setup.cfg", "setup.py")
_PROJECT_RULES: dict[str, Rule] = {
    "db_path": (lambda value: isinstance(value, str | os.PathLike) and value != "", "a path"),
    "paths": (lambda value: is_list(value, str | os.PathLike), "a list of paths"),
    "gate": (lambda value: value in GATES, '"auto", "threshold" or "noise"'),
}


class Project(Struct, frozen=True):
    """A project is a root folder with the options that its config gives."""

    root: Path
    database: Path
    paths: tuple[Path, ...]
    gate: Gate
    defaults: Mapping[str, Any]
    """Every eval takes these options, unless `eval_case` or a flag gives others."""

    def relative(self, path: Path) -> Path:
        """Return the path from the root if it is inside the project, or else unchanged."""
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path


def find_project(
    database: str | os.PathLike[str] | None = None, *, run_code: bool = True
) -> Project:
    """Return the working folder's project. Without `run_code`, a Python config is only parsed."""
    database = database or os.environ.get("EVALDECO_DB")
    root, file = _locate(Path.cwd())
    options = _read(file, run_code, needs_database=not database) if file else {}
    check_options(options, _PROJECT_RULES | RULES, short_path(file or root))
    configured = root / Path(options.get("db_path", ".evaldeco/runs.db")).expanduser()
    return Project(
        root=root,
        database=Path(database).absolute() if database else configured,
        paths=tuple((root / path).resolve() for path in options.get("paths") or ["."]),
        gate=options.get("gate", "auto"),
        defaults={key: value for key, value in options.items() if key in RULES},
    )


def _locate(start: Path) -> tuple[Path, Path | None]:
    """Return the root and its config: the repository's nearest config, else the nearest root."""
    marked = None
    for folder in (start, *start.parents):
        files = [folder / name for name in CONFIG_FILES if _configures(folder / name)]
        if len(files) > 1:
            names = " and ".join(file.name for file in files)
            raise EvaldecoError(f"{folder} configures evaldeco twice, in {names}. Keep one.")
        if files:
            return folder, files[0]
        # A home folder under git holds dotfiles, and is nobody's project.
        if folder != Path.home() and any((folder / mark).exists() for mark in _ROOT_MARKS):
            marked = marked or folder
        if (folder / ".git").exists():
            break
    return marked or start, None


def _configures(file: Path) -> bool:
    if file.name != "pyproject.toml":
        return file.is_file()
    return file.is_file() and b"evaldeco" in file.read_bytes() and _parse(file) is not None


def _read(file: Path, run_code: bool, needs_database: bool) -> Mapping[str, Any]:
    if file.suffix != ".py":
        options = _parse(file)
    else:
        options = _execute(file) if run_code else _literals(file, needs_database)
    if not isinstance(options, Mapping):
        wanted = "`config = define_config(...)`" if file.suffix == ".py" else "a table of options"
        raise EvaldecoError(f"{short_path(file)}: expected {wanted}.")
    return options


def _parse(file: Path) -> Any:
    try:
        if file.suffix == ".json":
            import json

            return json.loads(file.read_bytes())
        return msgspec.toml.decode(file.read_text("utf-8-sig")).get("tool", {}).get("evaldeco")
    except (ValueError, msgspec.DecodeError) as error:
        raise EvaldecoError(f"{short_path(file)}: {error}") from error


def _execute(file: Path) -> Any:
    from evaldeco.collect.bytecode import keep_imports_fresh
    from evaldeco.records.failures import load_error_from

    keep_imports_fresh()
    sys.path.insert(0, str(file.parent))
    names: dict[str, Any] = {"__file__": str(file), "__name__": "evaldeco_config"}
    try:
        exec(compile(file.read_bytes(), file, "exec"), names)
    except (Exception, SystemExit) as error:
        raise EvaldecoError(load_error_from(error, short_path(file)).message) from error
    finally:
        sys.path.remove(str(file.parent))
    return names.get("config")


def _literals(file: Path, needs_database: bool) -> dict[str, Any]:
    """Return `db_path` and `gate` from a Python config that spells them out, without running it."""
    import ast

    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise EvaldecoError(f"{short_path(file)}:{error.lineno}: {error.msg}") from error
    options = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg in ("db_path", "gate"):
            if isinstance(node.value, ast.Constant):
                options[node.arg] = node.value.value
            elif node.arg == "db_path" and needs_database:
                raise EvaldecoError(
                    f"{short_path(file)}:{node.lineno}: db_path is computed, and this command "
                    "runs none of your code. Give the path with --db or EVALDECO_DB."
                )
    return options
