"""Report how well each scorer agrees with the labels."""

from collections.abc import Iterator

from evaldeco.analysis.agreement import EvalAgreement, ScorerAgreement, labels_needed
from evaldeco.analysis.rates import Rate
from evaldeco.reports.document import BLANK, Block, Excerpt, Phrase, Table, line
from evaldeco.reports.wording import counted, cut_middle, score_text, value_text

SHOWN_DISAGREEMENTS = 5
_EXCERPT_LENGTH = 300


def agreement_report(agreement: EvalAgreement) -> Iterator[Block]:
    scorers = agreement.scorers
    yield line(Phrase(agreement.name, "strong"), "  ", labels_text(agreement))
    if agreement.outputs:
        yield Table(
            ["scorer", "compared", "true positive rate", "true negative rate", "kappa"],
            [
                _cells(
                    name,
                    f"{each.compared:,}",
                    _rate_text(each.true_positive_rate),
                    _rate_text(each.true_negative_rate),
                    kappa_text(each.kappa),
                )
                for name, each in scorers.items()
            ],
            numeric=frozenset({1, 4}),
        )
    if any(each.corrected_pass_rate for each in scorers.values()):
        yield BLANK
        yield Table(
            ["pass rate", "by the scorer", "by the sample alone", "corrected"],
            [
                _cells(
                    name,
                    _rate_text(each.judged_pass_rate),
                    _rate_text(each.labelled_pass_rate),
                    _rate_text(each.corrected_pass_rate),
                )
                for name, each in scorers.items()
            ],
        )
    yield from (line(Phrase(note, "quiet")) for note in sample_notes(agreement))
    for name, each in scorers.items():
        yield from _disagreements(name, each)
    yield BLANK


def labels_text(agreement: EvalAgreement) -> str:
    if not agreement.outputs:
        return "no labelled outputs"
    labelled = counted(len(agreement.outputs), "labelled output")
    return f"{labelled}, {agreement.sample.labelled:,} in the random sample"


def sample_notes(agreement: EvalAgreement) -> list[str]:
    """Return sentences that say why labels or a corrected pass rate are missing."""
    notes = []
    if agreement.outdated:
        notes.append(f"The output of {counted(agreement.outdated, 'labelled row')} has changed.")
    if agreement.sample.next and agreement.waiting:
        notes.append(
            "The sample ends at a drawn output that has no label, which leaves out "
            f"{counted(agreement.waiting, 'later label')}."
        )
    needed = labels_needed(agreement.sample, agreement.waiting)
    if agreement.sample.ends_at_change:
        notes.append("A corrected pass rate needs labels for the drawn outputs that changed.")
    elif agreement.sample.next and agreement.sample.labelled < needed:
        notes.append(f"A corrected pass rate needs a random sample of {needed:,}, or every row.")
    return notes


def kappa_text(kappa: float | None) -> str:
    return "-" if kappa is None else f"{kappa:.2f}"


def bounds_text(rate: Rate) -> str:
    return " to ".join(map(score_text, rate.interval))


def _rate_text(rate: Rate | None) -> str:
    return f"{score_text(rate.value)} ({bounds_text(rate)})" if rate else "-"


def _cells(*texts: str) -> list[Phrase]:
    return [Phrase(text) for text in texts]


def _disagreements(name: str, scorer: ScorerAgreement) -> Iterator[Block]:
    for each in scorer.disagreements[:SHOWN_DISAGREEMENTS]:
        row, trial, label = each
        yield BLANK
        yield line(
            Phrase(f"Row {row.id}", "strong"),
            f", trial {trial.number + 1}," if len(row.trials) > 1 else "",
            f" is labelled {label.verdict}, and {name} gave {score_text(trial.scores[name])}",
        )
        texts = {
            "input": value_text(row.input),
            "output": value_text(trial.output),
            "comment": label.comment,
            "reason": each.reason(name),
        }
        for title, text in texts.items():
            if text:
                yield Excerpt(title, cut_middle(text, _EXCERPT_LENGTH))
    if more := len(scorer.disagreements[SHOWN_DISAGREEMENTS:]):
        yield line(Phrase(f"The JSON has {counted(more, 'more disagreement')} of {name}.", "quiet"))
