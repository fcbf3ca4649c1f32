"""Check a metric's signature and options, and call a user's metric on stored values."""

import math
import reprlib
from collections import Counter
from functools import cache
from inspect import Parameter
from operator import itemgetter
from typing import Any

import msgspec
from msgspec import Raw

from evaldeco.analysis.measuring import BuiltIn, Counts, Measure, MetricError, output_json
from evaldeco.collect.binding import is_async, is_required, signature_of
from evaldeco.collect.bound_scorer import ROUNDING_SLACK, check_threshold_and_scale
from evaldeco.collect.settings import float_or_none
from evaldeco.dsl.metric import Metric
from evaldeco.errors import EvaldecoError, suggest
from evaldeco.metrics.classification import FormulaFunction
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.records.failures import failure_from
from evaldeco.records.metrics import MetricInfo
from evaldeco.records.restoring import Classes, Unrestorable, classes_in, recalled
from evaldeco.records.rows import NULL, RowResult
from evaldeco.records.values import classes_seen, encodable

OFFERED_TO_METRICS = ("inputs", "outputs", "expected", "metadata")


class BoundMetric:
    """A bound metric is one whose signature and options have been checked."""

    def __init__(self, part: Metric[..., Any]) -> None:
        self.part = part
        self.parameters = signature_of(part.function).parameters
        self._check()
        formula = part.function.formula if isinstance(part.function, FormulaFunction) else None
        code = msgspec.to_builtins(formula) if formula else part.function
        self.info = MetricInfo(
            name=encodable(part.name),
            fingerprint=fingerprint(code, part.scale and list(map(float, part.scale))),
            threshold=float_or_none(part.threshold),
            description=encodable(part.description),
            formula=formula,
        )

    def measure(self, classes: Classes) -> Measure:
        """Return the metric as a function of counts. `classes` are those of the eval's values."""
        if self.info.formula:
            return BuiltIn(self.info.formula)
        annotated = classes_in(each.annotation for each in self.parameters.values())
        return _UsersMeasure(self, {**classes_seen, **classes, **annotated})

    def _check(self) -> None:
        part = self.part
        label = f"{part.place}: metric {part.name!r}"
        if part.name == "<lambda>":
            raise EvaldecoError(
                f"{part.place}: a lambda needs a name to be a metric, since its name is its "
                'identity across runs. Write metrics={"my_name": lambda ...}.'
            )
        if is_async(part.function):
            raise EvaldecoError(f"{label} is async. A metric is a plain function, called often.")
        for name, parameter in self.parameters.items():
            can_be_given = (
                name in OFFERED_TO_METRICS and parameter.kind != Parameter.POSITIONAL_ONLY
            )
            if is_required(parameter) and not can_be_given:
                raise EvaldecoError(
                    f"{label} asks for {name!r}.{suggest(name, OFFERED_TO_METRICS)}\n"
                    f"A metric can take, by keyword: {', '.join(OFFERED_TO_METRICS)}."
                )
        check_threshold_and_scale(part.threshold, part.scale, label)
        if part.scale and isinstance(part.function, FormulaFunction):
            raise EvaldecoError(f"{label} is already from 0 to 1, and takes no scale.")


class _UsersMeasure:
    """Compute a user's metric, by rebuilding the lists of values that its function asks for."""

    def __init__(self, metric: BoundMetric, classes: Classes) -> None:
        self._part, self._classes = metric.part, classes
        self._asks = [name for name in OFFERED_TO_METRICS if name in metric.parameters]
        self._columns: dict[str, dict[int, Any]] = {
            name: {} for name in self._asks if name != "outputs"
        }
        self._stored: dict[bytes | None, bytes] = {}
        """Each output's JSON is kept by its key, with the content of its media if that is known."""
        self._output = cache(lambda key: self._restored(Raw(self._stored[key]), "output"))

    def row_key(self, row: RowResult) -> int:
        stored = {"inputs": row.input, "expected": row.expected, "metadata": row.metadata}
        for name, column in self._columns.items():
            if row.position not in column:
                column[row.position] = self._restored(stored[name] or NULL, name)
        return row.position

    def output_key(self, stored: bytes) -> bytes | None:
        key, compact = output_json(stored), msgspec.json.format(stored, indent=-1)
        self._stored[key] = max(self._stored.get(key, b""), compact, key=len)
        return key

    def value(self, counts: Counts) -> float:
        trials = sorted(counts, key=itemgetter(0))
        if max(counts.values()) > 1 or len(dict(trials)) < len(trials):  # Rows have several trials.
            trials = sorted(Counter(counts).elements(), key=lambda key: (key[0], key[1] or b""))
        lists = {
            name: [column[position] for position, _ in trials]
            for name, column in self._columns.items()
        }
        if "outputs" in self._asks:
            lists["outputs"] = list(map(self._output, map(itemgetter(1), trials)))
        try:
            returned = self._part.function(**lists)
        except (Exception, SystemExit) as error:
            failure = failure_from(error)
            raise MetricError(f"{failure.place or self._part.place}: {failure}") from None
        return self._scaled(returned)

    def _scaled(self, returned: Any) -> float:
        is_text_or_array = isinstance(returned, str) or getattr(returned, "ndim", 0) > 0
        if is_text_or_array or not hasattr(returned, "__float__") or math.isnan(returned):
            raise MetricError(f"it returned {reprlib.repr(returned)}, which is not a number.")
        worst, best = self._part.scale or (0, 1)
        value = (float(returned) - worst) / (best - worst)
        if not -ROUNDING_SLACK <= value <= 1 + ROUNDING_SLACK:
            raise MetricError(
                f"it returned {float(returned):g}, which is not from {worst:g} to {best:g}. "
                "For another range, pass scale=(worst, best)."
            )
        return min(max(value, 0.0), 1.0)

    def _restored(self, stored: Raw, what: str) -> Any:
        if isinstance(value := recalled(stored, self._classes, what), Unrestorable):
            raise MetricError(str(value))
        return value
