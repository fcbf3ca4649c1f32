"""Give results as Python values, with the names that the command line's JSON uses."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import msgspec

from evaldeco.analysis.grading import eval_passed
from evaldeco.analysis.variants import rankings
from evaldeco.records.json_object import json_fields
from evaldeco.records.restoring import Unrestorable, restore
from evaldeco.records.runs import EvalRecord
from evaldeco.records.source import RunData
from evaldeco.records.values import classes_seen
from evaldeco.reports.notebook import notebook_html
from evaldeco.reports.run_report import evals_report, run_report
from evaldeco.reports.terminal import plain_text
from evaldeco.reports.wording import budget_text
from evaldeco.shapes.rows import RowShape, row_shapes
from evaldeco.shapes.runs import EvalShape, RunShape, eval_shape, run_shape

if TYPE_CHECKING:
    from evaldeco.shapes.diffs import DiffShape

_SCALARS = {str, int, float, bool, type(None)}


class Fields(dict[str, Any]):
    """The keys of this JSON object are also attributes: `row["output"]` or `row.output`.

    Users get each shape as one of these, since pandas, `json.dumps` and `==` expect a dict.
    """

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self["from" if name == "from_" else name]
        except KeyError:
            raise AttributeError(name) from None


def to_python(shape: Any) -> Any:
    """Return a shape as `Fields`, with each user's value restored, or else as it was stored."""
    kind = type(shape)
    if kind is dict:
        return Fields({key: v if type(v) in _SCALARS else to_python(v) for key, v in shape.items()})
    if kind is msgspec.Raw:
        try:
            return restore(shape, classes_seen)
        except Unrestorable:
            return msgspec.json.decode(shape)
    if isinstance(shape, msgspec.Struct):
        return to_python(json_fields(shape))
    return list(map(to_python, shape)) if isinstance(shape, list | tuple | Iterator) else shape


def _same_values(summary: Any, other: Any) -> bool:
    """Return whether two summaries say the same, wherever their rows are kept."""
    return type(other) is type(summary) and all(
        summary[key] == other[key] for key in json_fields(summary) if not key.startswith("_")
    )


class EvalSummary(EvalShape, kw_only=True, dict=True, eq=False):
    """An eval's summary has the keys of `evals[]` in `show --full` as attributes."""

    _data: RunData
    _record: EvalRecord
    _gated: Any = None

    __eq__, __ne__ = _same_values, object.__ne__

    @classmethod
    def of(cls, data: RunData, record: EvalRecord) -> "EvalSummary":
        return cls(**to_python(eval_shape(record)), _data=data, _record=record)

    @property
    def run_id(self) -> str:
        return self._data.run.run_id

    @property
    def diff(self) -> "DiffShape":
        """Return the comparison with the baseline that `evaluate` was given as `against`."""
        if self._gated is None:
            raise AttributeError("A summary has a diff only from evaluate(..., against=...).")
        return cast("DiffShape", self._gated)

    @property
    def ok(self) -> bool:
        """Tell whether `evaldeco run` would exit 0: the rows, the limits and any gate passed."""
        if self._gated and (self.diff.has_regression or self.diff.no_verdict):
            return False
        return self._data.run.status == "complete" and eval_passed(self._record)

    @cached_property
    def results(self) -> list[RowShape]:
        """Return the eval's rows, in dataset order."""
        return list(map(to_python, row_shapes(self._data, self._record)))

    def records(self) -> list[dict[str, Any]]:
        """Return a flat dict for each row, ready for `pandas.DataFrame` or `polars.DataFrame`."""
        columns = ("id", "status", "input", "expected", "output", "error", "duration_ms")
        return [
            {
                "eval": self.name,
                **{column: row[column] for column in columns},
                **{f"scores.{name}": each.score for name, each in row.scores.items()},
                **{f"metadata.{key}": value for key, value in (row.metadata or {}).items()},
            }
            for row in self.results
        ]

    def __repr__(self) -> str:
        text = plain_text(evals_report([self._record])).rstrip()
        if budget := self._data.run.budget:
            text += f"\n{budget_text(budget)}"
        return f"{text}\n\n{self._gated!r}" if self._gated else text

    def _repr_html_(self) -> str:
        return notebook_html(evals_report([self._record]))


class RunSummary(RunShape[EvalSummary], kw_only=True, eq=False):
    """A run's summary has the keys of `evaldeco show` as attributes."""

    _data: RunData

    __eq__, __ne__ = _same_values, object.__ne__

    @classmethod
    def of(cls, data: RunData) -> "RunSummary":
        evals = [EvalSummary.of(data, record) for record in data.run.evals]
        shape = run_shape(data.run, [], rankings(data))
        return cls(**{**to_python(shape), "evals": evals}, _data=data)

    def eval(self, name: str) -> EvalSummary:
        """Return the eval of this name."""
        record = self._data.run.eval_named(name)
        return next(summary for summary in self.evals if summary.name == record.name)

    def records(self) -> list[dict[str, Any]]:
        """Return a flat dict for each row of every eval."""
        return [record for summary in self.evals for record in summary.records()]

    def __repr__(self) -> str:
        return plain_text(run_report(self._data, None)).rstrip()

    def _repr_html_(self) -> str:
        return notebook_html(run_report(self._data, None))
