"""Weigh one row's fall on one scorer by fresh pairs of trials, one from each side.

A rise is a fall of 1 - score. docs/git.md gives the argument.
"""

from dataclasses import dataclass
from functools import cached_property
from math import fsum

from evaldeco.analysis.grading import mean_score

MOST_PAIRS = 32
GIVE_UP_WEALTH = 0.2
"""The gate gives up on a row whose very first pair fails to repeat its fall."""

_RIGHT, _WRONG = 1.9, 0.1
"""A guess about one trial multiplies the wealth by one of these. Their mean is 1."""


@dataclass(frozen=True)
class PairedFall:
    before: tuple[float, ...]
    after: tuple[float, ...]
    """Both are the runs' own trials. They picked the row, so they are no evidence for it."""
    pairs: tuple[tuple[float, float], ...] = ()
    """Each is a fresh score of the earlier side, and one of the later side."""

    @property
    def depth(self) -> float:
        old, new = self._means(len(self.pairs))
        return old - new

    @property
    def midpoint(self) -> float:
        """Return the score above which a trial is more like the earlier side than the later."""
        return fsum(self._means(len(self.pairs))) / 2

    @property
    def wealth(self) -> float:
        return self._wealths[-1]

    @property
    def is_explained(self) -> bool:
        """Say whether the row needs no more calls. Giving up can raise no false alarm."""
        return self.wealth < GIVE_UP_WEALTH

    @property
    def has_missed(self) -> bool:
        """Say whether any pair failed to repeat the fall."""
        return self._wealths != sorted(self._wealths)

    @property
    def p_value(self) -> float:
        """Return a p-value that holds whenever the pairs were stopped, by Ville's inequality."""
        return 1 / max(self._wealths)

    @cached_property
    def _wealths(self) -> list[float]:
        """Return the wealth, after each pair, of one who bets on a high old and a low new trial.

        If both sides are high with the same chance, then the bet's mean payout is at most 1.
        """
        wealths = [1.0]
        for count, (old, new) in enumerate(self.pairs):
            midpoint = fsum(self._means(count)) / 2  # It must not depend on the pair itself.
            payout = (_RIGHT if old > midpoint else _WRONG) * (_WRONG if new > midpoint else _RIGHT)
            wealths.append(wealths[-1] * payout)
        return wealths

    def _means(self, pairs: int) -> tuple[float, float]:
        seen = self.pairs[:pairs]
        return (
            mean_score([*self.before, *(old for old, _ in seen)]),
            mean_score([*self.after, *(new for _, new in seen)]),
        )
