"""Tell the rows that broke from those that are flaky, and say which need another call.

docs/statistics.md gives the argument for each bound.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from evaldeco.analysis.changes import EvalChange, RowChange, ScorerChange, Standing
from evaldeco.analysis.grading import ROUNDING
from evaldeco.analysis.pair_evidence import MOST_PAIRS
from evaldeco.analysis.row_evidence import CHECKPOINTS
from evaldeco.analysis.row_moves import (
    EvalMoves,
    Rechecks,
    RowMove,
    counted_pairs,
    counted_scores,
)

# Of the 5% of false alarms, the means get 4% and one row alone 0.6%. Two rows or more are
# confirmed by Benjamini and Hochberg's rule, which by chance finds so many in under 0.4% of runs.
MEAN_ALPHA = 0.04
LONE_ROW_ALPHA = 0.006
FALSE_DISCOVERY_RATE = 0.04

STEADY_REPEATS = 10
"""An app shows no noise once its moves have repeated so many times in all."""
DOUBTFUL_TRIALS = 3
"""A row that no recheck could confirm gets so many new trials, to see whether it is flaky."""
FEW_ROWS = 10
"""Rows that the verdict does not wait for are rechecked only if they are so few."""
MOST_LOST = 5
"""A row is given up on once so many of its rechecks have failed to give a score."""

PAIRS_A_TRIAL = 3
"""Every fall needs a pair before it can be dismissed, and a noisy app's rows may all fall."""

_GRAVITY: dict[Standing, int] = {"confirmed": 0, "unexplained": 1, "in_doubt": 2, "flaky": 3}


class Wanted(NamedTuple):
    """The row at this position needs so many more trials."""

    eval: str
    position: int
    trials: int


class Weigher:
    """A weigher weighs a comparison's rechecks. Each time, it reads only rows with new trials.

    The scorers must already have the verdict of the test of their mean.
    """

    def __init__(self, changes: Sequence[EvalChange], both_sides: bool) -> None:
        self._changes, self._both_sides = changes, both_sides
        self._evals = [EvalMoves(change, both_sides) for change in changes]

    def weighed(self, rechecks: Mapping[str, Rechecks]) -> list[EvalChange]:
        """Return the changes with each row's standing."""
        weights = _Weights(self._suspects(rechecks))
        return [
            replace(
                each.change,
                scorers=_weighed_scorers(each.change, weights),
                rows=_weighed_rows(each.moves, rechecks.get(each.change.after.name, {})),
            )
            for each in self._evals
        ]

    def wanted(self, rechecks: Mapping[str, Rechecks]) -> list[Wanted]:
        """Return the trials to run next, worst row first."""
        return _next_round(self._suspects(rechecks), self._changes)

    def _suspects(self, rechecks: Mapping[str, Rechecks]) -> list[RowMove]:
        """Return the moves that are not explained yet, each with its standing."""
        for each in self._evals:
            each.catch_up(rechecks.get(each.change.after.name, {}))
        moves = [move for each in self._evals for move in each.moves]
        suspects = [move for move in moves if not move.is_explained]
        if self._both_sides:
            _set_paired_standings(suspects, moves)
        else:
            noise = max((each.noise for each in self._evals), default=0.0)
            _set_standings(suspects, noise, sum(change.varying_rows for change in self._changes))
        return suspects


def default_cap(trials: int, both_sides: bool = False) -> int:
    """Return the most rechecks that a run of so many trials makes, unless it is told."""
    return max(trials, 100) * (2 * PAIRS_A_TRIAL if both_sides else 1)


def next_trials(wanted: Sequence[Wanted], made: int, cap: int) -> list[Wanted]:
    """Cut a round to the cap. It starts small, since a few rechecks may make the rest needless."""
    allowed, left = [], cap - made
    for each in wanted[: max(FEW_ROWS, made)]:
        if left > 0:
            allowed.append(each._replace(trials=min(each.trials, left)))
            left -= each.trials
    return allowed


def _set_standings(suspects: Sequence[RowMove], noise: float, varying_rows: int) -> None:
    clear = [move for move in suspects if move.evidence.gap > 2 * noise + ROUNDING]
    repeats = sum({move.row_key: len(move.evidence.after) - 1 for move in clear}.values())
    for move in suspects:
        move.rests_on_steadiness = move.within_reach = False
    for move in clear:
        move.rests_on_steadiness = True
    for fell in (True, False):
        moves = [move for move in suspects if move.fell == fell]
        confirming, reach = _p_limits(moves, varying_rows)
        for move in moves:
            evidence = move.evidence
            if move.p_value <= confirming:
                move.standing, move.rests_on_steadiness = "confirmed", False
            elif move.rests_on_steadiness:
                has_repeated = repeats >= STEADY_REPEATS and len(evidence.after) > 1
                move.standing = "confirmed" if has_repeated else "unexplained"
            else:
                move.within_reach = move.could_reach(reach)
                held: Standing = "unexplained" if move.within_reach else "in_doubt"
                move.standing = "flaky" if evidence.usual_trials else held


def _set_paired_standings(suspects: Sequence[RowMove], moves: Sequence[RowMove]) -> None:
    """Split the false alarms only among the rows that moved, since the pairs did not pick those."""
    for fell in (True, False):
        rows = len({move.row_key for move in moves if move.fell == fell})
        alike = [move for move in suspects if move.fell == fell]
        confirming, _ = _p_limits(alike, rows)
        for move in alike:
            assert move.pairs
            if move.p_value <= confirming:
                move.standing = "confirmed"
            else:
                move.standing = "unexplained" if len(move.pairs.pairs) < MOST_PAIRS else "flaky"


def _p_limits(moves: Sequence[RowMove], varying_rows: int) -> tuple[float, float]:
    """Return the p-value that confirms a move now, and that which would if two more rows did."""

    def limit(rows: int) -> float:
        share = FALSE_DISCOVERY_RATE * rows if rows > 1 else LONE_ROW_ALPHA
        return share / max(varying_rows, 1)

    by_row: dict[tuple[str, int], float] = {}
    for move in moves:
        by_row[move.row_key] = min(move.p_value, by_row.get(move.row_key, 1))
    ranked = enumerate(sorted(by_row.values()), start=1)
    confirmed = max((rank for rank, p_value in ranked if p_value <= limit(rank)), default=0)
    return limit(confirmed), limit(min(confirmed + 2, len(by_row)))


class _Weights:
    """Weights say how far each scorer's rows moved in all, by their direction and standing."""

    def __init__(self, suspects: Sequence[RowMove]) -> None:
        self._moves: dict[tuple[tuple[str, str], bool, Standing], list[RowMove]] = {}
        for move in suspects:
            if move.fell or not move.row.before.has_error:  # A mended crash excuses no break.
                self._moves.setdefault((move.scorer_key, move.fell, move.standing), []).append(move)

    def moves(self, scorer: tuple[str, str], fell: bool, standing: Standing) -> list[RowMove]:
        return self._moves.get((scorer, fell, standing), [])

    def net_fall(self, scorer: tuple[str, str], *rises: Standing) -> float:
        """Return the confirmed falls, less the rises that have one of these standings."""
        rose = [move for standing in rises for move in self.moves(scorer, False, standing)]
        fell = self.moves(scorer, True, "confirmed")
        return sum(m.depth for m in fell) - sum(m.depth for m in rose)


def _weighed_scorers(change: EvalChange, weights: _Weights) -> dict[str, ScorerChange]:
    name, scorers = change.after.name, {}
    for scorer_name, scorer in change.scorers.items():
        key = name, scorer_name
        rose = scorer.mean_verdict == "improved"
        broke = not rose and weights.net_fall(key, "confirmed") > ROUNDING
        scorers[scorer_name] = replace(
            scorer,
            confirmed_broke=len(weights.moves(key, True, "confirmed")),
            confirmed_fixed=len(weights.moves(key, False, "confirmed")),
            unexplained=0 if rose else len(weights.moves(key, True, "unexplained")),
            verdict="regressed" if broke else scorer.verdict,
            regressed=broke or scorer.regressed,
        )
    return scorers


def _weighed_rows(moves: Sequence[RowMove], rechecks: Rechecks) -> list[RowChange]:
    """Let each row speak through its gravest fall or, where nothing fell, its surest rise."""
    own = (move for move in moves if move.fell == bool(move.row.fall))
    gravest: dict[int, RowMove] = {}
    for move in sorted(own, key=lambda move: (_GRAVITY[move.standing], -move.depth)):
        gravest.setdefault(move.row.after.position, move)
    rows = [
        structs.replace(
            move.row,
            standing=move.standing,
            scorer=move.scorer,
            rechecks=counted_scores(move.row, trials),
            base_rechecks=[old for old, _ in counted_pairs(move.row, trials)],
        )
        for position, move in gravest.items()
        for trials in [rechecks.get(position, ())]
    ]
    rows.sort(key=lambda row: (0, _GRAVITY[row.standing or "flaky"]) if row.fall else (1, row.rise))
    return rows


def _next_round(suspects: Sequence[RowMove], changes: Sequence[EvalChange]) -> list[Wanted]:
    weights = _Weights(suspects)
    scorers = {
        (change.after.name, name): scorer
        for change in changes
        for name, scorer in _weighed_scorers(change, weights).items()
    }
    needed: list[RowMove] = []
    for key, scorer in scorers.items():
        if scorer.mean_verdict == "improved" or scorer.code_changed:
            continue
        broken = weights.moves(key, True, "confirmed")
        rises = weights.moves(key, False, "unexplained")
        is_sure = weights.net_fall(key, "confirmed", "unexplained") > ROUNDING
        may_show_noise = rises and any(move.rests_on_steadiness for move in broken)
        if scorer.mean_verdict == "regressed" or (is_sure and not may_show_noise):
            needed = []
            break
        needed += weights.moves(key, True, "unexplained") + (rises if scorer.regressed else [])

    unnamed = [move for move in suspects if move.fell and _would_learn_more(move)]
    if len({move.row_key for move in unnamed}) <= FEW_ROWS:
        needed += unnamed
    trials: dict[tuple[str, int], int] = {}
    for move in sorted(needed, key=lambda move: -move.depth):
        done = len(move.evidence.after)
        if move.lost < MOST_LOST:
            more = (
                1 if move.pairs else next((size - done for size in CHECKPOINTS if size > done), 1)
            )
            trials[move.row_key] = max(more, trials.get(move.row_key, 0))
    return [Wanted(*key, count) for key, count in trials.items()]


def _would_learn_more(move: RowMove) -> bool:
    if move.pairs and move.pairs.has_missed:  # Naming it would take many pairs, at two calls each.
        return False
    is_hasty = move.standing == "in_doubt" and len(move.evidence.after) < DOUBTFUL_TRIALS
    has_one_ruler = not move.change.scorers[move.scorer].code_changed
    return has_one_ruler and (is_hasty or move.within_reach or move.standing == "unexplained")
