"""Define the JSON that `agreement` and `label --next` print."""

from msgspec import Struct

from evaldeco.analysis.agreement import EvalAgreement, LabelledOutput, ScorerAgreement
from evaldeco.analysis.rates import Rate
from evaldeco.analysis.sampling import Draw
from evaldeco.records.json_object import JsonObject
from evaldeco.records.labels import PassOrFail
from evaldeco.records.rows import NULL
from evaldeco.shapes.rows import UserValue


class RateShape(Struct, JsonObject):
    value: float
    interval: tuple[float, float]


class LabelShape(Struct, JsonObject):
    id: str
    trial: int
    label: PassOrFail
    comment: str
    by: str
    random: bool


class DisagreementShape(LabelShape):
    score: float | None
    reason: str
    input: UserValue
    output: UserValue


class ScorerAgreementShape(Struct, JsonObject, kw_only=True):
    compared: int
    true_positive_rate: RateShape | None
    true_negative_rate: RateShape | None
    kappa: float | None
    judged_pass_rate: RateShape | None
    labelled_pass_rate: RateShape | None
    corrected_pass_rate: RateShape | None
    disagreements: list[DisagreementShape]


class EvalAgreementShape(Struct, JsonObject, kw_only=True):
    name: str
    labelled: int
    sampled: int
    waiting: int
    outdated: int
    scorers: dict[str, ScorerAgreementShape]
    labels: list[LabelShape]


class AgreementShape(Struct, JsonObject):
    run_id: str
    evals: list[EvalAgreementShape]


class DrawShape(Struct, JsonObject, kw_only=True):
    """A draw is shown without its scores, so that the judge does not sway the reviewer."""

    run_id: str
    eval: str
    id: str
    trial: int
    input: UserValue
    expected: UserValue
    output: UserValue


def draw_shape(run_id: str, eval_name: str, draw: Draw) -> DrawShape:
    return DrawShape(
        run_id=run_id,
        eval=eval_name,
        id=draw.row.id,
        trial=draw.trial.number + 1,
        input=draw.row.input,
        expected=draw.row.expected or NULL,
        output=draw.trial.output,
    )


def eval_agreement_shape(agreement: EvalAgreement) -> EvalAgreementShape:
    return EvalAgreementShape(
        name=agreement.name,
        labelled=len(agreement.outputs),
        sampled=agreement.sample.labelled,
        waiting=agreement.waiting,
        outdated=agreement.outdated,
        scorers={name: _scorer_shape(name, each) for name, each in agreement.scorers.items()},
        labels=list(map(_label_shape, agreement.outputs)),
    )


def _scorer_shape(name: str, scorer: ScorerAgreement) -> ScorerAgreementShape:
    return ScorerAgreementShape(
        compared=scorer.compared,
        true_positive_rate=_rate_shape(scorer.true_positive_rate),
        true_negative_rate=_rate_shape(scorer.true_negative_rate),
        kappa=scorer.kappa,
        judged_pass_rate=_rate_shape(scorer.judged_pass_rate),
        labelled_pass_rate=_rate_shape(scorer.labelled_pass_rate),
        corrected_pass_rate=_rate_shape(scorer.corrected_pass_rate),
        disagreements=[
            DisagreementShape(
                **_label_shape(each),
                score=each.trial.scores[name],
                reason=each.reason(name),
                input=each.row.input,
                output=each.trial.output,
            )
            for each in scorer.disagreements
        ],
    )


def _label_shape(output: LabelledOutput) -> LabelShape:
    row, trial, label = output
    return LabelShape(
        row.id, trial.number + 1, label.verdict, label.comment, label.by, label.random
    )


def _rate_shape(rate: Rate | None) -> RateShape | None:
    return RateShape(*rate) if rate else None
