"""How one row did, and how it moved from one run to another."""

from typing import Literal, NamedTuple

from evaldeco.analysis.compare import movement, paired_scores
from evaldeco.analysis.grading import decode_scores, mean
from evaldeco.records.rows import Grade, RowResult, Trial

Outcome = Literal["passed", "short", "wrong", "failed", "error", "unscored"]


class Move(NamedTuple):
    kind: Literal["broke", "fixed", "same", "new", "edited"]
    delta: float | None = None
    """The mean over the scorers that scored the row both times."""
    scorers: frozenset[str] = frozenset()
    """The scorers that fell, if the row broke, or that rose, if it was fixed."""


def outcome_of(grade: Grade) -> Outcome:
    """Refine the status, by which a wrong answer is `ok` unless its scorer has a threshold."""
    if grade.status != "ok":
        return grade.status
    if grade.score is None:
        return "unscored"
    return "passed" if not grade.short else "short" if grade.score else "wrong"


def move_between(before: str, after: str) -> Move:
    """Compare the `scores` of one row in two runs. The row broke if any scorer fell."""
    old, new = decode_scores(before), decode_scores(after)
    pairs = {name: paired_scores(name, old, new) for name in set().union(*new)}
    moves = {name: movement(pair) for name, pair in pairs.items() if all(pair)}
    delta = mean(moves.values())
    if fell := frozenset(name for name, move in moves.items() if move < 0):
        return Move("broke", delta, fell)
    if rose := frozenset(name for name, move in moves.items() if move > 0):
        return Move("fixed", delta, rose)
    return Move("same", delta)


def telling_trial(row: RowResult, move: Move | None, *, earlier: bool = False) -> Trial:
    """Return the trial that shows the row's move best, going by the scorers that moved.

    `earlier` says that `row` is the baseline's side. Of a row that did not move, return the worst.
    """
    if not (move and move.scorers):
        erred = [trial for trial in row.trials if trial.error or trial.scorer_errors]
        return min(erred or row.trials, key=lambda trial: mean(trial.scores.values()) or 0)
    scores = [mean(map(trial.scores.get, move.scorers)) for trial in row.trials]
    choose = max if (move.kind == "broke") == earlier else min
    return row.trials[scores.index(choose(score for score in scores if score is not None))]
