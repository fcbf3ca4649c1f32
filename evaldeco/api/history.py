"""`load_run` and `compare`: stored runs, read from Python."""

import os
from typing import Any, cast

from evaldeco.analysis.compare import compare_runs
from evaldeco.api.summaries import EvalSummary, Fields, RunSummary, to_python
from evaldeco.config import find_project
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.reports.diff_report import diff_report
from evaldeco.reports.terminal import plain_text
from evaldeco.shapes.diffs import DiffShape, diff_shape
from evaldeco.store.history import History, open_history
from evaldeco.store.refs import resolve

Ref = str | os.PathLike[str]


class Diff(Fields):
    """What `evaldeco diff --full` prints. It displays as `--format table` does."""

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
        rows = {
            record.name: {row.position: row for row in data.results(record.name)}
            for record in data.run.evals
        }
    return RunSummary.of(RunInMemory(data.run, rows, data.has_outputs))


def compare(
    before: Ref | RunSummary | EvalSummary,
    after: Ref | RunSummary | EvalSummary = "latest",
    *,
    gate: Gate | None = None,
    db: Ref | None = None,
) -> DiffShape:
    """Compare two runs, or two evals whatever their names, as `evaldeco diff` does."""
    if gate not in (None, "threshold", "noise"):
        raise EvaldecoError(f'gate must be "threshold" or "noise", not {gate!r}.')
    project = find_project(db)
    names = [side.name for side in (before, after) if isinstance(side, EvalSummary)]
    with open_history(project.database) as history:
        old, new = _data(history, before), _data(history, after)
        evals = (names[0], names[-1]) if names else None
        comparison = compare_runs(old, new, gate or project.gate, evals)
        diff = Diff(to_python(diff_shape(comparison, old, new, full=True)))
        diff._text = plain_text(diff_report(comparison, old, new)).rstrip()
    return cast(DiffShape, diff)


def _data(history: History, side: Ref | RunSummary | EvalSummary) -> RunData:
    if isinstance(side, RunSummary | EvalSummary):
        return side._data
    return resolve(history, os.fspath(side))
