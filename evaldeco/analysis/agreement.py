"""Set each of an eval's scorers against the labels that reviewers gave its outputs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaldeco.analysis.correction import corrected_pass_rate, labelled_pass_rate
from evaldeco.analysis.grading import decode_scores, passes, scores_by
from evaldeco.analysis.rates import PairCounts, Rate, matching_rate, rate
from evaldeco.analysis.sampling import Draw, RandomSample, drawing_order, drawn_trial, random_sample
from evaldeco.records.labels import EvalLabels, Label, PassOrFail, label_of
from evaldeco.records.rows import RowResult, RowScores, Trial, reason_in
from evaldeco.records.runs import EvalRecord, ScorerInfo
from evaldeco.records.source import RunData
from evaldeco.scorers.calibration import cohens_kappa

MIN_SAMPLE = 20


class LabelledOutput(NamedTuple):
    row: RowResult
    trial: Trial
    label: Label

    def reason(self, scorer: str) -> str:
        return reason_in((self.trial.scorer_metadata or {}).get(scorer))


@dataclass(frozen=True)
class ScorerAgreement:
    pairs: PairCounts
    """The pairs count every labelled output that the scorer scored, drawn or hand-picked."""
    disagreements: list[LabelledOutput]
    judged_pass_rate: Rate | None
    """The judged rate covers all of the run's outputs that the scorer scored."""
    labelled_pass_rate: Rate | None
    """The labelled and corrected rates come from the random sample, once it is large enough."""
    corrected_pass_rate: Rate | None

    @property
    def compared(self) -> int:
        return sum(self.pairs.values())

    @property
    def true_positive_rate(self) -> Rate | None:
        return matching_rate(self.pairs, "pass")

    @property
    def true_negative_rate(self) -> Rate | None:
        return matching_rate(self.pairs, "fail")

    @property
    def kappa(self) -> float | None:
        return cohens_kappa(self.pairs)


@dataclass(frozen=True)
class EvalAgreement:
    name: str
    outputs: list[LabelledOutput]
    outdated: int
    """So many rows have labels, but only for outputs that this run did not give."""
    sample: RandomSample
    waiting: int
    """So many labels were drawn at random, but lie beyond a gap in the sample."""
    scorers: dict[str, ScorerAgreement]


def eval_agreement(data: RunData, record: EvalRecord, labels: EvalLabels) -> EvalAgreement:
    name, rows = record.name, data.row_scores(record.name)
    labelled_rows = [data.result(name, row.position) for row in rows if row.id in labels]
    outputs = [output for row in labelled_rows for output in _labelled_outputs(name, row, labels)]
    sample = random_sample(data, name, drawing_order(data, name), labels)
    waiting = sum(output.label.random for output in outputs) - sample.labelled
    is_enough = sample.labelled >= labels_needed(sample, waiting) and not sample.ends_at_change
    sampled = sample.draws if is_enough else []
    scorers = {
        scorer.name: _scorer_agreement(scorer, rows, outputs, sampled)
        for scorer in record.definition.scorers
    }
    outdated = len(labelled_rows) - len({output.row.id for output in outputs})
    return EvalAgreement(name, outputs, outdated, sample, waiting, scorers)


def labels_needed(sample: RandomSample, waiting: int) -> int:
    """Return how many labels the sample must have to give a corrected pass rate.

    A sample that is only the short start of a longer review has missed, by luck, the kind of
    output that the reviewer skipped.
    """
    return max(MIN_SAMPLE, waiting) if sample.next else 1


def verdict_of(scorer: ScorerInfo, trial: Trial) -> PassOrFail | None:
    """Return the scorer's verdict, or None where it skipped the output or had an error."""
    if (score := trial.scores.get(scorer.name)) is None:
        return None
    return "pass" if passes(score, scorer) else "fail"


def judged_pass_rate(scorer: ScorerInfo, rows: Sequence[RowScores]) -> Rate | None:
    """Return the share of outputs that the scorer passed. Trials of a row count as one draw."""
    passed = scored = scored_rows = 0
    for text, count in Counter(row.scores for row in rows).items():
        if scores := scores_by(scorer.name, decode_scores(text)):
            passed += count * sum(passes(score, scorer) for score in scores)
            scored += count * len(scores)
            scored_rows += count
    return rate(passed / scored * scored_rows, scored_rows) if scored else None


def _labelled_outputs(name: str, row: RowResult, labels: EvalLabels) -> Iterator[LabelledOutput]:
    """Yield each labelled output once, however many of the row's trials gave it."""
    seen = set()
    for trial in [drawn_trial(name, row), *row.trials]:
        if (label := label_of(labels, row, trial)) and label.output not in seen:
            seen.add(label.output)
            yield LabelledOutput(row, trial, label)


def _scorer_agreement(
    scorer: ScorerInfo,
    rows: Sequence[RowScores],
    outputs: list[LabelledOutput],
    sampled: list[Draw],
) -> ScorerAgreement:
    def pairs(labelled: Iterable[tuple[Label | None, Trial]]) -> PairCounts:
        """Count the pairs. Only a crash comes without a label."""
        return Counter(
            (label.verdict if label else "fail", verdict)
            for label, trial in labelled
            if (verdict := verdict_of(scorer, trial))
        )

    sample = pairs((draw.label, draw.trial) for draw in sampled)
    judged = judged_pass_rate(scorer, rows)
    return ScorerAgreement(
        pairs=pairs((output.label, output.trial) for output in outputs),
        disagreements=[
            output
            for output in outputs
            if verdict_of(scorer, output.trial) not in (None, output.label.verdict)
        ],
        judged_pass_rate=judged,
        labelled_pass_rate=labelled_pass_rate(sample),
        corrected_pass_rate=corrected_pass_rate(sample, judged) if judged else None,
    )
