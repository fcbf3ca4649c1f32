"""`load_run` and `compare` read stored runs from Python."""

import os
from collections.abc import Sequence
from typing import Any, cast

from evaldeco.analysis.compare import Comparison, compare_runs
from evaldeco.api.summaries import EvalSummary, Fields, RunSummary, to_python
from evaldeco.config import Project, find_project
from evaldeco.dsl.options import GATES, Gate
from evaldeco.errors import EvaldecoError
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.reports.diff_report import diff_report
from evaldeco.reports.terminal import plain_text
from evaldeco.shapes.diffs import DiffShape, diff_shape
from evaldeco.store.history import History, StoredRun, open_history
from evaldeco.store.refs import own_base, resolve, resolve_for_next_run

Ref = str | os.PathLike[str]
Side = Ref | RunSummary | EvalSummary


class Diff(Fields):
    """A diff has the keys of `evaldeco diff --full`, and displays as `--format table` does."""

    __slots__ = ("_text",)
    _text: str

    def __repr__(self) -> str:
        return self._text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._text)


def load_run(ref: Ref = "latest", *, db: Ref | None = None) -> RunSummary:
    """Return a stored run or an exported file, with all its rows."""
    with open_history(find_project(db).database) as history:
        data = resolve(history, os.fspath(ref))
        if isinstance(data, StoredRun):
            data = data.with_media()
        return RunSummary.of(_in_memory(data))


def compare(
    before: Side,
    after: Side = "latest",
    *,
    gate: Gate | None = None,
    allow_missing: bool = False,
    db: Ref | None = None,
) -> DiffShape:
    """Compare two runs, or two evals whatever their names, as `evaldeco diff` does."""
    if gate not in (None, *GATES):
        raise EvaldecoError(f'gate must be "auto", "threshold" or "noise", not {gate!r}.')
    project = find_project(db)
    names = [side.name for side in (before, after) if isinstance(side, EvalSummary)]
    with open_history(project.database) as history:
        old, new = _data(history, before), _data(history, after)
        if isinstance(before, str):
            old = own_base(history, before, new.run) or old
        evals = (names[0], names[-1]) if names else None
        comparison = compare_runs(
            old, new, gate or project.gate, evals, allow_missing=allow_missing
        )
        return _diff(comparison, old, new)


def baseline_for(project: Project, against: Side, eval_name: str) -> RunData:
    """Return the run to gate an eval against. Its rows outlast the database's connection."""
    with open_history(project.database) as history:
        if isinstance(against, RunSummary | EvalSummary):
            data = against._data
        else:
            data = resolve_for_next_run(history, os.fspath(against))
        record = data.run.eval_named(eval_name)  # Without it there is no verdict, so call nothing.
        if record.definition.metrics and isinstance(data, StoredRun):
            data = data.with_media()
        return data if isinstance(data, RunInMemory) else _in_memory(data, [eval_name])


def gated_diff(baseline: RunData, run: RunData, gate: Gate) -> DiffShape:
    return _diff(compare_runs(baseline, run, gate), baseline, run)


def _diff(comparison: Comparison, old: RunData, new: RunData) -> DiffShape:
    diff = Diff(to_python(diff_shape(comparison, old, new, full=True)))
    diff._text = plain_text(diff_report(comparison, old, new)).rstrip()
    return cast(DiffShape, diff)


def _in_memory(data: RunData, names: Sequence[str] = ()) -> RunInMemory:
    """Read the rows of these evals, or else of all."""
    names = names or [record.name for record in data.run.evals]
    rows = {name: {row.position: row for row in data.results(name)} for name in names}
    rechecks = {name: data.rechecks(name) for name in names}
    return RunInMemory(data.run, rows, data.has_outputs, rechecks)


def _data(history: History, side: Side) -> RunData:
    if isinstance(side, RunSummary | EvalSummary):
        return side._data
    return resolve(history, os.fspath(side))
