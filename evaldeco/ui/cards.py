"""A row made ready to show: by itself, or beside its counterpart in another run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evaldeco.analysis.compare import EvalChange, RowChange, telling_trials
from evaldeco.analysis.grading import grade_row
from evaldeco.analysis.outcomes import Move, move_between
from evaldeco.analysis.word_diff import Piece, answer_diff, word_diff
from evaldeco.records.rows import Grade, RowResult, Trial
from evaldeco.records.runs import ScorerInfo
from evaldeco.records.source import RunData, scores_json
from evaldeco.ui.values import decoded, text_of


class Passage(NamedTuple):
    pieces: list[Piece]
    kind: str
    """text, data or error. It tells "4" from 4."""

    @property
    def length(self) -> int:
        return sum(len(piece.text) for piece in self.pieces)


@dataclass(frozen=True)
class RowCard:
    row: RowResult
    scorers: Sequence[ScorerInfo]
    trial: Trial
    """The one whose output is shown."""
    move: Move | None = None

    @cached_property
    def grade(self) -> Grade:
        return grade_row(self.scorers, self.row)

    @property
    def answer(self) -> tuple[str, str]:
        error = self.trial.error
        return (text_of(str(error)), "error") if error else _read(decoded(self.trial.output))

    @property
    def beside_expected(self) -> tuple[Passage, Passage | None]:
        text, kind = self.answer
        if not self.row.expected:
            return Passage([Piece(text)], kind), None
        wanted, wanted_kind = _read(decoded(self.row.expected))
        ours, theirs = (
            ([Piece(text)], [Piece(wanted)]) if kind == "error" else answer_diff(text, wanted)
        )
        return Passage(ours, kind), Passage(theirs, wanted_kind)


@dataclass(frozen=True)
class PairCard:
    before: RowCard
    after: RowCard
    has_outputs: tuple[bool, bool] = (True, True)

    @property
    def source(self) -> RowResult | None:
        """The side that knows the input."""
        before, after = self.has_outputs
        return self.after.row if after else self.before.row if before else None

    @property
    def passages(self) -> list[Passage | None]:
        """None for a side that is a baseline file."""
        (old, old_kind), (new, new_kind) = self.before.answer, self.after.answer
        comparable = all(self.has_outputs) and "error" not in (old_kind, new_kind)
        pieces = word_diff(old, new) if comparable else ([Piece(old)], [Piece(new)])
        sides = zip(pieces, (old_kind, new_kind), self.has_outputs, strict=True)
        return [Passage(each, kind) if known else None for each, kind, known in sides]


def row_card(row: RowResult, scorers: Sequence[ScorerInfo], move: Move | None = None) -> RowCard:
    """Of several trials it shows the worst, unless the row was fixed."""
    _, trial = telling_trials(row, row, fell=not (move and move.kind == "fixed"))
    erred = (each for each in row.trials if each.error or each.scorer_errors)
    return RowCard(row, scorers, next(erred, trial), move)


def pair_card(change: EvalChange, row: RowChange, before: RunData, after: RunData) -> PairCard:
    old = before.result(change.before.name, row.before.position)
    new = after.result(change.after.name, row.after.position)
    old_trial, new_trial = telling_trials(old, new, fell=bool(row.fall))
    move = move_between(scores_json(old), scores_json(new))
    return PairCard(
        RowCard(old, change.before.definition.scorers, old_trial),
        RowCard(new, change.after.definition.scorers, new_trial, move),
        (before.has_outputs, after.has_outputs),
    )


def changed_rows(change: EvalChange) -> dict[str, list[RowChange]]:
    """The greatest change first."""
    fixed = sorted((row for row in change.rows if not row.fall), key=lambda row: -row.rise)
    return {"broke": change.broken_rows, "fixed": fixed}


def _read(value: Any) -> tuple[str, str]:
    return text_of(value), "text" if isinstance(value, str) else "data"
