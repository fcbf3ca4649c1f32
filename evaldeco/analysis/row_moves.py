"""Gather the evidence for each row's move on each scorer from its rechecks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from evaldeco.analysis.changes import EvalChange, RowChange, Standing, movement, spread_of
from evaldeco.analysis.grading import ROUNDING, decode_scores, scores_by
from evaldeco.analysis.pair_evidence import PairedFall
from evaldeco.analysis.row_evidence import MOST_TRIALS, Fall, deviation
from evaldeco.records.rows import Trial, TrialScores

Rechecks = Mapping[int, Sequence[Trial]]
"""One eval's further trials are kept by the position of their row."""


@dataclass(slots=True)
class RowMove:
    """One row moved on one scorer, and this much is known of the move."""

    change: EvalChange
    row: RowChange
    scorer: str
    fell: bool
    evidence: Fall
    lost: int
    pairs: PairedFall | None = None
    """Where both sides are rechecked, the pairs count in place of `evidence`."""
    standing: Standing = "flaky"
    rests_on_steadiness: bool = False
    """It is larger than any noise that the app has shown, which is all that speaks for it."""
    within_reach: bool = False
    """More rechecks could still confirm it."""
    depth: float = field(init=False)
    p_value: float = field(init=False)
    """A row's share of the false alarms is split among its scorers."""
    is_explained: bool = field(init=False)
    row_key: tuple[str, int] = field(init=False)
    _best_p_value: float | None = None

    def __post_init__(self) -> None:
        evidence = self.pairs or self.evidence
        self.depth, self.is_explained = evidence.depth, evidence.is_explained
        self.p_value = 1 if self.is_explained else evidence.p_value * len(self.change.scorers)
        self.row_key = self.change.after.name, self.row.after.position

    @property
    def scorer_key(self) -> tuple[str, str]:
        return self.row_key[0], self.scorer

    def could_reach(self, p_value: float) -> bool:
        """Say whether further trials could bring the move's p-value so low."""
        if len(self.evidence.after) >= MOST_TRIALS or self.evidence.p_value_floor > p_value:
            return False
        if self._best_p_value is None:
            self._best_p_value = self.evidence.best_p_value * len(self.change.scorers)
        return self._best_p_value <= p_value


class EvalMoves:
    """Keep one eval's moves up to date with the rechecks that have been shown to it."""

    def __init__(self, change: EvalChange, both_sides: bool) -> None:
        self.change, self.noise = change, change.spread
        self._both_sides = both_sides
        self._typical = {name: _typical_deviation(change, name) for name in change.scorers}
        self._moves: dict[int, list[RowMove]] = {}
        self._trials_seen: dict[int, int] = {}

    @property
    def moves(self) -> list[RowMove]:
        return [move for of_row in self._moves.values() for move in of_row]

    def catch_up(self, rechecks: Rechecks) -> None:
        for row in self.change.rows:
            position = row.after.position
            trials = rechecks.get(position, ())
            if self._trials_seen.get(position) != len(trials):
                self._trials_seen[position] = len(trials)
                self._moves[position] = self._of_row(row, trials)
                if trials:
                    self.noise = max(self.noise, _noise_in(row, trials))

    def _of_row(self, row: RowChange, trials: Sequence[Trial]) -> list[RowMove]:
        if self._both_sides:
            return [_with_pairs(m, trials) for m in _moves_of(self.change, row, (), self._typical)]
        return _moves_of(self.change, row, trials, self._typical)


def counted_scores(row: RowChange, trials: Sequence[Trial]) -> list[TrialScores]:
    """Return the scores of the rechecks that count.

    A crash counts only for a row that crashed in the run too, or an outage would confirm any row.
    """
    return [trial.scores for trial in trials if row.after.has_error or not trial.error]


def _typical_deviation(change: EvalChange, scorer: str) -> float:
    found = [deviation(row.moves[scorer][0]) for row in change.rows if scorer in row.moves]
    varying = sorted(each for each in found if each > ROUNDING)
    return varying[len(varying) // 2] if varying else 0


def _moves_of(
    change: EvalChange, row: RowChange, trials: Sequence[Trial], typical: Mapping[str, float]
) -> list[RowMove]:
    moves, again = [], counted_scores(row, trials)
    for scorer, (before, after) in row.moves.items():
        scores = scores_by(scorer, again)
        evidence = Fall(before, (*after, *scores), len(after), typical[scorer])
        if not (fell := movement((before, after)) < 0):
            old, new = [tuple([1 - score for score in side]) for side in evidence[:2]]
            evidence = Fall(old, new, len(after), typical[scorer])
        moves.append(RowMove(change, row, scorer, fell, evidence, len(trials) - len(scores)))
    return moves


def counted_pairs(row: RowChange, trials: Sequence[Trial]) -> list[tuple[TrialScores, TrialScores]]:
    """Return the base's and the run's scores of each recheck in which both count."""
    return [
        (trial.base.scores, trial.scores)
        for trial in trials
        if trial.base
        and (row.before.has_error or not trial.base.error)
        and (row.after.has_error or not trial.error)
    ]


def _with_pairs(move: RowMove, trials: Sequence[Trial]) -> RowMove:
    scores = (scores_by(move.scorer, pair) for pair in counted_pairs(move.row, trials))
    whole = [each for each in scores if len(each) == 2]
    pairs = tuple((old, new) if move.fell else (1 - old, 1 - new) for old, new in whole)
    evidence = PairedFall(move.evidence.before, move.evidence.after, pairs)
    return replace(move, pairs=evidence, lost=len(trials) - len(pairs))


def _noise_in(row: RowChange, trials: Sequence[Trial]) -> float:
    """Errors are not noise: one 503 must not put every other row in doubt."""
    own = [] if row.after.has_error else decode_scores(row.after.scores)
    return spread_of([*own, *(trial.scores for trial in trials if not trial.error)])
