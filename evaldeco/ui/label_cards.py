"""Build the Run and Row pages' cards of labels. A damaged labels file spoils only these."""

from typing import NamedTuple

from evaldeco.analysis.agreement import EvalAgreement, eval_agreement
from evaldeco.errors import EvaldecoError
from evaldeco.records.labels import Label, label_of
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.ui.cards import RowCard
from evaldeco.ui.visit import Visit


class AgreementCard(NamedTuple):
    agreement: EvalAgreement | None = None
    """There is no agreement where the eval has no labels, or the work is put off."""
    problem: str = ""


class LabelCard(NamedTuple):
    label: Label | None = None
    problem: str = ""


def agreement_card(visit: Visit, run: Run, record: EvalRecord) -> AgreementCard:
    token = visit.labels.change_token()  # It is read first, so that it is never the newer one.
    try:
        labels = visit.labels.of_eval(record.name)
    except EvaldecoError as error:
        return AgreementCard(problem=str(error))
    if not labels:
        return AgreementCard()
    key = ("agreement", record.name, token)
    return AgreementCard(
        visit.remembered(key, [run], lambda: eval_agreement(visit.data(run), record, labels))
    )


def label_card(visit: Visit, record: EvalRecord, card: RowCard) -> LabelCard:
    try:
        return LabelCard(label_of(visit.labels.of_eval(record.name), card.row, card.trial))
    except EvaldecoError as error:
        return LabelCard(problem=str(error))
