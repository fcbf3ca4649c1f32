"""The pages that look across runs: home, and an eval over time."""

from typing import Any, NamedTuple

from evaldeco.analysis.compare import EvalChange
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
    """The newest that has the eval."""
    change: EvalChange | None
    trend: list[tuple[float, float]]


def home(visit: Visit) -> dict[str, Any]:
    history, versions = visit.history, bool(visit.text("versions"))
    recent = history.runs(RUNS_LISTED)
    if not recent:
        return {"run": None}
    latest = recent[0]
    baseline = visit.baseline(latest)
    comparison = visit.comparison(baseline, latest)
    page = visit.page(browsing.run_count(history, versions=versions), RUNS_LISTED)
    lines = _eval_lines(recent, comparison.by_eval if comparison else {})
    listed = recent
    if versions or page.start:
        listed = history.runs(RUNS_LISTED, versions=versions, offset=page.start)
    return {
        "run": latest,
        "baseline": baseline,
        "choices": visit.run_choices(),
        "comparison": comparison,
        "evals": lines,
        "spenders": _spenders([line.record for line in lines]),
        "runs": listed,
        "page": page,
        "versions": versions,
    }


def _eval_lines(recent: list[Run], changes: dict[str, EvalChange]) -> list[EvalLine]:
    """The latest run's evals, then those that only other recent runs have."""
    lines: dict[str, EvalLine] = {}
    for run in recent:
        for record in run.evals:
            if record.name not in lines:
                past = (each.eval(record.name) for each in reversed(recent) if each.is_whole)
                scores = [e.totals.score for e in past if e and e.totals.score is not None]
                lines[record.name] = EvalLine(
                    record, run, changes.get(record.name), sparkline(scores)
                )
    return list(lines.values())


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
        "spenders": _spenders([run.eval_named(name) for run in runs]),
        "charts": [(each, score_chart(runs[::-1], name, each.name)) for each in scorers.values()],
        "page": page,
        "versions": versions,
    }


def _spenders(records: list[EvalRecord]) -> list[str]:
    """Which of the columns for cost would have anything in them."""
    spent = {
        "task": any(record.totals.task_spend for record in records),
        "judge": any(record.totals.judge_spend for record in records),
    }
    return [who for who in spent if spent[who]]
