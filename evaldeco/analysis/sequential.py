"""Test for a regression after every row, without raising more false alarms than one test."""

from evaldeco.analysis.significance import ALPHA
from evaldeco.dsl.options import Gate

STOP_ALPHA: dict[Gate, float] = {"auto": ALPHA / 5, "threshold": ALPHA, "noise": ALPHA / 4}
"""All gates but `threshold` test again after the last row, and the two tests share the 5%."""

# The share of its wealth that each gambler stakes on the next row falling. Bold ones find a large
# drop soon; timid ones outlast the noise around a small one.
_STAKES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9)


class RegressionMonitor:
    """The monitor is a betting e-process, whose null is that the mean difference is not negative.

    Under that null no bet is favourable, so by Ville's inequality the chance that the gamblers
    ever multiply their joint wealth by 1 / alpha is at most alpha. Only the mean matters, so the
    differences may be skewed, as they are when the runs have unequal trials.
    """

    def __init__(self, alpha: float) -> None:
        self._target = len(_STAKES) / alpha
        self._wealth = [1.0] * len(_STAKES)
        self._certain = False

    def observe(self, difference: float) -> bool:
        """Take one row's after minus before, in -1..1, and say whether a regression is certain."""
        if not self._certain:
            self._wealth = [
                wealth * (1 - stake * difference)
                for wealth, stake in zip(self._wealth, _STAKES, strict=True)
            ]
            self._certain = sum(self._wealth) >= self._target
        return self._certain
