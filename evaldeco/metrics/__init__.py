"""These classifier metrics go in `eval_case(metrics=[...])`. Each equals scikit-learn's.

Use one as it is for the mean over all classes, or call it to choose: `recall("fraud")`.
"""

from typing import Any, Unpack, get_args

from evaldeco.dsl.metric import Metric, MetricOptions, metric
from evaldeco.errors import EvaldecoError, caller
from evaldeco.metrics.classification import FormulaFunction, class_of
from evaldeco.records.metrics import Average, Formula, MetricKind

__all__ = ["f1", "macro_f1", "precision", "recall"]

_AVERAGES = get_args(Average)


class _Family(Metric[..., Any]):
    """A family is the macro average of one kind of metric, and builds the others when called."""

    def __init__(self, kind: MetricKind) -> None:
        self._kind = kind
        super().__init__(**vars(self()))

    def __call__(
        self, *classes: object, average: Average = "macro", **options: Unpack[MetricOptions]
    ) -> Metric[..., float | None]:
        """Return the metric for one class, or averaged over several or all."""
        names = [class_of(each) for each in classes]
        if None in names or average not in _AVERAGES:
            raise EvaldecoError(
                f'{caller()}: {self._kind} takes classes, as in {self._kind}("fraud"), and an '
                f"average, which is one of: {', '.join(_AVERAGES)}."
            )
        formula = Formula(self._kind, average, tuple(dict.fromkeys(filter(None, names))))
        name = self._kind if len(formula.classes) == 1 else f"{average}_{self._kind}"
        if formula.classes:
            name += f"[{','.join(formula.classes)}]"
        return metric(Metric(FormulaFunction(formula), caller(), name), **options)


precision = _Family("precision")
"""Precision is the share of the predictions of a class that are right."""
recall = _Family("recall")
"""Recall is the share of the rows of a class that are predicted as that class."""
f1 = macro_f1 = _Family("f1")
"""F1 is the harmonic mean of precision and recall. Uncalled, it averages over all classes."""
