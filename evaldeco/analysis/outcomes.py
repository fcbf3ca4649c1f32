"""Say how one row did, and how it moved from one run to another."""

from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from evaldeco.analysis.changes import EvalChange, RowChange, movement, paired_scores
from evaldeco.analysis.grading import decode_scores, mean
from evaldeco.records.rows import Grade, RowResult, Trial

Outcome = Literal["passed", "short", "wrong", "failed", "error", "unscored"]
ChangeKind = Literal["broke", "in_doubt", "flaky", "fixed"]


class Move(NamedTuple):
    kind: ChangeKind | Literal["same", "new", "edited"]
    delta: float | None = None
    """The delta is the mean move of the scorers that scored the row both times."""
    scorers: frozenset[str] = frozenset()
    """These scorers fell if the row broke, or rose if it was fixed."""
    change: RowChange | None = None
    """The comparison gives this account of the move, with what any rechecks found."""


def outcome_of(grade: Grade) -> Outcome:
    """Refine the status, by which a wrong answer is `ok` unless its scorer has a threshold."""
    if grade.status != "ok":
        return grade.status
    if grade.score is None:
        return "unscored"
    if not grade.short:
        return "passed"
    return "short" if grade.score else "wrong"


def kind_of(row: RowChange) -> ChangeKind:
    """Classify a row that moved. One that proved flaky neither broke nor was fixed."""
    if row.standing == "flaky":
        return "flaky"
    if not row.fall:
        return "fixed"
    return "in_doubt" if row.standing == "in_doubt" else "broke"


def rows_by_kind(change: EvalChange) -> dict[ChangeKind, list[RowChange]]:
    """Sort the rows that moved by kind. Confirmed rows lead, and then the greatest changes."""
    kinds: dict[ChangeKind, list[RowChange]] = {kind: [] for kind in get_args(ChangeKind)}
    for row in change.rows:
        kinds[kind_of(row)].append(row)
    kinds["fixed"].sort(key=lambda row: -row.rise)
    return kinds


def move_of(row: RowChange) -> Move:
    delta, fell, rose = _moves_between(row.before.scores, row.after.scores)
    scorers = frozenset({row.scorer}) if row.standing == "confirmed" else fell or rose
    return Move(kind_of(row), delta, scorers, row)


@lru_cache(maxsize=1024)
def _moves_between(before: str, after: str) -> tuple[float | None, frozenset[str], frozenset[str]]:
    """Return a row's mean move between two `scores`, and the scorers that fell and that rose."""
    old, new = decode_scores(before), decode_scores(after)
    pairs = {name: paired_scores(name, old, new) for name in set().union(*new)}
    moves = {name: movement(pair) for name, pair in pairs.items() if all(pair)}
    fell = frozenset(name for name, move in moves.items() if move < 0)
    return mean(moves.values()), fell, frozenset(name for name in moves if moves[name] > 0)


def telling_trial(row: RowResult, move: Move | None, *, earlier: bool = False) -> Trial:
    """Return the trial that shows the row's move best, going by the scorers that moved.

    `earlier` says that `row` is the baseline's side. Of a row that did not move, return the worst.
    """
    if not (move and move.change):
        erred = [trial for trial in row.trials if trial.error or trial.scorer_errors]
        return min(erred or row.trials, key=lambda trial: mean(trial.scores.values()) or 0)
    scores = [mean(map(trial.scores.get, move.scorers)) for trial in row.trials]
    choose = max if bool(move.change.fall) == earlier else min
    return row.trials[scores.index(choose(score for score in scores if score is not None))]
