"""How one row did, and how it moved from one run to another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from evaldeco.analysis.compare import movement, paired_scores
from evaldeco.analysis.grading import decode_scores, mean
from evaldeco.records.rows import Grade

Outcome = Literal["passed", "short", "wrong", "failed", "error", "unscored"]


class Move(NamedTuple):
    kind: Literal["broke", "fixed", "same", "new", "edited"]
    delta: float | None = None
    """The mean over the scorers that scored the row both times."""


def outcome_of(grade: Grade) -> Outcome:
    """Finer than the status, by which a wrong answer is `ok` unless its scorer has a threshold."""
    if grade.status != "ok":
        return grade.status
    if grade.score is None:
        return "unscored"
    return "passed" if not grade.short else "short" if grade.score else "wrong"


def move_between(before: str, after: str) -> Move:
    """From the `scores` of one row in two runs. It broke if any scorer fell."""
    old, new = decode_scores(before), decode_scores(after)
    names = {name for trial in new for name in trial}
    pairs = [paired_scores(name, old, new) for name in names]
    moves = [movement(pair) for pair in pairs if all(pair)]
    kind: Literal["broke", "fixed", "same"] = (
        "broke" if min(moves, default=0) < 0 else "fixed" if any(moves) else "same"
    )
    return Move(kind, mean(moves))


def moves_along(sightings: Sequence[tuple[str, str]]) -> list[Move]:
    """For a row's (digest, scores) in successive runs, each one's move from the one before."""
    moves = [Move("new")] * bool(sightings)
    for (old_digest, old), (digest, new) in pairwise(sightings):
        moves.append(move_between(old, new) if digest == old_digest else Move("edited"))
    return moves
