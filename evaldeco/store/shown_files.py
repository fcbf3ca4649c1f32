"""Read the output of `show --full` back as a run."""

from collections.abc import Sequence

import msgspec

from evaldeco.records.metrics import MetricInfo, MetricState
from evaldeco.records.rows import Failure, RowResult, Trial
from evaldeco.records.runs import EvalDefinition, Run
from evaldeco.records.source import RunInMemory
from evaldeco.shapes.rows import RecheckShape, RowShape, TrialShape
from evaldeco.shapes.runs import FullEvalShape, RunShape
from evaldeco.store.rebuilding import EvalRows, rebuilt_run


def run_from_shown(text: str) -> RunInMemory:
    shown = msgspec.json.decode(text, type=RunShape[FullEvalShape])
    metrics = {
        each.name: msgspec.json.decode(each.metric_state or "{}", type=MetricState)
        for each in shown.evals
    }
    lacks_rows = any(len(each.results) < each.total_tests for each in shown.evals)
    run = Run(
        run_id=shown.run_id,
        status=shown.status,
        note=shown.note,
        started_at=shown.started_at,
        finished_at=shown.finished_at,
        duration_ms=shown.duration_ms,
        partial="a file with some of the rows" if lacks_rows else shown.partial,
        git=shown.git,
        origin=shown.origin,
        rechecked={each.name: each.rechecked for each in shown.evals if each.rechecked},
        metric_tests={name: each.tests for name, each in metrics.items() if each.tests},
        rechecks_both_sides=any(each.rechecks_both_sides for each in shown.evals),
        selection=shown.selection,
        budget=shown.budget,
        load_errors=shown.load_errors,
    )
    evals, rechecks = [], {}
    for each in shown.evals:
        definition = _shown_definition(each, metrics[each.name].infos)
        rows = [_shown_row(*numbered) for numbered in enumerate(each.results)]
        evals.append(EvalRows(definition, rows, metrics[each.name].stats, each.models))
        rechecks[each.name] = {
            position: _shown_trials(row.rechecks, first_number=each.trials)
            for position, row in enumerate(each.results)
            if row.rechecks
        }
    return rebuilt_run(run, evals, has_outputs=True, rechecks=rechecks)


def _shown_definition(shown: FullEvalShape, metrics: tuple[MetricInfo, ...]) -> EvalDefinition:
    return EvalDefinition(
        shown.name,
        shown.task_fingerprint,
        tuple(shown.scorers),
        shown.trials,
        shown.min_score,
        tags=tuple(shown.tags),
        max_errors=shown.max_errors,
        max_cost=shown.max_cost,
        max_p95_ms=shown.max_p95_ms,
        params=shown.params,
        metrics=metrics,
        file=shown.file,
    )


def _shown_row(position: int, row: RowShape) -> RowResult:
    trials = _shown_trials(row.trials or [row], first_number=0)
    return RowResult(position, row.id, row.digest, row.input, row.metadata, trials, row.expected)


def _shown_trials(shown: Sequence[TrialShape], first_number: int) -> list[Trial]:
    return [_shown_trial(each, number) for number, each in enumerate(shown, first_number)]


def _shown_trial(shown: TrialShape, number: int) -> Trial:
    base = shown.base if isinstance(shown, RecheckShape) else None
    scores = {n: s for n, s in shown.scores.items() if s.score is not None or s.error}
    errors = {name: Failure("", each.error) for name, each in scores.items() if each.error}
    trial = Trial(
        output=shown.output,
        duration_ms=shown.duration_ms,
        scores={name: each.score for name, each in scores.items()},
        number=number,
        error=Failure("", shown.error) if shown.error and not errors else None,
        scorer_errors=errors or None,
        scorer_metadata={name: each.metadata for name, each in scores.items()},
        base=_shown_trial(base, number) if base else None,
    )
    if usage := shown.usage:
        trial.task_spend, trial.judge_spend = usage.task, usage.judge
        trial.simulator_spend, trial.trace = usage.simulator or None, shown.trace
        trial.replayed = bool(usage.task and usage.task.replayed_calls)
    return trial
