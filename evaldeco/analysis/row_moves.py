"""Gather the evidence for each row's move on each scorer from its rechecks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evaldeco.analysis.changes import EvalChange, RowChange, Standing, movement
from evaldeco.analysis.grading import ROUNDING, scores_by
from evaldeco.analysis.pair_evidence import PairedFall
from evaldeco.analysis.row_evidence import Fall, deviation
from evaldeco.records.rows import Trial, TrialScores


@dataclass(slots=True)
class RowMove:
    """One row's move on one scorer."""

    change: EvalChange
    row: RowChange
    scorer: str
    fell: bool
    evidence: Fall
    lost: int
    pairs: PairedFall | None = None
    """Where both sides are rechecked, this is the evidence that counts."""
    standing: Standing = "flaky"
    rests_on_steadiness: bool = False
    """It is larger than any noise that the app has shown, which is all that speaks for it."""
    within_reach: bool = False
    """More rechecks could still confirm it."""

    @property
    def row_key(self) -> tuple[str, int]:
        return self.change.after.name, self.row.after.position

    @property
    def scorer_key(self) -> tuple[str, str]:
        return self.change.after.name, self.scorer

    @property
    def depth(self) -> float:
        return (self.pairs or self.evidence).depth

    def p_value(self, *, at_best: bool = False) -> float:
        """A row's share of the false alarms is split among its scorers."""
        p_value = self.evidence.best_p_value if at_best else (self.pairs or self.evidence).p_value
        return p_value * len(self.change.scorers)


def counted_scores(row: RowChange, trials: Sequence[Trial]) -> list[TrialScores]:
    """A crash confirms only a row that crashed in the run too, or an outage would confirm any."""
    return [trial.scores for trial in trials if row.after.has_error or not trial.error]


def typical_deviation(change: EvalChange, scorer: str) -> float:
    found = [deviation(row.moves[scorer][0]) for row in change.rows if scorer in row.moves]
    varying = sorted(each for each in found if each > ROUNDING)
    return varying[len(varying) // 2] if varying else 0


def moves_of(
    change: EvalChange, row: RowChange, trials: Sequence[Trial], typical: Mapping[str, float]
) -> list[RowMove]:
    moves, again = [], counted_scores(row, trials)
    for scorer, (before, after) in row.moves.items():
        scores = scores_by(scorer, again)
        evidence = Fall(before, (*after, *scores), len(after), typical[scorer])
        if not (fell := movement((before, after)) < 0):
            old, new = (tuple(1 - score for score in side) for side in evidence[:2])
            evidence = evidence._replace(before=old, after=new)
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


def with_pairs(move: RowMove, trials: Sequence[Trial]) -> RowMove:
    scores = (scores_by(move.scorer, pair) for pair in counted_pairs(move.row, trials))
    whole = [each for each in scores if len(each) == 2]
    pairs = tuple((old, new) if move.fell else (1 - old, 1 - new) for old, new in whole)
    evidence = PairedFall(move.evidence.before, move.evidence.after, pairs)
    return replace(move, pairs=evidence, lost=len(trials) - len(pairs))
