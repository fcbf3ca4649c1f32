"""Rebuild a run from the rows in a file, working its totals out again."""

from typing import NamedTuple

import msgspec

from evaldeco.analysis.grading import scored_run
from evaldeco.analysis.tally import Tally
from evaldeco.records.metrics import MetricStats
from evaldeco.records.models import Models
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run
from evaldeco.records.source import RunInMemory


class EvalRows(NamedTuple):
    definition: EvalDefinition
    rows: list[RowResult]
    metrics: dict[str, MetricStats]
    """Metrics are kept as the file gives them, since taking them again needs the user's code."""
    models: Models
    """The models are kept too, since a file names them for the eval and not for each trial."""


def rebuilt_run(
    run: Run,
    evals: list[EvalRows],
    has_outputs: bool,
    rechecks: dict[str, dict[int, list[Trial]]] | None = None,
) -> RunInMemory:
    records = []
    for definition, rows, metrics, models in evals:
        tally = Tally(definition.scorers)
        tally.add(rows)
        totals = msgspec.structs.replace(tally.totals(), metrics=metrics, models=models)
        totals = totals if has_outputs else msgspec.structs.replace(totals, latency_ms=None)
        records.append(EvalRecord(definition, totals))
    by_name = {each.definition.name: dict(enumerate(each.rows)) for each in evals}
    return RunInMemory(
        scored_run(msgspec.structs.replace(run, evals=records)), by_name, has_outputs, rechecks
    )
