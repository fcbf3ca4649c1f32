"""Define the JSON of a run and its evals, as `list` and `show` print it."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar, cast

from msgspec import Struct, field, json
from msgspec.structs import asdict

from evaldeco.analysis.limits import missed_limits
from evaldeco.analysis.variants import Ranking
from evaldeco.records.json_object import OMITTED, JsonObject
from evaldeco.records.metrics import MetricState, MetricStats
from evaldeco.records.models import Models
from evaldeco.records.runs import (
    BudgetUse,
    EvalRecord,
    GitState,
    Latency,
    LoadError,
    Origin,
    Run,
    RunStatus,
    ScorerInfo,
    ScorerStats,
    Selection,
)
from evaldeco.shapes.rows import RowShape, UsageShape, usage_shape
from evaldeco.shapes.variants import RankingShape, ranking_shape

Item = TypeVar("Item")


def streamed(items: Iterator[Item]) -> list[Item]:
    """Let an iterator stand for a JSON list, so that its items are read as they are printed."""
    return cast(list[Item], items)


class ErrorGroupShape(Struct, JsonObject):
    scorer: str | None
    """The scorer is None where the task had the errors."""
    count: int
    error: str
    place: str | None
    row_id: str


class MetricShape(Struct, JsonObject):
    value: float | None
    interval: tuple[float, float] | None
    threshold: float | None
    error: str | None


def _metric_shapes(record: EvalRecord) -> dict[str, MetricShape]:
    shapes = {}
    for info in record.definition.metrics:
        stats = record.totals.metrics.get(info.name, MetricStats())
        shapes[info.name] = MetricShape(stats.value, stats.interval, info.threshold, stats.error)
    return shapes


class EvalShape(Struct, JsonObject, kw_only=True):
    name: str
    score: float | None
    total_tests: int
    failed: int
    errors: int
    flaky: int
    average_scores: dict[str, float | None]
    stats: dict[str, ScorerStats]
    metrics: dict[str, MetricShape] = {}
    error_groups: list[ErrorGroupShape]
    latency_ms: Latency | None
    usage: UsageShape
    models: Models = {}
    cached_in_vain: list[str] = []
    cache_hits: int
    retries: int
    reused: int
    trials: int
    min_score: float | None
    max_errors: float = 0
    max_cost: float | None = None
    max_p95_ms: float | None = None
    missed_limits: list[str] = []
    file: str = ""
    params: dict[str, str]
    tags: list[str]
    scorers: list[ScorerInfo]
    task_fingerprint: str
    dataset_fingerprint: str


def eval_shape(record: EvalRecord) -> EvalShape:
    definition, totals = record.definition, record.totals
    return EvalShape(
        name=definition.name,
        score=totals.score,
        total_tests=totals.total_tests,
        failed=totals.failed,
        errors=totals.errors,
        flaky=totals.flaky,
        average_scores={name: stats.mean for name, stats in totals.stats.items()},
        stats=totals.stats,
        metrics=_metric_shapes(record),
        error_groups=[
            ErrorGroupShape(
                scorer=group.scorer,
                count=group.count,
                error=str(group.example),
                place=group.example.place or None,
                row_id=group.row_id,
            )
            for group in totals.error_groups
        ],
        latency_ms=totals.latency_ms,
        usage=usage_shape(totals),
        models=totals.models,
        cached_in_vain=totals.cached_in_vain,
        cache_hits=totals.cache_hits,
        retries=totals.retries,
        reused=totals.reused,
        trials=definition.trials,
        min_score=definition.min_score,
        max_errors=definition.max_errors,
        max_cost=definition.max_cost,
        max_p95_ms=definition.max_p95_ms,
        missed_limits=[limit.option for limit in missed_limits(record)],
        file=definition.file,
        params=definition.params,
        tags=list(definition.tags),
        scorers=list(definition.scorers),
        task_fingerprint=definition.task_fingerprint,
        dataset_fingerprint=totals.dataset_fingerprint,
    )


class FullEvalShape(EvalShape, kw_only=True):
    rechecked: str = OMITTED
    rechecks_both_sides: bool = OMITTED
    metric_state: str = OMITTED
    """The `MetricState` is given as JSON, so that the file can stand for the run."""
    results: list[RowShape]


def full_eval_shape(run: Run, record: EvalRecord, rows: Iterator[RowShape]) -> FullEvalShape:
    rechecked = run.rechecked.get(record.name, OMITTED)
    state = MetricState(
        record.definition.metrics, record.totals.metrics, run.metric_tests.get(record.name)
    )
    return FullEvalShape(
        **asdict(eval_shape(record)),
        rechecked=rechecked,
        rechecks_both_sides=run.rechecks_both_sides or OMITTED,
        metric_state=json.encode(state).decode() if state.infos else OMITTED,
        results=streamed(rows),
    )


class ListedRunShape(Struct, JsonObject, kw_only=True):
    run_id: str
    status: RunStatus
    ok: bool
    note: str | None
    score: float | None
    partial: str | None
    started_at: str | None
    duration_ms: int | None
    eval_count: int


def listed_run_shape(run: Run) -> ListedRunShape:
    return ListedRunShape(
        run_id=run.run_id,
        status=run.status,
        ok=run.ok,
        note=run.note,
        score=run.score,
        partial=run.partial,
        started_at=run.started_at,
        duration_ms=run.duration_ms,
        eval_count=len(run.evals),
    )


Eval = TypeVar("Eval", bound=EvalShape)


class RunShape(ListedRunShape, Generic[Eval], kw_only=True):
    finished_at: str | None
    git: GitState | None
    origin: Origin | None
    selection: Selection = field(default_factory=Selection)
    budget: BudgetUse | None = None
    variants: list[RankingShape] = []
    load_errors: list[LoadError]
    evals: list[Eval]


def run_shape(
    run: Run, evals: list[EvalShape] | None = None, rankings: Sequence[Ranking] = ()
) -> RunShape[EvalShape]:
    """Return the run with the given evals, or else with all of its own, without their rows."""
    return RunShape(
        **asdict(listed_run_shape(run)),
        finished_at=run.finished_at,
        git=run.git,
        origin=run.origin,
        selection=run.selection,
        budget=run.budget,
        variants=list(map(ranking_shape, rankings)),
        load_errors=run.load_errors,
        evals=list(map(eval_shape, run.evals)) if evals is None else evals,
    )
