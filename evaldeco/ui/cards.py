"""Make a row ready to show, by itself or beside its counterpart in another run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from evaldeco.analysis.call_changes import call_changes
from evaldeco.analysis.changes import EvalChange, RowChange
from evaldeco.analysis.grading import grade, grade_row
from evaldeco.analysis.outcomes import Move, move_of, telling_trial
from evaldeco.analysis.sides import both_sides
from evaldeco.records.rows import Grade, RowResult, Trial, reason_in
from evaldeco.records.runs import ScorerInfo
from evaldeco.records.source import RunData
from evaldeco.ui import passages
from evaldeco.ui.calls import CallsView
from evaldeco.ui.passages import Passage
from evaldeco.ui.values import decoded


@dataclass(frozen=True)
class RowCard:
    row: RowResult
    scorers: Sequence[ScorerInfo]
    trial: Trial
    """The card shows this trial's output."""
    move: Move | None = None

    @cached_property
    def grade(self) -> Grade:
        return grade_row(self.scorers, self.row)

    @property
    def trial_grade(self) -> Grade:
        trial = self.trial
        return grade(self.scorers, [trial.scores], bool(trial.error or trial.scorer_errors))

    @property
    def is_recheck(self) -> bool:
        return all(self.trial is not trial for trial in self.row.trials)

    def reasons(self, scorers: Collection[str]) -> dict[str, str]:
        """Return what these scorers said of the trial, where they gave a reason."""
        metadata = self.trial.scorer_metadata or {}
        said = ((name, reason_in(each)) for name, each in metadata.items() if name in scorers)
        return {name: reason for name, reason in said if reason}

    def showing(self, trial: Trial) -> "RowCard":
        return replace(self, trial=trial)

    @cached_property
    def answer(self) -> Any:
        return self.trial.error or decoded(self.trial.output)

    @property
    def beside_expected(self) -> Sequence[Passage | None]:
        if not self.row.expected:
            return passages.unmarked(self.answer), None
        return passages.beside_expected(self.answer, decoded(self.row.expected))


@dataclass(frozen=True)
class PairCard:
    before: RowCard
    after: RowCard
    has_outputs: tuple[bool, bool] = (True, True)

    @property
    def source(self) -> RowResult | None:
        """Return the side that knows the input."""
        before, after = self.has_outputs
        if after:
            return self.after.row
        return self.before.row if before else None

    @cached_property
    def calls(self) -> CallsView | None:
        changes = call_changes(self.before.trial, self.after.trial)
        return CallsView(changes) if changes else None

    def passages(self) -> Sequence[Passage | None]:
        """Return both outputs, with None for a side that is a baseline file."""
        answers = self.before.answer, self.after.answer
        if all(self.has_outputs):
            return passages.before_and_after(*answers)
        sides = zip(answers, self.has_outputs, strict=True)
        return [passages.unmarked(answer) if known else None for answer, known in sides]


def row_card(row: RowResult, scorers: Sequence[ScorerInfo], move: Move | None = None) -> RowCard:
    return RowCard(row, scorers, telling_trial(row, move), move)


def pair_card(change: EvalChange, row: RowChange, before: RunData, after: RunData) -> PairCard:
    old, new = both_sides(change, row, before, after)
    move = move_of(row)
    return PairCard(RowCard(*old), RowCard(*new, move), (before.has_outputs, after.has_outputs))
