"""`--stop-early`: run rows in a seeded random order, until a regression is certain."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence

from evaldeco.analysis.compare import movement, paired_scores
from evaldeco.analysis.grading import decode_scores
from evaldeco.analysis.sequential import STOP_ALPHA, RegressionMonitor
from evaldeco.collect.plan import Plan
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.execute.rows import LiveRow
from evaldeco.records.rows import RowResult, RowScores
from evaldeco.records.source import RunData

# Rows start only so far ahead of the test, or quick ones would outrun it and save nothing. The
# lead grows as the run goes on, so that a slow row does not hold up a run that will not stop.
LEAD_IN_CONCURRENCIES = 2
LEAD_IN_ROWS_TESTED = 0.2


class EarlyStop:
    def __init__(self, baseline: RunData, plans: Sequence[Plan], gate: Gate, seed: int) -> None:
        self.certain: tuple[str, str] | None = None
        """The eval and scorer that regressed."""
        self._baseline, self._seed = baseline, seed
        shared = [
            (plan.name, scorer.name)
            for plan in plans
            for scorer in plan.scorers
            if (record := baseline.run.eval(plan.name)) and scorer.name in record.totals.stats
        ]
        if plans and not shared:
            raise EvaldecoError(
                f"{baseline.run.label} has no eval and scorer in common with this run."
            )
        self._monitors = {key: RegressionMonitor(STOP_ALPHA[gate] / len(shared)) for key in shared}
        # Evals that never start are taken to be as large as they were.
        self._calls_left = {
            plan.name: record.totals.total_tests * plan.settings.trials
            for plan in plans
            if (record := baseline.run.eval(plan.name))
        }
        self._changed = threading.Condition()
        # Of the eval being run:
        self._before: dict[str, RowScores] = {}
        self._order: list[str] = []
        self._ended: dict[str, RowResult] = {}
        self._tested = 0
        self._stop: Callable[[], None] = lambda: None

    @property
    def calls_saved(self) -> int:
        return sum(self._calls_left.values())

    def order(
        self, plan: Plan, rows: Iterator[LiveRow], stop: Callable[[], None]
    ) -> Iterator[LiveRow]:
        shuffled = sorted(rows, key=lambda row: row.result.id)
        random.Random(self._seed).shuffle(shuffled)
        self._before = {row.id: row for row in self._baseline.row_scores(plan.name)}
        self._order = [row.result.id for row in shuffled]
        self._ended, self._tested, self._stop = {}, 0, stop
        self._calls_left[plan.name] = len(shuffled) * plan.settings.trials
        lead = max(LEAD_IN_CONCURRENCIES * plan.settings.concurrency // plan.settings.trials, 2)
        for index, row in enumerate(shuffled):
            with self._changed:
                while not self.certain and index - self._tested >= max(
                    lead, LEAD_IN_ROWS_TESTED * self._tested
                ):
                    self._changed.wait()
            if self.certain:
                return
            yield row

    def observe(self, plan: Plan, row: RowResult) -> None:
        """Called after each trial. The test takes rows in their seeded order, never as they end,
        since the rows that end first may be the ones that fail."""
        with self._changed:
            self._calls_left[plan.name] -= 1
            if len(row.trials) == plan.settings.trials:
                self._ended[row.id] = row
            while not self.certain and self._tested < len(self._order):
                if (next_row := self._ended.pop(self._order[self._tested], None)) is None:
                    break
                self._tested += 1
                self._test(plan, next_row)
            self._changed.notify()

    def _test(self, plan: Plan, row: RowResult) -> None:
        before = self._before.get(row.id)
        if before is None or before.digest != row.digest:
            return
        old, new = decode_scores(before.scores), [trial.scores for trial in row.trials]
        for scorer in plan.scorers:
            monitor = self._monitors.get((plan.name, scorer.name))
            pair = paired_scores(scorer.name, old, new)
            if monitor and all(pair) and monitor.observe(movement(pair)):
                self.certain = plan.name, scorer.name
                self._stop()
