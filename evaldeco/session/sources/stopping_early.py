"""Run rows in a seeded random order until a regression is certain, for `--stop-early`."""

import random
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from evaldeco.analysis.changes import movement, paired_scores
from evaldeco.analysis.grading import decode_scores
from evaldeco.analysis.sequential import STOP_ALPHA, RegressionMonitor
from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import RowResult, RowScores
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.session.sources.base import JobSource, Rows, Wrapper

# Rows start only so far ahead of the test, or quick ones would outrun it and save nothing. The
# lead grows as the run goes on, so that a slow row does not hold up a run that will not stop.
LEAD_IN_CONCURRENCIES = 2
LEAD_IN_ROWS_TESTED = 0.2


@dataclass
class _Queue:
    """A queue holds one eval's rows, in the order in which they are tested."""

    before: dict[str, RowScores]
    ids: list[str]
    tested: int = 0
    waiting: dict[str, RowResult] = field(default_factory=dict)
    """These rows have a finished trial, and have not been tested yet."""


class StoppingEarly(Wrapper):
    def __init__(
        self, inner: JobSource, baseline: RunData, plans: Sequence[Plan], gate: Gate, seed: int
    ) -> None:
        super().__init__(inner)
        self.certain: tuple[str, str] | None = None
        """Once a regression is certain, this names its eval and its scorer."""
        self._baseline, self._seed = baseline, seed
        shared = [
            (plan.name, name)
            for plan in plans
            for name in plan.score_names
            if (record := baseline.run.eval(plan.name)) and name in record.totals.stats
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
        self._changed, self._may_wait = threading.Condition(), True
        self._queues: dict[str, _Queue] = {}

    @property
    def calls_saved(self) -> int:
        return sum(self._calls_left.values())

    @property
    def is_settled(self) -> bool:
        return self.certain is not None or super().is_settled

    def annotate(self, run: Run) -> Run:
        run = super().annotate(run)
        if not (self.certain and self.calls_saved):
            return run
        return replace(run, partial=", ".join(filter(None, [run.partial, "stopped early"])))

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        shuffled = sorted(super().rows(plan, wait), key=lambda row: row.result.id)
        random.Random(self._seed).shuffle(shuffled)
        before = {row.id: row for row in self._baseline.row_scores(plan.name)}
        queue = self._queues[plan.name] = _Queue(before, [row.result.id for row in shuffled])
        self._calls_left[plan.name] = len(shuffled) * plan.settings.trials
        lead = max(LEAD_IN_CONCURRENCIES * plan.settings.concurrency // plan.settings.trials, 2)
        for index, row in enumerate(shuffled):
            with self._changed:
                while (
                    self._may_wait
                    and not self.certain
                    and index - queue.tested >= max(lead, LEAD_IN_ROWS_TESTED * queue.tested)
                ):
                    self._changed.wait()
            if self.certain:
                return
            yield row

    def stop_waiting(self) -> None:
        with self._changed:
            self._may_wait = False
            self._changed.notify()

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        """Test rows in their seeded order, since those that end first may be those that fail."""
        super().hear(plan, rows)
        queue = self._queues[plan.name]
        with self._changed:
            for row, _, _ in rows:
                known = len(queue.waiting[row.id].trials) if row.id in queue.waiting else 0
                self._calls_left[plan.name] -= len(row.trials) - known
                queue.waiting[row.id] = row
            while not self.certain and queue.tested < len(queue.ids):
                first = queue.waiting.get(queue.ids[queue.tested])
                if first is None or len(first.trials) < plan.settings.trials:
                    break
                queue.tested += 1
                self._test(plan, queue.before.get(first.id), queue.waiting.pop(first.id))
            self._changed.notify()

    def _test(self, plan: Plan, before: RowScores | None, row: RowResult) -> None:
        if before is None or before.digest != row.digest:
            return
        old, new = decode_scores(before.scores), [trial.scores for trial in row.trials]
        for name in plan.score_names:
            monitor = self._monitors.get((plan.name, name))
            pair = paired_scores(name, old, new)
            if monitor and all(pair) and monitor.observe(movement(pair)):
                self.certain = plan.name, name
