"""Write and read a baseline file, which keeps a run's scores in a form that suits git."""

from collections.abc import Iterator
from itertools import zip_longest

import msgspec
from msgspec import Raw, Struct

from evaldeco.analysis.grading import decode_scores, refuse_if_unfit_as_baseline
from evaldeco.records.metrics import MetricInfo, MetricStats
from evaldeco.records.rows import ABSENT, NULL, Failure, RowResult, RowScores, Trial
from evaldeco.records.runs import EvalDefinition, Run, ScorerInfo
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.store.rebuilding import EvalRows, rebuilt_run

BASELINE_VERSION = 2
"""Format 2 adds metrics. A run without any is still written as format 1."""

_encode = msgspec.json.Encoder().encode


class _BaselineRow(Struct, array_like=True):
    id: str
    digest: str
    scores: list[list[float | None]]
    """Each scorer has a list, with its score in each trial that it did not skip."""
    outputs: list[Raw] = []
    """An eval with metrics also keeps its outputs and expected values, which they are taken on."""
    expected: Raw = ABSENT


class _BaselineEval(Struct, omit_defaults=True):
    name: str
    task_fingerprint: str
    trials: int
    scorers: list[ScorerInfo]
    file: str = ""
    tags: tuple[str, ...] = ()
    errors: list[str] = []
    """The rows with these ids had an error."""
    metrics: tuple[MetricInfo, ...] = ()
    metric_stats: dict[str, MetricStats] = {}
    rows: list[_BaselineRow] = []


class _Baseline(Struct):
    note: str | None
    partial: str | None
    evals: list[_BaselineEval]


def baseline_lines(data: RunData) -> Iterator[bytes]:
    """Yield the file. It has a line a row and no time or run id, so git shows only changes."""
    run = data.run
    refuse_if_unfit_as_baseline(run)
    version = 2 if any(record.definition.metrics for record in run.evals) else 1
    header = {"evaldeco_baseline": version, "note": run.note, "partial": run.partial}
    yield _encode(header)[:-1] + b',"evals":[\n'
    for index, record in enumerate(sorted(run.evals, key=lambda record: record.name)):
        definition = record.definition
        scorers = [msgspec.structs.replace(each, description="") for each in definition.scorers]
        rows = sorted(data.row_scores(record.name), key=lambda row: row.id)
        head = _BaselineEval(
            definition.name,
            definition.task_fingerprint,
            definition.trials,
            scorers,
            file=definition.file,
            tags=definition.tags,
            errors=[row.id for row in rows if row.has_error],
            metrics=tuple(msgspec.structs.replace(m, description="") for m in definition.metrics),
            metric_stats=record.totals.metrics,
        )
        lines = {row.position: (row.id, row.digest, _by_scorer(row, scorers)) for row in rows}
        values = {
            row.position: (sorted((t.output for t in row.trials), key=bytes), row.expected or NULL)
            for row in (data.results(record.name) if definition.metrics else ())
        }
        yield (b"," if index else b"") + _encode(head)[:-1] + b',"rows":[\n'
        yield b",\n".join(_encode(line + values.get(at, ())) for at, line in lines.items())
        yield b"\n]}\n"
    yield b"]}\n"


def _by_scorer(row: RowScores, scorers: list[ScorerInfo]) -> list[list[float | None]]:
    trials = decode_scores(row.scores)
    return [
        # Sorted, since which trial got which score is chance, and no change.
        sorted(
            (t[each.name] for t in trials if each.name in t), key=lambda s: -1 if s is None else s
        )
        for each in scorers
    ]


def run_from_baseline(text: str, name: str) -> RunInMemory:
    baseline = msgspec.json.decode(text, type=_Baseline)
    evals = []
    for each in baseline.evals:
        definition = EvalDefinition(
            each.name,
            each.task_fingerprint,
            tuple(each.scorers),
            each.trials,
            tags=each.tags,
            file=each.file,
            metrics=each.metrics,
        )
        rows = [
            RowResult(
                position,
                row.id,
                row.digest,
                NULL,
                NULL,
                _trials_of(row, each.scorers),
                row.expected,
            )
            for position, row in enumerate(each.rows)
        ]
        errors = set(each.errors)
        for row in rows:
            if row.id in errors and not row.has_error:
                row.trials[0].error = Failure("", "the task failed")
        evals.append(EvalRows(definition, rows, each.metric_stats, models={}))
    run = Run(name, "complete", note=baseline.note, partial=baseline.partial)
    return rebuilt_run(run, evals, has_outputs=False)


def _trials_of(row: _BaselineRow, scorers: list[ScorerInfo]) -> list[Trial]:
    columns = [[(s.name, x) for x in each] for s, each in zip(scorers, row.scores, strict=True)]
    trials = []
    for number, cells in enumerate(list(zip_longest(*columns)) or [()]):
        scores = dict(filter(None, cells))
        if not all(score is None or 0 <= score <= 1 for score in scores.values()):
            raise ValueError(f"row {row.id!r} has a score outside 0 to 1")
        errors = {name: Failure("", "the scorer failed") for name in scores if scores[name] is None}
        trials.append(Trial(NULL, 0, scores, number, scorer_errors=errors or None))
    trials += [Trial(NULL, 0, {}, number) for number in range(len(trials), len(row.outputs))]
    for trial, output in zip(trials, row.outputs, strict=False):
        trial.output = output
    return trials
