"""Grade a row from its trials, and score a run from its evals."""

from collections.abc import Iterable, Sequence
from math import fsum

import msgspec

from evaldeco.analysis.limits import missed_limits
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import Grade, RowResult, Status, TrialScores
from evaldeco.records.runs import EvalRecord, Run, ScorerInfo

ROUNDING = 1e-9
"""Scores closer than this are equal."""

decode_scores = msgspec.json.Decoder(list[TrialScores]).decode


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def mean_score(scores: Sequence[float]) -> float:
    """Return the mean of one or more scores. Unlike `mean`, it allows for no missing value."""
    return fsum(scores) / len(scores)


def scores_by(scorer: str, trials: Sequence[TrialScores]) -> list[float]:
    return [score for trial in trials if (score := trial.get(scorer)) is not None]


def lost_by(scorer: str, trials: Sequence[TrialScores]) -> bool:
    """Say whether the scorer's own error cost a trial its score."""
    return any(trial.get(scorer, 0) is None for trial in trials)


def passes(score: float, scorer: ScorerInfo) -> bool:
    return score + ROUNDING >= (1 if scorer.threshold is None else scorer.threshold)


def disagree(scores: Sequence[float]) -> bool:
    return len(scores) > 1 and max(scores) - min(scores) > ROUNDING


def grade(scorers: Sequence[ScorerInfo], trials: Sequence[TrialScores], error: bool) -> Grade:
    means = {}
    failed = flaky = short = False
    for scorer in scorers:
        if scores := scores_by(scorer.name, trials):
            means[scorer.name] = average = fsum(scores) / len(scores)
            flaky = flaky or disagree(scores)
            if not passes(average, scorer):
                short = True
                failed = failed or scorer.threshold is not None
    status: Status = "error" if error else "failed" if failed else "ok"
    return Grade(status, mean(means.values()), means, flaky, short)


def grade_row(scorers: Sequence[ScorerInfo], row: RowResult) -> Grade:
    return grade(scorers, [trial.scores for trial in row.trials], row.has_error)


def status_of(scorers: Sequence[ScorerInfo], row: RowResult) -> Status:
    """Return the grade's status alone, in which only a scorer with a threshold has a say."""
    if deciding := [scorer for scorer in scorers if scorer.threshold is not None]:
        return grade_row(deciding, row).status
    return "error" if row.has_error else "ok"


def has_too_many_errors(record: EvalRecord) -> bool:
    totals, definition = record.totals, record.definition
    allowed = definition.max_errors * totals.total_tests * definition.trials
    # The first release counted only the rows.
    return max(totals.errored_trials, totals.errors) > allowed + ROUNDING


def misses_min_score(record: EvalRecord) -> bool:
    needed, score = record.definition.min_score, record.totals.score
    if needed is None or not record.totals.total_tests:
        return False
    return score is None or score + ROUNDING < needed


def failed_metrics(record: EvalRecord) -> dict[str, str]:
    """Return, by name, why a metric fails its eval: it had an error, or is under its threshold."""
    failed = {}
    for info in record.definition.metrics:
        stats = record.totals.metrics.get(info.name)
        if stats and stats.error:
            failed[info.name] = f"failed: {stats.error}"
        elif stats and info.threshold and (stats.value or 0) + ROUNDING < info.threshold:
            failed[info.name] = f"is under its threshold of {info.threshold:g}"
    return failed


def eval_passed(record: EvalRecord) -> bool:
    falls_short = (
        record.totals.failed
        or misses_min_score(record)
        or missed_limits(record)
        or failed_metrics(record)
    )
    return not (falls_short or has_too_many_errors(record))


def refuse_if_unfit_as_baseline(run: Run) -> None:
    """Raise if the run is no baseline, since a gate that could not fail is worse than none."""
    reasons = [] if run.status == "complete" else [f"is {run.status}"]
    if run.load_errors:
        reasons.append("had load errors")
    reasons += [
        f"has no score above 0 in {record.name}, where every row had an error"
        for record in run.evals
        if not record.totals.score and record.totals.errors == record.totals.total_tests > 0
    ]
    way_on = f"`evaldeco run --resume {run.run_id}` runs what it lacks."
    if run.is_auxiliary:  # Today's app cannot resume it.
        way_on = "Name another revision or, if the cause has passed, try this one again."
    for reason in reasons:
        raise EvaldecoError(f"Run {run.label} {reason}, so it cannot be a baseline. {way_on}")


def scored_run(run: Run) -> Run:
    """Return the run with its `score` and `ok` brought up to date with its evals."""
    whole = run.status == "complete" and not run.load_errors and run.total_tests > 0
    ok = whole and all(map(eval_passed, run.evals))
    score = mean(record.totals.score for record in run.evals)
    return msgspec.structs.replace(run, ok=ok, score=score)
