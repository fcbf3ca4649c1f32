"""A row made ready to show: by itself, or beside its counterpart in another run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evaldeco.analysis.compare import EvalChange, RowChange, telling_trials
from evaldeco.analysis.grading import grade_row
from evaldeco.analysis.outcomes import Move, move_between
from evaldeco.analysis.word_diff import Piece, answer_diff, word_diff
from evaldeco.records.rows import Failure, Grade, RowResult, Trial
from evaldeco.records.runs import ScorerInfo
from evaldeco.records.source import RunData, scores_json
from evaldeco.reports.sides import both_sides
from evaldeco.ui.values import TEXT_LIMIT, decoded, text_of

Diff = Callable[[str, str], tuple[list[Piece], list[Piece]]]


class Passage(NamedTuple):
    pieces: list[Piece]
    kind: str
    """text, data or error. It tells "4" from 4."""

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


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

    @cached_property
    def answer(self) -> Any:
        return self.trial.error or decoded(self.trial.output)

    @property
    def beside_expected(self) -> tuple[Passage, Passage | None]:
        if not self.row.expected:
            return _passage(self.answer), None
        return _marked(self.answer, decoded(self.row.expected), answer_diff, TEXT_LIMIT)


@dataclass(frozen=True)
class PairCard:
    before: RowCard
    after: RowCard
    has_outputs: tuple[bool, bool] = (True, True)

    @property
    def source(self) -> RowResult | None:
        """The side that knows the input."""
        before, after = self.has_outputs
        if after:
            return self.after.row
        return self.before.row if before else None

    def passages(self, limit: int = TEXT_LIMIT) -> Sequence[Passage | None]:
        """None for a side that is a baseline file."""
        answers = self.before.answer, self.after.answer
        if all(self.has_outputs):
            return _marked(*answers, word_diff, limit)
        sides = zip(answers, self.has_outputs, strict=True)
        return [_passage(answer, limit) if known else None for answer, known in sides]


def row_card(row: RowResult, scorers: Sequence[ScorerInfo], move: Move | None = None) -> RowCard:
    """Of several trials it shows the worst, unless the row was fixed."""
    _, trial = telling_trials(row, row, fell=not (move and move.kind == "fixed"))
    erred = (each for each in row.trials if each.error or each.scorer_errors)
    return RowCard(row, scorers, next(erred, trial), move)


def pair_card(change: EvalChange, row: RowChange, before: RunData, after: RunData) -> PairCard:
    old, new = both_sides(change, row, before, after)
    move = move_between(scores_json(old.row), scores_json(new.row))
    return PairCard(RowCard(*old), RowCard(*new, move), (before.has_outputs, after.has_outputs))


def broke_and_fixed(change: EvalChange) -> dict[str, list[RowChange]]:
    """The greatest change first."""
    fixed = sorted((row for row in change.rows if not row.fall), key=lambda row: -row.rise)
    return {"broke": change.broken_rows, "fixed": fixed}


def _passage(value: Any, limit: int = TEXT_LIMIT) -> Passage:
    if isinstance(value, Failure):
        return Passage([Piece(text_of(str(value), limit))], "error")
    return Passage([Piece(text_of(value, limit))], "text" if isinstance(value, str) else "data")


def _marked(one: Any, other: Any, diff: Diff, limit: int) -> tuple[Passage, Passage]:
    left, right = _passage(one, limit), _passage(_in_order_of(one, other), limit)
    # Prose beside a structure, such as the expected tool calls, differs everywhere.
    kinds = {left.kind, right.kind}
    structured = isinstance(one, dict | list) or isinstance(other, dict | list)
    if "error" in kinds or (structured and "text" in kinds):
        return left, right
    pieces = diff(left.text, right.text)
    return Passage(pieces[0], left.kind), Passage(pieces[1], right.kind)


def _in_order_of(model: Any, value: Any) -> Any:
    """Keys in another order are no difference."""
    if isinstance(model, dict) and isinstance(value, dict):
        return {k: _in_order_of(model.get(k), value[k]) for k in model | value if k in value}
    if isinstance(model, list) and isinstance(value, list):
        return [*map(_in_order_of, model, value), *value[len(model) :]]
    return value
