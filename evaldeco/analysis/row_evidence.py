"""Weigh one row's fall on one scorer by its trials. A rise is a fall of 1 - score."""

from collections import Counter
from functools import lru_cache
from math import comb, fsum, sqrt
from typing import NamedTuple

from evaldeco.analysis.grading import ROUNDING, mean_score
from evaldeco.analysis.permutation import chance_of_drop

CHECKPOINTS = (2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
"""A row is rechecked in rounds, and has so many new trials after each."""
MOST_TRIALS = CHECKPOINTS[-1]

# Looking at a p-value again and again inflates it, except where the baseline's trials all scored
# 1. The p-value is then the chance of one fixed event given the pooled scores, a martingale in
# reverse time, so that all looks together cost as much as one. Any other row gets four looks.
_PERFECT_SHARE = 2 / 3
_OTHER_LOOKS = (11, 20, 36, 64)
_OTHER_SHARE = (1 - _PERFECT_SHARE) / len(_OTHER_LOOKS)

_LEVELS = 4
"""Scores are rounded to so many steps of their row's range, so that every deal can be counted."""


class Fall(NamedTuple):
    before: tuple[float, ...]
    after: tuple[float, ...]
    """The run's own trials come first, and then the rechecks."""
    own_trials: int
    typical_deviation: float = 0
    """The baseline's trials vary this much in a typical row, among those in which they vary."""

    @property
    def depth(self) -> float:
        return mean_score(self.before) - mean_score(self.after)

    @property
    def gap(self) -> float:
        """Return how far the best new trial lies below the worst old one."""
        return min(self.before) - max(self.after)

    @property
    def usual_trials(self) -> int:
        """Count the new trials that scored as the baseline's did."""
        limit = self._unusually_low
        return sum(score > limit for score in self.after)

    @property
    def is_explained(self) -> bool:
        """Say whether the row scores as it used to so often that it needs no more calls.

        This only saves calls. No rule for giving up on a row can raise a false alarm.
        """
        is_usual = mean_score(self.after) > self._unusually_low
        return is_usual or self.usual_trials > 2 + len(self.after) / 4

    @property
    def p_value(self) -> float:
        """Return a p-value that holds at any pass rate, whenever the rechecks were stopped."""
        is_perfect = min(self.before) >= 1
        looks = (1, *CHECKPOINTS) if is_perfect else _OTHER_LOOKS
        sizes = {max(look, self.own_trials) for look in looks}
        before = tuple(sorted(self.before))
        chances = [
            _chance(before, tuple(sorted(self.after[:size])), self.own_trials)
            for size in sizes
            if size <= len(self.after)
        ]
        return min(chances, default=1) / (_PERFECT_SHARE if is_perfect else _OTHER_SHARE)

    @property
    def best_p_value(self) -> float:
        """Return the p-value that the row would reach if every further trial were its worst."""
        worst = (min(self.after),) * (MOST_TRIALS - len(self.after))
        return self._replace(after=self.after + worst).p_value

    @property
    def p_value_floor(self) -> float:
        """Return the chance of a single deal, which is quick to find and below any p-value."""
        return 1 / comb(len(self.before) + MOST_TRIALS, MOST_TRIALS)

    @property
    def _unusually_low(self) -> float:
        """Return the highest score that is not usual for the row in the baseline.

        A few trials can understate a row's own deviation, so that of other rows counts too, up
        to a bound that keeps a tight row in a noisy suite from being overlooked.
        """
        mean, own = mean_score(self.before), deviation(self.before)
        if own <= ROUNDING:
            return mean - ROUNDING
        by_others = max(mean - 3 * self.typical_deviation, mean - 8 * own, 0)
        return min(mean - 2 * own, by_others) + ROUNDING


@lru_cache(maxsize=4096)
def deviation(scores: tuple[float, ...]) -> float:
    mean = mean_score(scores)
    return sqrt(fsum([(score - mean) ** 2 for score in scores]) / len(scores))


@lru_cache(maxsize=4096)
def _chance(before: tuple[float, ...], after: tuple[float, ...], own_trials: int) -> float:
    """Return the chance of so deep a fall when the row's trials are dealt again.

    Only a row whose first trials disagree is ever tested, so only such deals are counted.
    """
    scores, first = before + after, len(before) + own_trials
    low, span = min(scores), max(scores) - min(scores)
    levels = [round((score - low) / span * _LEVELS) for score in scores]
    old, new = tuple(levels[: len(before)]), tuple(levels[len(before) :])
    agreeing = sum(comb(count, first) for count in Counter(scores).values())
    return _chance_of_levels(old, new) / (1 - agreeing / comb(len(scores), first))


@lru_cache(maxsize=4096)
def _chance_of_levels(old: tuple[int, ...], new: tuple[int, ...]) -> float:
    """Count the deals once for all the rows whose scores round alike."""
    return chance_of_drop({(old, new): 1})
