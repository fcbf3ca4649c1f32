"""Say which rows to call again for a metric's fall, and what those calls show.

docs/metrics.md gives the argument for each step.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from math import ceil

from msgspec.structs import replace

from evaldeco.analysis.measuring import Measure, outputs_of
from evaldeco.analysis.metric_tests import RowPair, paired_values, permutation_test
from evaldeco.analysis.rechecks import MOST_LOST, STEADY_REPEATS
from evaldeco.analysis.row_moves import Rechecks
from evaldeco.analysis.significance import is_fall
from evaldeco.metrics.classification import stored_class
from evaldeco.records.metrics import MetricTest
from evaldeco.records.rows import RowResult

RARE_ROWS = 10
"""A class with no more rows than this is rare."""
RARE_REPEATS = 5
"""Each trial of a rare class is repeated so many times."""
MOST_RARE_TRIALS = 250
WORTH_A_SECOND_LOOK = 0.3
"""A fall with a higher p-value than this is left at that."""


class MetricEvidence:
    """Weigh one metric of one eval against the baseline."""

    def __init__(self, measure: Measure, pairs: Sequence[RowPair]) -> None:
        self._measure, self._pairs = measure, pairs
        self._test = permutation_test(measure, pairs)
        self._has_fallen = _is_fall(self._test.before, self._test.after)
        self._second_p_value: float | None = None

    def wanted(self, rechecks: Rechecks) -> dict[int, int]:
        """Return how many more trials are needed, by the position of their row."""
        if not self._has_fallen:
            return {}
        if self._shows_noise(rechecks):
            worth = self._rare if self._test.p_value <= WORTH_A_SECOND_LOOK else []
            needs = {row.position: RARE_REPEATS * len(row.trials) for row in worth}
            return {
                at: n - done for at, n in needs.items() if (done := len(rechecks.get(at, ()))) < n
            }
        each = ceil(STEADY_REPEATS / len(self._changed))
        return {
            new.position: each - done
            for _, new in self._changed
            if (done := len(self._repeats(new, rechecks))) < each
            if len(rechecks.get(new.position, ())) - done < MOST_LOST
        }

    def weighed(self, rechecks: Rechecks) -> MetricTest:
        """Return the test, with what these rechecks add to it."""
        test, is_open = self._test, bool(self.wanted(rechecks))
        p_value = test.p_value
        if self._has_fallen and not self._shows_noise(rechecks):
            if is_open or not all(self._repeats(new, rechecks) for _, new in self._changed):
                test = replace(test, standing="unexplained")
            elif self._still_falls(rechecks):
                test = replace(test, standing="confirmed")
        elif is_open:
            test = replace(test, standing="unexplained")
        elif self._has_fallen and self._rare and p_value <= WORTH_A_SECOND_LOOK:
            self._second_p_value = self._second_p_value or self._second_look(rechecks)
            p_value = min(p_value, self._second_p_value)
        # Where a second look is possible, the two looks share the chance of a false alarm.
        return replace(test, rechecked_p_value=min(2 * p_value, 1) if self._rare else p_value)

    @cached_property
    def _changed(self) -> list[RowPair]:
        return [pair for pair in self._pairs if len(self._outputs(*pair)) > 1]

    @cached_property
    def _rare(self) -> list[RowResult]:
        """Return the rows of rare classes. No output has a say in that, or the test would lean."""
        classes = defaultdict(list)
        for _, new in self._pairs:
            classes[stored_class(bytes(new.expected))].append(new)
        rows = [
            row for name, each in classes.items() if name and len(each) <= RARE_ROWS for row in each
        ]
        trials = RARE_REPEATS * sum(len(row.trials) for row in rows)
        return rows if trials <= min(MOST_RARE_TRIALS, max(len(self._pairs), 100) / 2) else []

    def _outputs(self, *rows: RowResult) -> set[Hashable]:
        return {output for row in rows for output in outputs_of(self._measure, row)}

    def _repeats(self, row: RowResult, rechecks: Rechecks) -> list[Hashable]:
        """Return a row's further outputs. A crash counts only where the run had one too."""
        has_crashed = any(trial.error for trial in row.trials)
        trials = [each for each in rechecks.get(row.position, ()) if has_crashed or not each.error]
        return outputs_of(self._measure, replace(row, trials=trials))

    def _shows_noise(self, rechecks: Rechecks) -> bool:
        """Say whether one version gave a row two outputs. A crash is no noise, and no output."""
        return any(
            len(outputs - {None}) > 1
            for old, new in self._changed
            for outputs in (
                self._outputs(old),
                {*self._outputs(new), *self._repeats(new, rechecks)},
            )
        )

    def _still_falls(self, rechecks: Rechecks) -> bool:
        """Say whether the metric falls without the rows whose change was a passing crash."""
        passing = {
            new.position
            for old, new in self._changed
            if not self._outputs(old).isdisjoint(self._repeats(new, rechecks))
        }
        pairs = [(old, new) for old, new in self._pairs if new.position not in passing]
        return _is_fall(*paired_values(self._measure, pairs))

    def _second_look(self, rechecks: Rechecks) -> float:
        """Test again, with the further trials of the rare classes."""
        longer = {}
        for row in self._rare:
            more = rechecks[row.position][: RARE_REPEATS * len(row.trials)]
            longer[row.position] = replace(
                row, trials=row.trials + [t for t in more if not t.error]
            )
        pairs = [(old, longer.get(new.position, new)) for old, new in self._pairs]
        test = permutation_test(self._measure, pairs)
        return test.p_value if _is_fall(test.before, test.after) else 1.0


def _is_fall(before: float | None, after: float | None) -> bool:
    return before is not None and after is not None and is_fall(after - before)
