"""The documented JSON shapes, as dicts. Users' values stay `Raw`, so they pass through unread."""

from collections.abc import Sequence
from typing import Any

from evaldeco.analysis.grading import grade_row, status_of
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.runs import EvalRecord, Run, ScorerInfo, Totals

Shape = dict[str, Any]

_PER_TRIAL = {"attempts", "cache_hits", "reused", "trace", "usage"}


def listed_run(run: Run) -> Shape:
    return {
        "run_id": run.run_id,
        "status": run.status,
        "ok": run.ok,
        "note": run.note,
        "score": run.score,
        "partial": run.partial,
        "started_at": run.started_at,
        "duration_ms": run.duration_ms,
        "eval_count": len(run.evals),
    }


def run_shape(run: Run) -> Shape:
    return {
        **listed_run(run),
        "finished_at": run.finished_at,
        "git": run.git,
        "origin": run.origin,
        "load_errors": run.load_errors,
        "evals": [eval_shape(record) for record in run.evals],
    }


def eval_shape(record: EvalRecord) -> Shape:
    definition, totals = record.definition, record.totals
    return {
        "name": definition.name,
        "score": totals.score,
        "total_tests": totals.total_tests,
        "failed": totals.failed,
        "errors": totals.errors,
        "flaky": totals.flaky,
        "average_scores": {name: stats.mean for name, stats in totals.stats.items()},
        "stats": totals.stats,
        "error_groups": [
            {
                "scorer": group.scorer,
                "count": group.count,
                "error": str(group.example),
                "place": group.example.place or None,
                "row_id": group.row_id,
            }
            for group in totals.error_groups
        ],
        "latency_ms": totals.latency_ms,
        "usage": usage_shape(totals),
        "cache_hits": totals.cache_hits,
        "retries": totals.retries,
        "reused": totals.reused,
        "trials": definition.trials,
        "min_score": definition.min_score,
        "params": definition.params,
        "tags": definition.tags,
        "scorers": definition.scorers,
        "task_fingerprint": definition.task_fingerprint,
        "dataset_fingerprint": totals.dataset_fingerprint,
    }


def usage_shape(spender: Totals | Trial) -> Shape:
    return {"task": spender.task_spend, "judge": spender.judge_spend}


def row_shape(scorers: Sequence[ScorerInfo], row: RowResult) -> Shape:
    """With several trials: the first one's output, the first error, and the mean scores."""
    trials = [trial_shape(scorers, trial) for trial in row.trials]
    shape = {
        "id": row.id,
        "status": status_of(scorers, row),
        "input": row.input,
        "expected": row.expected or NULL,
        "metadata": row.metadata,
        **trials[0],
        "digest": row.digest,
    }
    if len(trials) == 1:
        return shape
    grade = grade_row(scorers, row)
    failed = next((trial for trial in trials if trial["error"]), trials[0])
    return {
        **{key: value for key, value in shape.items() if key not in _PER_TRIAL},
        **{key: failed[key] for key in ("error", "traceback") if key in failed},
        "duration_ms": row.duration_ms,
        "scores": _mean_scores(trials, grade.means),
        "flaky": grade.flaky,
        "trials": trials,
    }


def _mean_scores(trials: list[Shape], means: dict[str, float]) -> Shape:
    """Each with the first trial's metadata, and its scorer's first error."""
    scores = {}
    for name, first in trials[0]["scores"].items():
        erred = next((t["scores"][name] for t in trials if "error" in t["scores"][name]), first)
        scores[name] = {**erred, "score": means.get(name), "metadata": first["metadata"]}
    return scores


def trial_shape(scorers: Sequence[ScorerInfo], trial: Trial) -> Shape:
    metadata = trial.scorer_metadata or {}
    scores: dict[str, Shape] = {
        each.name: {"score": trial.scores.get(each.name), "metadata": metadata.get(each.name)}
        for each in scorers
    }
    shape: Shape = {
        "output": trial.output,
        "error": None,
        "duration_ms": trial.duration_ms,
        "attempts": trial.attempts,
        "scores": scores,
    }
    if trial.error:
        shape |= {"error": str(trial.error), "traceback": trial.error.traceback}
    elif trial.scorer_errors:
        for name, failure in trial.scorer_errors.items():
            scores[name]["error"] = str(failure)
        name, failure = next(iter(trial.scorer_errors.items()))
        shape |= {"error": f"scorer {name}: {failure}", "traceback": failure.traceback}
    if trial.trace:
        shape |= {"trace": trial.trace, "usage": usage_shape(trial)}
    if trial.cache_hits or trial.reused:
        shape |= {"cache_hits": trial.cache_hits, "reused": trial.reused}
    return shape
