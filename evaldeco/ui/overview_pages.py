"""Build the pages that look across runs: the overview, and an eval over time."""

from itertools import pairwise
from typing import Any, NamedTuple

from evaldeco.analysis.changes import EvalChange
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.store import browsing
from evaldeco.ui.charts import score_chart, sparkline
from evaldeco.ui.visit import Visit

RUNS_LISTED = 20
RUNS_CHARTED = 50


class EvalLine(NamedTuple):
    record: EvalRecord
    run: Run
    """The record comes from this run, the newest that has the eval."""
    change: EvalChange | None
    trend: list[tuple[float, float]]


def home(visit: Visit) -> dict[str, Any]:
    history, versions = visit.history, bool(visit.text("versions"))
    latest = history.latest()
    if latest is None:
        return {"run": None}
    baseline = visit.baseline(latest)
    comparison = visit.comparison(baseline, latest)
    page = visit.page(browsing.run_count(history, versions=versions), RUNS_LISTED)
    lines = _eval_lines(visit, latest, comparison.by_eval if comparison else {})
    return {
        "run": latest,
        "baseline": baseline,
        "choices": visit.run_choices(),
        "comparison": comparison,
        "evals": lines,
        "spenders": _spenders([line.record for line in lines]),
        "runs": history.runs(RUNS_LISTED, versions=versions, offset=page.start),
        "page": page,
        "versions": versions,
    }


def _eval_lines(visit: Visit, latest: Run, changes: dict[str, EvalChange]) -> list[EvalLine]:
    """List every stored eval, beginning with those of the latest run."""
    newest = {record.name: latest.run_id for record in latest.evals}
    for name, run_id in browsing.newest_run_of_each_eval(visit.history):
        newest.setdefault(name, run_id)
    runs = {run_id: visit.run(run_id) for run_id in set(newest.values())} | {latest.run_id: latest}
    return [
        EvalLine(
            runs[run_id].eval_named(name),
            runs[run_id],
            changes.get(name),
            sparkline(browsing.recent_scores(visit.history, name, RUNS_LISTED)),
        )
        for name, run_id in newest.items()
    ]


def evaluation(visit: Visit) -> dict[str, Any]:
    history, name, versions = visit.history, visit.text("name"), bool(visit.text("versions"))
    every = browsing.ids_of_runs_with(history, name, versions=False)
    if not every:
        raise EvaldecoError(f"No stored run has an eval named {name!r}.")
    ids = browsing.ids_of_runs_with(history, name, versions=True) if versions else every
    page = visit.page(len(ids), RUNS_CHARTED)
    runs = [visit.run(run_id) for run_id in page.of(ids)]
    # Oldest first, so that the newest description of a scorer wins.
    scorers = {s.name: s for run in runs[::-1] for s in run.eval_named(name).definition.scorers}
    return {
        "record": visit.run(every[0]).eval_named(name),
        "runs": runs,
        "previous": dict(pairwise(ids[page.start : page.end + 1])),
        "failing": visit.failing_rows(runs, name),
        "spenders": _spenders([run.eval_named(name) for run in runs]),
        "charts": [(each, score_chart(runs[::-1], name, each.name)) for each in scorers.values()],
        "page": page,
        "versions": versions,
    }


def _spenders(records: list[EvalRecord]) -> list[str]:
    """Name the columns for cost that would have anything in them."""
    spent = {
        "task": any(record.totals.task_spend for record in records),
        "judge": any(record.totals.judge_spend for record in records),
    }
    return [who for who in spent if spent[who]]
