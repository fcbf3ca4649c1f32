"""Estimate the dollars and the time of a run from an earlier run of the same evals."""

from collections.abc import Iterable
from itertools import islice
from math import ceil
from typing import NamedTuple

from evaldeco.analysis.grading import mean
from evaldeco.analysis.tally import total_spend
from evaldeco.records.model_calls import calls_in
from evaldeco.records.rows import Trial
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData

ROWS_TIMED = 200


class Estimate(NamedTuple):
    run_id: str
    """The estimate comes from this run."""
    cost: float | None
    seconds: float | None


def run_to_estimate_from(runs: Iterable[Run], eval_name: str) -> Run | None:
    """Return the first run in which the eval mostly worked, preferring one that timed it."""
    usable = [
        (run, record.totals)
        for run in runs
        if (record := run.eval(eval_name)) and 2 * record.totals.errors < record.totals.total_tests
    ]
    timed = [run for run, totals in usable if totals.latency_ms]
    return next(iter(timed or [run for run, _ in usable]), None)


def estimate(
    earlier: RunData, eval_name: str, calls: int, concurrency: int, rate_limit: float | None
) -> Estimate:
    """Return what so many trials would take, if none were replayed."""
    record = earlier.run.eval_named(eval_name)
    spend, cost = total_spend(record.totals.spends), None
    if spend and spend.cost is not None:
        cost = spend.cost * calls / (record.totals.total_tests * record.definition.trials)
    rows = islice(earlier.results(eval_name), ROWS_TIMED)
    each_ms = mean(_whole_ms(trial) for row in rows for trial in row.trials if not trial.replayed)
    if each_ms is None:
        return Estimate(earlier.run.run_id, cost, None)
    paced = 60 * calls / rate_limit if rate_limit else 0
    return Estimate(
        earlier.run.run_id, cost, max(ceil(calls / concurrency) * each_ms / 1000, paced)
    )


def _whole_ms(trial: Trial) -> float:
    """Return the time of the task, and of the model calls that its latency leaves out."""
    calls = calls_in(trial.trace)
    return trial.duration_ms + sum(call.duration_ms or 0 for call in calls.judge + calls.simulator)
