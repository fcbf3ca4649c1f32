"""The documented JSON shape of a comparison."""

from collections.abc import Iterator

from evaldeco.analysis.compare import Comparison, EvalChange, ScorerChange, telling_trials
from evaldeco.analysis.grading import grade_row
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.records.source import RunData
from evaldeco.reports.shapes import Shape, trial_shape, usage_shape

WORST = 10


def diff_shape(
    comparison: Comparison, before: RunData, after: RunData, full: bool = False
) -> Shape:
    """Each eval's `worst` is an iterator, which reads its rows as they are wanted."""
    return {
        "from": _side(comparison.before),
        "to": _side(comparison.after),
        "gate": comparison.gate,
        "has_regression": comparison.has_regression,
        "no_verdict": comparison.no_verdict,
        "score_delta": comparison.score_delta,
        "evals": [
            _eval(change) | {"worst": _rows(change, before, after, full)}
            for change in comparison.evals
        ],
        "added": comparison.added,
        "removed": comparison.removed,
    }


def _side(run: Run) -> Shape:
    return {"run_id": run.run_id, "note": run.note, "status": run.status, "partial": run.partial}


def _eval(change: EvalChange) -> Shape:
    pairing, old, new = change.pairing, change.before.totals, change.after.totals
    return {
        "name": change.name,
        "delta": change.delta,
        "basis": "paired rows" if pairing.pairs else "whole means",
        "rows": {
            "paired": len(pairing.pairs),
            "added": pairing.added,
            "removed": pairing.removed,
            "edited": pairing.edited,
        },
        "changed": change.changed,
        "scorers": {name: _scorer(scorer) for name, scorer in change.scorers.items()},
        "scorers_added": change.scorers_added,
        "scorers_removed": change.scorers_removed,
        "latency_ms": {"from": old.latency_ms, "to": new.latency_ms},
        "usage": {"from": usage_shape(old), "to": usage_shape(new)},
    }


def _scorer(change: ScorerChange) -> Shape:
    shape = {
        "from": change.before,
        "to": change.after,
        "delta": change.delta,
        "broke": change.broke,
        "fixed": change.fixed,
        "stderr": change.test.stderr,
        "p_value": change.test.p_value,
        "verdict": change.verdict,
        "regressed": change.regressed,
        "detectable_drop": change.detectable_drop,
        "lost": change.lost,
        "newly_skipped": change.newly_skipped,
        "code_changed": change.code_changed,
    }
    return shape | ({"hint": RESCORE_HINT} if change.code_changed else {})


RESCORE_HINT = "The scorer's code changed. `evaldeco rescore REF` scores a stored run with today's."


def _rows(change: EvalChange, before: RunData, after: RunData, full: bool) -> Iterator[Shape]:
    for row in change.rows if full else change.broken_rows[:WORST]:
        old = before.result(change.before.name, row.before.position)
        new = after.result(change.after.name, row.after.position)
        old_trial, new_trial = telling_trials(old, new, fell=bool(row.fall))
        shown = new if after.has_outputs else old
        yield {
            "id": new.id,
            "input": shown.input,
            "expected": shown.expected or NULL,
            "from": _answer(change.before, old, old_trial),
            "to": _answer(change.after, new, new_trial),
        }


def _answer(record: EvalRecord, row: RowResult, trial: Trial) -> Shape:
    """One trial's output and reasons, with the row's mean scores."""
    scorers = record.definition.scorers
    means, shape = grade_row(scorers, row).means, trial_shape(scorers, trial)
    scores = {name: each | {"score": means.get(name)} for name, each in shape["scores"].items()}
    return {"output": trial.output, "error": shape["error"], "scores": scores}
