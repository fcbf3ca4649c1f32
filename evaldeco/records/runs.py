"""Define what is known of a run and its evals without reading their rows."""

import re
from typing import Any, Literal

from msgspec import Struct, field

from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError, suggest
from evaldeco.records.json_object import JsonObject
from evaldeco.records.metrics import MetricInfo, MetricStats, MetricTests
from evaldeco.records.models import Models
from evaldeco.records.rows import Failure, Spend

RunStatus = Literal["running", "complete", "incomplete"]


class ScorerInfo(Struct, JsonObject, frozen=True):
    name: str
    fingerprint: str = ""
    threshold: float | None = None
    description: str = ""


class EvalDefinition(Struct, frozen=True):
    name: str
    task_fingerprint: str = ""
    scorers: tuple[ScorerInfo, ...] = ()
    trials: int = 1
    min_score: float | None = None
    place: str = ""
    tags: tuple[str, ...] = ()
    params: dict[str, str] = {}
    max_errors: float = 0
    max_cost: float | None = None
    max_p95_ms: float | None = None
    file: str = ""
    """The eval is declared in this file, whose path starts at the project's root."""
    metrics: tuple[MetricInfo, ...] = ()


class ScorerStats(Struct, JsonObject, frozen=True):
    mean: float | None
    scored: int
    errors: int
    flaky: int
    stderr: float | None
    interval: tuple[float, float] | None
    pass_at_k: dict[str, float]
    pass_all_k: dict[str, float]


class ErrorGroup(Struct, frozen=True):
    scorer: str | None
    """The scorer is None where the task had the errors."""
    count: int
    row_id: str
    example: Failure


class Latency(Struct, JsonObject, frozen=True):
    p50: float
    p95: float


class Totals(Struct, frozen=True):
    score: float | None = None
    total_tests: int = 0
    failed: int = 0
    errors: int = 0
    """So many rows had an error in a trial."""
    errored_trials: int = 0
    flaky: int = 0
    stats: dict[str, ScorerStats] = {}
    error_groups: list[ErrorGroup] = []
    latency_ms: Latency | None = None
    task_spend: Spend | None = None
    judge_spend: Spend | None = None
    models: Models = {}
    cached_in_vain: list[str] = []
    """These bare `@cached` functions ran, and made no model request in any trial."""
    cache_hits: int = 0
    retries: int = 0
    reused: int = 0
    dataset_fingerprint: str = ""
    metrics: dict[str, MetricStats] = {}
    """The metrics are filled in once all of the eval's rows have run."""
    simulator_spend: Spend | None = None
    short: int | None = None
    """So many rows have a grade that is short. The first release did not count them."""

    @property
    def spends(self) -> tuple[Spend | None, ...]:
        return self.task_spend, self.judge_spend, self.simulator_spend


class EvalRecord(Struct, frozen=True):
    definition: EvalDefinition
    totals: Totals

    @property
    def name(self) -> str:
        return self.definition.name


class GitState(Struct, JsonObject, frozen=True):
    commit: str | None
    branch: str | None
    dirty: bool


class LoadError(Struct, JsonObject, frozen=True):
    message: str
    """The message begins with the file and line."""
    eval: str | None = None
    traceback: str = ""


class Selection(Struct, JsonObject, frozen=True, omit_defaults=True):
    """A selection says what a run was asked for, so that resuming it asks for the same."""

    patterns: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    limit: int | None = None
    failed: str | None = None
    options: dict[str, Any] = {}
    allow_missing: bool = False

    def picks_name(self, eval_name: str) -> bool:
        """Say whether the patterns let an eval of this name through."""
        return not self.patterns or any(_matches(each, eval_name) for each in self.patterns)


def _matches(pattern: str, name: str) -> bool:
    try:
        return pattern == name or re.search(pattern, name) is not None
    except re.error:  # It is the name of an eval with params, and no regex.
        return pattern in name


class Gating(Struct, frozen=True, omit_defaults=True):
    """A run keeps how it was held against its baseline, so that resuming it does the same."""

    gate: Gate | None = None
    max_rechecks: int | None = None
    commit: str | None = None
    """`--against` named this git revision, if it named one."""


class Origin(Struct, JsonObject, frozen=True):
    kind: Literal["resume", "rescore"]
    run_id: str
    mixed: bool = False
    """A resume was forced across a change, so the outputs come from two versions of the app."""


class BudgetUse(Struct, JsonObject, frozen=True):
    """A run with a `--budget` records how much of it was used."""

    dollars: float
    paid: float
    calls: int
    stopped: bool
    unpriced: str | None
    """This eval made a call of unknown cost, which `paid` therefore lacks."""


class Run(Struct, frozen=True):
    run_id: str
    status: RunStatus
    ok: bool = False
    note: str | None = None
    score: float | None = None
    started_at: str | None = None
    finished_at: str | None = None
    duration_ms: int | None = None
    partial: str | None = None
    """Rows were left out on purpose for this reason, such as "--limit 10"."""
    git: GitState | None = None
    origin: Origin | None = None
    against: str | None = None
    """`--against` named the run with this id. A baseline file's id is its path as typed."""
    against_file: str | None = None
    """If that was not a stored run, it was read from this absolute path."""
    gating: Gating = Gating()
    watched_since: str | None = None
    """If this run is one of a watcher's reruns, the watcher started at this time."""
    planned_rows: int | None = None
    """The run set out to do so many rows, if it lasted a while and they could be counted."""
    rechecked: dict[str, str] = {}
    """Each eval has a digest of the moves from the baseline that the rechecks looked into."""
    rechecks_both_sides: bool = False
    """Each recheck called the baseline's app too, and has that trial as its `base`."""
    is_auxiliary: bool = False
    """It was made only to compare with a git revision, so it is never `latest` or a default."""
    selection: Selection = field(default_factory=Selection)
    task_files: dict[str, dict[str, str]] = {}
    """Each eval has a hash of every file of the project that its task read."""
    metric_tests: dict[str, MetricTests] = {}
    """Each eval's metrics were tested against the baseline that `--against` named."""
    import_files: dict[str, str] = {}
    """Each file of the project that was read while importing it has its hash here."""
    variables: dict[str, str] = {}
    """Each environment variable that the import or a task read has its hash here."""
    budget: BudgetUse | None = None
    load_errors: list[LoadError] = []
    evals: list[EvalRecord] = []

    @property
    def label(self) -> str:
        commit = self.git.commit if self.is_auxiliary and self.git and not self.git.dirty else None
        return self.note or (commit[:10] if commit else self.run_id)

    @property
    def is_mixed(self) -> bool:
        return self.origin is not None and self.origin.mixed

    @property
    def is_whole(self) -> bool:
        """Say whether every row ran, so that the score can be set against other whole runs'."""
        return self.status == "complete" and not self.partial

    @property
    def total_tests(self) -> int:
        return sum(record.totals.total_tests for record in self.evals)

    def eval(self, name: str) -> EvalRecord | None:
        return next((record for record in self.evals if record.name == name), None)

    def eval_named(self, name: str) -> EvalRecord:
        if record := self.eval(name):
            return record
        names = [record.name for record in self.evals]
        raise EvaldecoError(
            f"Run {self.label} has no eval {name!r}.{suggest(name, names)} "
            f"It has: {', '.join(names)}."
        )
