"""Find where, in a row's scores over many runs, it broke and was fixed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from evaldeco.analysis.grading import ROUNDING, mean, passes
from evaldeco.analysis.outcomes import Move
from evaldeco.records.runs import ScorerInfo

LEAST_MOVE = 0.1
"""A smaller move is marked only if it crosses a threshold, so that jitter cannot bury a break."""


class ScoresInRun(NamedTuple):
    """One row had these mean scores in one run."""

    run_id: str
    digest: str
    scorers: Sequence[ScorerInfo]
    means: dict[str, float]
    reused_from: str | None
    """That run made the output, where this one only rescored or resumed it."""


def moves_along(readings: Iterable[ScoresInRun]) -> Iterator[Move]:
    """Yield the row's move in each run, oldest first.

    A score is set against the level that its scorer had after its last marked move. So a run in
    which the scorer failed is passed over, and a slow slide is marked once it adds up.
    """
    levels: dict[str, float] = {}
    digest = None
    runs_of_newest_output: set[str] = set()
    for reading in readings:
        if reading.reused_from is None:
            runs_of_newest_output.clear()
        elif digest is not None and reading.reused_from not in runs_of_newest_output:
            yield Move("same")  # An old output says nothing of how the app has changed since.
            continue
        runs_of_newest_output.add(reading.run_id)
        if reading.digest == digest:
            move = _move_from(levels, reading)
            levels = reading.means | levels if move.kind == "same" else levels | reading.means
        else:
            move = Move("new" if digest is None else "edited")
            digest, levels = reading.digest, reading.means
        yield move


def _move_from(levels: dict[str, float], reading: ScoresInRun) -> Move:
    moves = []
    for scorer in reading.scorers:
        if scorer.name in levels and scorer.name in reading.means:
            was, now = levels[scorer.name], reading.means[scorer.name]
            crossed = scorer.threshold is not None and passes(was, scorer) != passes(now, scorer)
            if crossed or abs(now - was) + ROUNDING >= LEAST_MOVE:
                moves.append(now - was)
    if not moves:
        return Move("same")
    return Move("broke" if min(moves) < 0 else "fixed", mean(moves))
