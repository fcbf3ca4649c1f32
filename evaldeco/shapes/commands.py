"""Define the JSON that `run --json` prints under `--against` and under `--dry-run`."""

from msgspec import Struct

from evaldeco.records.json_object import OMITTED, JsonObject
from evaldeco.records.runs import LoadError
from evaldeco.shapes.diffs import DiffShape
from evaldeco.shapes.runs import EvalShape, RunShape


class GatedRunShape(RunShape[EvalShape], kw_only=True):
    diff: DiffShape
    stopped_early: bool = OMITTED
    calls_saved: int = OMITTED


class PlannedEvalShape(Struct, JsonObject, kw_only=True):
    name: str
    rows: int
    trials: int
    calls: int
    scorers: list[str]
    place: str
    estimated_cost: float | None
    estimated_seconds: float | None
    estimated_from: str | None


class DryRunShape(Struct, JsonObject, kw_only=True):
    dry_run: bool = True
    calls: int
    base_calls: int = OMITTED
    """Running the git revision of `--against` would add so many calls."""
    max_rechecks: int | None
    estimated_cost: float | None
    estimated_seconds: float | None
    evals: list[PlannedEvalShape]
    load_errors: list[LoadError]
