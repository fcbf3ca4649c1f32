"""Files that stand for a run: a baseline, or the output of `show --full`."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from evaldeco.analysis.grading import decode_scores, refuse_if_unfit_as_baseline, scored_run
from evaldeco.analysis.tally import Tally
from evaldeco.errors import EvaldecoError
from evaldeco.records.metrics import MetricInfo, MetricState, MetricStats
from evaldeco.records.rows import ABSENT, NULL, Failure, RowResult, RowScores, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run, ScorerInfo
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.shapes.rows import RecheckShape, RowShape, TrialShape
from evaldeco.shapes.runs import FullEvalShape, RunShape

BASELINE_VERSION = 2
"""Format 2 adds metrics. A run without any is still written as format 1."""

_encode = msgspec.json.Encoder().encode


def baseline_lines(data: RunData) -> Iterator[bytes]:
    """Yield a row to a line, by id, with no time or run id, so that git shows only changes."""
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


class _BaselineRow(Struct, array_like=True):
    id: str
    digest: str
    scores: list[list[float | None]]
    """For each scorer, its score in each trial that it did not skip."""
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
    """The ids of the rows that had an error."""
    metrics: tuple[MetricInfo, ...] = ()
    metric_stats: dict[str, MetricStats] = {}
    rows: list[_BaselineRow] = []


class _Baseline(Struct):
    note: str | None
    partial: str | None
    evals: list[_BaselineEval]


def _by_scorer(row: RowScores, scorers: list[ScorerInfo]) -> list[list[float | None]]:
    trials = decode_scores(row.scores)
    return [
        # Sorted, since which trial got which score is chance, and no change.
        sorted(
            (t[each.name] for t in trials if each.name in t), key=lambda s: -1 if s is None else s
        )
        for each in scorers
    ]


def read_run_file(path: Path, name: str | None = None) -> RunInMemory:
    """Read a run. A baseline holds no run id, so it gets `name`, or else its path."""
    data = _read(path, name or str(path))
    data.file = str(path.absolute())
    return data


def _read(path: Path, name: str) -> RunInMemory:
    try:
        text = _utf8(path.read_bytes())
        version = msgspec.json.decode(text, type=dict[str, Raw]).get("evaldeco_baseline")
        if version is None:
            return _from_shown(msgspec.json.decode(text, type=RunShape[FullEvalShape]))
        if (number := msgspec.json.decode(version, type=int)) > BASELINE_VERSION:
            raise EvaldecoError(
                f"A newer evaldeco wrote {path} (format {number}; this one reads up to "
                f"{BASELINE_VERSION}). Upgrade evaldeco."
            )
        return _from_baseline(msgspec.json.decode(text, type=_Baseline), name)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise EvaldecoError(
            f"{path} is not a file from `export --format baseline` or `show --full`: {error}"
        ) from error


def _utf8(data: bytes) -> str:
    import json

    return data.decode(json.detect_encoding(data))  # PowerShell's `>` writes UTF-16.


def _from_baseline(baseline: _Baseline, name: str) -> RunInMemory:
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
        evals.append((definition, rows, each.metric_stats))
    run = Run(name, "complete", note=baseline.note, partial=baseline.partial)
    return _tallied(run, evals, has_outputs=False)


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


def _from_shown(shown: RunShape[FullEvalShape]) -> RunInMemory:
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
        rechecked={each.name: each.rechecked for each in shown.evals if each.rechecked},
        metric_tests={name: each.tests for name, each in metrics.items() if each.tests},
        rechecks_both_sides=any(each.rechecks_both_sides for each in shown.evals),
        selection=shown.selection,
        budget=shown.budget,
        load_errors=shown.load_errors,
    )
    evals, rechecks = [], {}
    for each in shown.evals:
        definition = EvalDefinition(
            each.name,
            each.task_fingerprint,
            tuple(each.scorers),
            each.trials,
            each.min_score,
            tags=tuple(each.tags),
            max_errors=each.max_errors,
            max_cost=each.max_cost,
            max_p95_ms=each.max_p95_ms,
            params=each.params,
            metrics=metrics[each.name].infos,
            file=each.file,
        )
        rows = [_shown_row(*numbered) for numbered in enumerate(each.results)]
        evals.append((definition, rows, metrics[each.name].stats))
        rechecks[each.name] = {
            position: _shown_trials(row.rechecks, first_number=each.trials)
            for position, row in enumerate(each.results)
            if row.rechecks
        }
    return _tallied(run, evals, has_outputs=True, rechecks=rechecks)


def _shown_row(position: int, row: RowShape) -> RowResult:
    trials = _shown_trials(row.trials or [row], first_number=0)
    return RowResult(position, row.id, row.digest, row.input, row.metadata, trials, row.expected)


def _shown_trials(shown: Sequence[TrialShape], first_number: int) -> list[Trial]:
    trials = []
    for number, trial in enumerate(shown, first_number):
        base = trial.base if isinstance(trial, RecheckShape) else None
        scores = {n: s for n, s in trial.scores.items() if s.score is not None or s.error}
        errors = {name: Failure("", each.error) for name, each in scores.items() if each.error}
        trials.append(
            Trial(
                output=trial.output,
                duration_ms=trial.duration_ms,
                scores={name: each.score for name, each in scores.items()},
                number=number,
                error=Failure("", trial.error) if trial.error and not errors else None,
                scorer_errors=errors or None,
                scorer_metadata={name: each.metadata for name, each in scores.items()},
                base=_shown_trials([base], number)[0] if base else None,
            )
        )
        if usage := trial.usage:
            last = trials[-1]
            last.task_spend, last.judge_spend = usage.task, usage.judge
            last.simulator_spend, last.trace = usage.simulator or None, trial.trace
            last.replayed = bool(usage.task and usage.task.replayed_calls)
    return trials


def _tallied(
    run: Run,
    evals: list[tuple[EvalDefinition, list[RowResult], dict[str, MetricStats]]],
    has_outputs: bool,
    rechecks: dict[str, dict[int, list[Trial]]] | None = None,
) -> RunInMemory:
    records = []
    for definition, rows, metrics in evals:
        tally = Tally(definition.scorers)
        tally.add(rows)
        totals = msgspec.structs.replace(tally.totals(), metrics=metrics)
        totals = totals if has_outputs else msgspec.structs.replace(totals, latency_ms=None)
        records.append(EvalRecord(definition, totals))
    by_name = {definition.name: dict(enumerate(rows)) for definition, rows, _ in evals}
    return RunInMemory(
        scored_run(msgspec.structs.replace(run, evals=records)), by_name, has_outputs, rechecks
    )
