"""Define the JSON of a row and its trials."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct
from msgspec.structs import asdict

from evaldeco.analysis.grading import grade_row, status_of
from evaldeco.records.json_object import OMITTED, JsonObject
from evaldeco.records.rows import NULL, RowResult, Spend, Status, Trial
from evaldeco.records.runs import EvalRecord, ScorerInfo, Totals
from evaldeco.records.source import RunData

# A user's value passes through as unread JSON. The Python API restores it, as any type at all.
if TYPE_CHECKING:
    UserValue = Any
else:
    UserValue = Raw


class UsageShape(Struct, JsonObject):
    task: Spend | None
    judge: Spend | None
    simulator: Spend = OMITTED


def usage_shape(spender: Totals | Trial) -> UsageShape:
    return UsageShape(spender.task_spend, spender.judge_spend, spender.simulator_spend or OMITTED)


class ScoreShape(Struct, JsonObject, gc=False):
    score: float | None
    """The score is None where the scorer skipped the row or failed."""
    metadata: UserValue = NULL
    error: str = OMITTED


class TrialShape(Struct, JsonObject, kw_only=True, gc=False):
    output: UserValue
    error: str | None
    duration_ms: float
    attempts: int = OMITTED
    scores: dict[str, ScoreShape]
    traceback: str = OMITTED
    trace: UserValue = OMITTED
    usage: UsageShape = OMITTED
    cache_hits: int = OMITTED
    reused: bool = OMITTED


def trial_shape(scorers: Sequence[ScorerInfo], trial: Trial) -> TrialShape:
    shape = TrialShape(
        output=trial.output,
        error=None,
        duration_ms=trial.duration_ms,
        scores=_scores(scorers, trial),
    )
    _add_details(shape, trial)
    return shape


def _scores(scorers: Sequence[ScorerInfo], trial: Trial) -> dict[str, ScoreShape]:
    metadata = trial.scorer_metadata or {}
    return {
        each.name: ScoreShape(trial.scores.get(each.name), metadata.get(each.name, NULL))
        for each in scorers
    }


def _add_details(shape: TrialShape, trial: Trial) -> None:
    """Fill in the rest of a trial. Its error is the task's, or else the first scorer's."""
    shape.attempts = trial.attempts
    if trial.error:
        shape.error, shape.traceback = str(trial.error), trial.error.traceback
    elif trial.scorer_errors:
        for name, failure in trial.scorer_errors.items():
            shape.scores[name].error = str(failure)
        name, failure = next(iter(trial.scorer_errors.items()))
        shape.error, shape.traceback = f"scorer {name}: {failure}", failure.traceback
    if trial.trace:
        shape.trace, shape.usage = trial.trace, usage_shape(trial)
    if trial.cache_hits or trial.reused:
        shape.cache_hits, shape.reused = trial.cache_hits, trial.reused


class RecheckShape(TrialShape, kw_only=True):
    base: TrialShape = OMITTED
    """The git revision made this trial as the other half of the pair."""


def _recheck_shape(scorers: Sequence[ScorerInfo], trial: Trial) -> RecheckShape:
    base = trial_shape(scorers, trial.base) if trial.base else OMITTED
    return RecheckShape(**asdict(trial_shape(scorers, trial)), base=base)


class _RowHead(TrialShape):
    """These fields are positional, so that their keys are printed before the trial's."""

    id: str
    status: Status
    input: UserValue
    expected: UserValue
    metadata: UserValue


class RowShape(_RowHead, kw_only=True):
    """A row with several trials shows the first output and error, and the mean scores."""

    digest: str
    flaky: bool = OMITTED
    trials: list[TrialShape] = OMITTED
    rechecks: list[RecheckShape] = OMITTED


def row_shape(
    scorers: Sequence[ScorerInfo], row: RowResult, rechecks: Sequence[Trial] = ()
) -> RowShape:
    first = row.trials[0]
    shape = RowShape(
        id=row.id,
        status=status_of(scorers, row),
        input=row.input,
        expected=row.expected or NULL,
        metadata=row.metadata,
        output=first.output,
        error=None,
        duration_ms=row.duration_ms,
        scores=_scores(scorers, first),
        digest=row.digest,
    )
    if rechecks:
        shape.rechecks = [_recheck_shape(scorers, trial) for trial in rechecks]
    if len(row.trials) == 1:
        _add_details(shape, first)
        return shape
    grade = grade_row(scorers, row)
    shape.flaky = grade.flaky
    shape.trials = [trial_shape(scorers, trial) for trial in row.trials]
    if failed := [trial for trial in shape.trials if trial.error]:
        shape.error, shape.traceback = failed[0].error, failed[0].traceback
    for name, score in shape.scores.items():
        score.score = grade.means.get(name)
        score.error = next(filter(None, (trial.scores[name].error for trial in failed)), OMITTED)
    return shape


def row_shapes(data: RunData, record: EvalRecord, status: str | None = None) -> Iterator[RowShape]:
    """Yield an eval's rows in dataset order, or only those that have this status."""
    scorers, rechecks = record.definition.scorers, data.rechecks(record.name)
    for row in data.results(record.name):
        if not status or status_of(scorers, row) == status:
            yield row_shape(scorers, row, rechecks.get(row.position, ()))
