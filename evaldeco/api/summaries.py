"""Results as Python values, with the names that the command line's JSON uses."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from evaldeco.analysis.grading import eval_passed
from evaldeco.records.restoring import Unrestorable, restore
from evaldeco.records.runs import EvalRecord, RunStatus
from evaldeco.records.source import RunData
from evaldeco.records.values import classes_seen
from evaldeco.reports.notebook import notebook_html
from evaldeco.reports.run_report import evals_report, run_report
from evaldeco.reports.shapes import eval_shape, row_shape, run_shape
from evaldeco.reports.terminal import plain_text

_SCALARS = {str, int, float, bool, type(None)}


class Fields(dict[str, Any]):
    """A JSON object whose keys are also attributes: `row["output"]` or `row.output`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def to_python(shape: Any) -> Any:
    """A user's value comes back as it was where it can, and else as it was stored."""
    kind = type(shape)
    if kind is dict:
        return Fields({key: v if type(v) in _SCALARS else to_python(v) for key, v in shape.items()})
    if kind is msgspec.Raw:
        try:
            return restore(shape, classes_seen)
        except Unrestorable:
            return msgspec.json.decode(shape)
    if isinstance(shape, msgspec.Struct):
        return to_python(msgspec.structs.asdict(shape))
    return list(map(to_python, shape)) if isinstance(shape, list | tuple | Iterator) else shape


@dataclass(frozen=True, repr=False)
class EvalSummary:
    """One eval of a run. Its attributes are the keys of `evals[]` in `evaldeco show --full`."""

    name: str
    score: float | None
    total_tests: int
    failed: int
    errors: int
    flaky: int
    average_scores: dict[str, float | None]
    stats: dict[str, Fields]
    error_groups: list[Fields]
    latency_ms: Fields | None
    usage: Fields
    cache_hits: int
    retries: int
    reused: int
    trials: int
    min_score: float | None
    params: dict[str, str]
    tags: list[str]
    scorers: list[Fields]
    task_fingerprint: str
    dataset_fingerprint: str
    _data: RunData = field(compare=False)
    _record: EvalRecord = field(compare=False)

    @classmethod
    def of(cls, data: RunData, record: EvalRecord) -> "EvalSummary":
        return cls(**to_python(eval_shape(record)), _data=data, _record=record)

    @property
    def run_id(self) -> str:
        return self._data.run.run_id

    @property
    def ok(self) -> bool:
        """No row failed or had an error, and `min_score` was met."""
        return self._data.run.status == "complete" and eval_passed(self._record)

    @cached_property
    def results(self) -> list[Fields]:
        """The rows, in dataset order."""
        scorers = self._record.definition.scorers
        return [to_python(row_shape(scorers, row)) for row in self._data.results(self.name)]

    def records(self) -> list[dict[str, Any]]:
        """A flat dict for each row, ready for `pandas.DataFrame` or `polars.DataFrame`."""
        columns = ("id", "status", "input", "expected", "output", "error", "duration_ms")
        return [
            {
                "eval": self.name,
                **{column: row[column] for column in columns},
                **{f"scores.{name}": each["score"] for name, each in row["scores"].items()},
                **{f"metadata.{key}": value for key, value in (row["metadata"] or {}).items()},
            }
            for row in self.results
        ]

    def __repr__(self) -> str:
        return plain_text(evals_report([self._record])).rstrip()

    def _repr_html_(self) -> str:
        return notebook_html(evals_report([self._record]))


@dataclass(frozen=True, repr=False)
class RunSummary:
    """A whole run. Its attributes are the keys of `evaldeco show`."""

    run_id: str
    status: RunStatus
    ok: bool
    note: str | None
    score: float | None
    partial: str | None
    started_at: str | None
    finished_at: str | None
    duration_ms: int | None
    eval_count: int
    git: Fields | None
    origin: Fields | None
    load_errors: list[Fields]
    evals: list[EvalSummary]
    _data: RunData = field(compare=False)

    @classmethod
    def of(cls, data: RunData) -> "RunSummary":
        evals = [EvalSummary.of(data, record) for record in data.run.evals]
        return cls(**{**to_python(run_shape(data.run)), "evals": evals}, _data=data)

    def eval(self, name: str) -> EvalSummary:
        record = self._data.run.eval_named(name)
        return next(summary for summary in self.evals if summary.name == record.name)

    def records(self) -> list[dict[str, Any]]:
        return [record for summary in self.evals for record in summary.records()]

    def __repr__(self) -> str:
        return plain_text(run_report(self._data.run, None)).rstrip()

    def _repr_html_(self) -> str:
        return notebook_html(run_report(self._data.run, None))
