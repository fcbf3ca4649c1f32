"""Import a project's eval files, and pick the evals that were asked for."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from evaldeco.collect.discovery import eval_files
from evaldeco.collect.env_file import load_env_file
from evaldeco.collect.green_threads import refuse_green_threads
from evaldeco.collect.importing import Importer
from evaldeco.collect.plan import Plan, plan_all
from evaldeco.dsl.registry import EvalCase, registered
from evaldeco.errors import EvaldecoError, short_path, suggest
from evaldeco.provenance.reads import Reads, observing
from evaldeco.records.failures import load_error_from
from evaldeco.records.identity import identify_paths_from
from evaldeco.records.runs import LoadError, Selection


class Collected(Struct, frozen=True):
    """Collection yields the evals that are ready to run, and the errors of those that are not."""

    plans: list[Plan]
    load_errors: list[LoadError]
    importer: Importer | None = None
    reads: Reads | None = None
    """Importing the project read these files and variables."""
    environment: dict[str, str] = {}
    """The import left the environment in this state."""

    def enter(self, plan: Plan) -> None:
        """Make the eval's own folder importable before it runs, for helpers imported late."""
        if self.importer:
            self.importer.enter(Path(plan.case.file))


def collect(
    root: Path, default_paths: Sequence[Path], defaults: Mapping[str, Any], selection: Selection
) -> Collected:
    """Import the selected files, or else those in `default_paths`, and plan the selected evals."""
    paths = [(root / path).resolve() for path in selection.paths] or default_paths
    if missing := [path for path in paths if not path.exists()]:
        raise EvaldecoError(f"There is no file or folder {short_path(missing[0])}.")
    for pattern in selection.patterns:
        _check_pattern(pattern)

    load_env_file(root)
    identify_paths_from(root)
    importer, reads, errors = Importer(root), Reads(root), []
    files = eval_files(paths)
    for file in files:
        count = len(registered)
        try:
            with observing(root, reads.add, tasks=False):
                importer.load(file)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # A file that stopped half-way may not have finished declaring its evals.
            registered[count:] = [c for c in registered[count:] if c.file != str(file)]
            errors.append(load_error_from(error, short_path(file)))
    refuse_green_threads()

    def entered(case: EvalCase) -> EvalCase:
        importer.enter(Path(case.file))  # Its fingerprint follows its own folder's imports.
        return case

    cases = [case for case in _once_each(registered) if _is_within(case, paths, files)]
    plans, plan_errors = plan_all(map(entered, cases), defaults, selection.options)

    def is_tagged(plan: Plan) -> bool:
        return not selection.tags or not set(selection.tags).isdisjoint(plan.settings.tags)

    chosen = [plan for plan in plans if selection.picks_name(plan.name) and is_tagged(plan)]
    errors += [error for error in plan_errors if selection.picks_name(error.eval or "")]
    if not chosen and not errors:
        raise EvaldecoError(_none_match(plans, selection) if plans else _none_found(paths))
    return Collected(chosen, list(dict.fromkeys(errors)), importer, reads, dict(os.environ))


def _check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        if not re.fullmatch(r".+\[.+=.*\]", pattern):  # The name of an eval with params is fine.
            raise EvaldecoError(f"The pattern {pattern!r} is not a regex: {error}.") from error


def _once_each(cases: Sequence[EvalCase]) -> list[EvalCase]:
    """Drop the repeats that arise when the user's own imports load a file under two names."""
    first_module: dict[str, str] = {}
    return [c for c in cases if first_module.setdefault(c.file, c.module) == c.module]


def _is_within(case: EvalCase, paths: Sequence[Path], files: Sequence[Path]) -> bool:
    file = Path(case.file)
    return file in files or any(file.resolve().is_relative_to(path) for path in paths)


def _none_found(paths: Sequence[Path]) -> str:
    return (
        f"No evals found in {', '.join(map(str, paths))}.\n"
        "Looked in *.eval.py files, and in .py files that name both evaldeco and eval_case,\n"
        "but not in test files, hidden folders, virtual environments or what git ignores.\n"
        "`evaldeco init` writes a first eval."
    )


def _none_match(plans: Sequence[Plan], selection: Selection) -> str:
    asked = " ".join([*map(repr, selection.patterns), *(f"--tag {t}" for t in selection.tags)])
    names = [plan.name for plan in plans]
    hint = ""
    for pattern in selection.patterns[:1]:
        is_folder = Path(pattern).is_dir()
        hint = f" For the folder, write {pattern}/." if is_folder else suggest(pattern, names)
    return f"No eval matches {asked}.{hint} The evals are: {', '.join(names)}."
