"""The documented JSON shape of a comparison."""

from collections.abc import Iterator

from evaldeco.analysis.compare import Comparison, EvalChange, ScorerChange
from evaldeco.analysis.grading import grade_row
from evaldeco.records.rows import NULL
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.reports.shapes import Shape, trial_shape, usage_shape
from evaldeco.reports.sides import Side, both_sides

WORST = 10
RESCORE_HINT = "The scorer's code changed. `evaldeco rescore REF` scores a stored run with today's."


def diff_shape(
    comparison: Comparison, before: RunData, after: RunData, full: bool = False
) -> Shape:
    """Each eval's `worst` is an iterator, which reads its rows as they are wanted."""
    return {
        "from": _run(comparison.before),
        "to": _run(comparison.after),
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


def _run(run: Run) -> Shape:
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


def _rows(change: EvalChange, before: RunData, after: RunData, full: bool) -> Iterator[Shape]:
    for row in change.rows if full else change.broken_rows[:WORST]:
        old, new = both_sides(change, row, before, after)
        shown = new.row if after.has_outputs else old.row
        yield {
            "id": new.row.id,
            "input": shown.input,
            "expected": shown.expected or NULL,
            "from": _answer(old),
            "to": _answer(new),
        }


def _answer(side: Side) -> Shape:
    """One trial's output and reasons, with the row's mean scores."""
    means, shape = grade_row(side.scorers, side.row).means, trial_shape(side.scorers, side.trial)
    scores = {name: each | {"score": means.get(name)} for name, each in shape["scores"].items()}
    return {"output": side.trial.output, "error": shape["error"], "scores": scores}
