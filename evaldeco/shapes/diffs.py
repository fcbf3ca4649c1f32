"""Define the JSON of a comparison, as `diff` prints it."""

from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Struct

from evaldeco.analysis.advice import advice
from evaldeco.analysis.call_changes import Part, call_changes
from evaldeco.analysis.changes import EvalChange, ScorerChange, Standing
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.gathering import gatherings
from evaldeco.analysis.grading import grade_row
from evaldeco.analysis.model_changes import model_changes
from evaldeco.analysis.sides import Side, both_sides
from evaldeco.analysis.tally import total_spend
from evaldeco.dsl.options import Gate
from evaldeco.records.json_object import OMITTED, JsonObject
from evaldeco.records.rows import NULL
from evaldeco.records.runs import Latency, Run, RunStatus
from evaldeco.records.source import RunData
from evaldeco.shapes.rows import ScoreShape, UsageShape, UserValue, trial_shape, usage_shape
from evaldeco.shapes.runs import streamed

WORST = 10
RESCORE_HINT = "The scorer's code changed. `evaldeco rescore REF` scores a stored run with today's."

Value = TypeVar("Value")


class _HasFrom(Struct, JsonObject, rename={"from_": "from"}):
    """A shape with this base has the key `from`, which Python reserves and so spells `from_`."""


class FromTo(_HasFrom, Generic[Value]):
    from_: Value
    to: Value


class SideShape(Struct, JsonObject):
    """A side has one trial's output and reasons, with the row's mean scores."""

    output: UserValue
    error: str | None
    scores: dict[str, ScoreShape]


def _side_shape(side: Side) -> SideShape:
    means, trial = grade_row(side.scorers, side.row).means, trial_shape(side.scorers, side.trial)
    for name, each in trial.scores.items():
        each.score = means.get(name)
    return SideShape(trial.output, trial.error, trial.scores)


class EvidenceShape(_HasFrom):
    """The evidence is one scorer's trial scores in FROM, and in TO with its rechecks."""

    scorer: str
    from_: list[float]
    to: list[float]


class CallDifferenceShape(_HasFrom):
    call: int
    part: Part
    name: str | None
    role: str | None
    line: int | None
    from_: str | None
    to: str | None


def _call_difference_shapes(old: Side, new: Side) -> list[CallDifferenceShape] | None:
    if (changes := call_changes(old.trial, new.trial)) is None:
        return None
    return [
        CallDifferenceShape(d.call, d.part, d.name, d.role, d.line, d.before, d.after)
        for d in changes.differences
    ]


class GatheringShape(Struct, JsonObject):
    """A gathering is a metadata value that many of the broken rows have."""

    key: str
    value: str | int | float | bool
    broken: int
    all_broken: int
    rows: int
    all_rows: int


class RowChangeShape(_HasFrom):
    id: str
    standing: Standing | None
    evidence: EvidenceShape
    input: UserValue
    expected: UserValue
    from_: SideShape
    to: SideShape
    call_differences: list[CallDifferenceShape] | None


def _row_change_shapes(
    change: EvalChange, before: RunData, after: RunData, full: bool
) -> Iterator[RowChangeShape]:
    for row in change.rows if full else change.broken_rows[:WORST]:
        old, new = both_sides(change, row, before, after)
        shown = new.row if after.has_outputs else old.row
        yield RowChangeShape(
            id=new.row.id,
            standing=row.standing,
            evidence=EvidenceShape(row.scorer, list(row.evidence[0]), list(row.evidence[1])),
            input=shown.input,
            expected=shown.expected or NULL,
            from_=_side_shape(old),
            to=_side_shape(new),
            call_differences=_call_difference_shapes(old, new),
        )


class ScorerChangeShape(_HasFrom, kw_only=True):
    from_: float | None
    to: float | None
    delta: float | None
    broke: int
    fixed: int
    confirmed_broke: int | None
    confirmed_fixed: int | None
    stderr: float | None
    p_value: float
    verdict: str
    regressed: bool
    detectable_drop: float | None
    lost: int
    newly_skipped: int
    code_changed: bool
    hint: str = OMITTED


def _scorer_change_shape(change: ScorerChange) -> ScorerChangeShape:
    return ScorerChangeShape(
        from_=change.before,
        to=change.after,
        delta=change.delta,
        broke=change.broke,
        fixed=change.fixed,
        confirmed_broke=change.confirmed_broke,
        confirmed_fixed=change.confirmed_fixed,
        stderr=change.test.stderr,
        p_value=change.test.p_value,
        verdict=change.verdict,
        regressed=change.regressed,
        detectable_drop=change.detectable_drop,
        lost=change.lost,
        newly_skipped=change.newly_skipped,
        code_changed=change.code_changed,
        hint=RESCORE_HINT if change.code_changed else OMITTED,
    )


class PairingShape(Struct, JsonObject):
    paired: int
    added: int
    removed: int
    edited: int


class EvalChangeShape(Struct, JsonObject, kw_only=True):
    name: str
    delta: float | None
    basis: Literal["paired rows", "whole means"]
    rows: PairingShape
    changed: list[str]
    scorers: dict[str, ScorerChangeShape]
    scorers_added: list[str]
    scorers_removed: list[str]
    metrics: dict[str, ScorerChangeShape]
    metrics_removed: list[str]
    latency_ms: FromTo[Latency | None]
    usage: FromTo[UsageShape]
    model_changes: dict[str, FromTo[list[Any]]]
    gathered: list[GatheringShape]
    worst: list[RowChangeShape]


def _eval_change_shape(
    change: EvalChange, before: RunData, after: RunData, full: bool
) -> EvalChangeShape:
    pairing, old, new = change.pairing, change.before.totals, change.after.totals
    return EvalChangeShape(
        name=change.name,
        delta=change.delta,
        basis="paired rows" if pairing.pairs else "whole means",
        rows=PairingShape(len(pairing.pairs), pairing.added, pairing.removed, pairing.edited),
        changed=change.changed,
        scorers={name: _scorer_change_shape(each) for name, each in change.scorers.items()},
        scorers_added=change.scorers_added,
        scorers_removed=change.scorers_removed,
        metrics={name: _scorer_change_shape(each) for name, each in change.metrics.items()},
        metrics_removed=change.metrics_removed,
        latency_ms=FromTo(old.latency_ms, new.latency_ms),
        usage=FromTo(usage_shape(old), usage_shape(new)),
        model_changes={
            each.name: FromTo(each.before, each.after)
            for each in model_changes(old.models, new.models)
        },
        gathered=[GatheringShape(*each) for each in gatherings(change, after)],
        worst=streamed(_row_change_shapes(change, before, after, full)),
    )


class ComparedRunShape(Struct, JsonObject):
    run_id: str
    note: str | None
    status: RunStatus
    partial: str | None


def _compared_run_shape(run: Run) -> ComparedRunShape:
    return ComparedRunShape(run.run_id, run.note, run.status, run.partial)


class RechecksShape(Struct, JsonObject, kw_only=True):
    """Rechecks are summed up by their trials, and by how many fallen rows have each standing."""

    trials: int
    usage: UsageShape
    confirmed: int
    flaky: int
    in_doubt: int
    unexplained: int


def _rechecks_shape(comparison: Comparison) -> RechecksShape:
    trials = comparison.recheck_trials
    task = total_spend(trial.task_spend for trial in trials)
    judge = total_spend(trial.judge_spend for trial in trials)
    simulator = total_spend(trial.simulator_spend for trial in trials)
    rows = {standing: len(comparison.fallen_rows(standing)) for standing in get_args(Standing)}
    return RechecksShape(
        trials=len(trials), usage=UsageShape(task, judge, simulator or OMITTED), **rows
    )


class DiffShape(_HasFrom, kw_only=True):
    from_: ComparedRunShape
    to: ComparedRunShape
    gate: Gate
    has_regression: bool
    no_verdict: list[str]
    advice: list[str]
    rechecks: RechecksShape | None
    score_delta: float | None
    evals: list[EvalChangeShape]
    added: list[str]
    removed: list[str]
    better: str | None
    """Of two variants, this names the one that is better beyond noise."""


def diff_shape(
    comparison: Comparison, before: RunData, after: RunData, full: bool = False
) -> DiffShape:
    """Return the comparison. Its rows are read as they are printed, so keep both runs open."""
    return DiffShape(
        from_=_compared_run_shape(comparison.before),
        to=_compared_run_shape(comparison.after),
        gate=comparison.gate,
        has_regression=comparison.has_regression,
        no_verdict=comparison.no_verdict,
        advice=advice(comparison),
        rechecks=None if comparison.rechecks is None else _rechecks_shape(comparison),
        score_delta=comparison.score_delta,
        evals=[_eval_change_shape(change, before, after, full) for change in comparison.evals],
        added=comparison.added,
        removed=comparison.removed,
        better=comparison.better,
    )
