"""Put an eval's trials into their rows, and its rows into totals."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from evaldeco.analysis.tally import GradedRow, Tally
from evaldeco.collect.plan import Plan
from evaldeco.execute.trial import Job
from evaldeco.records.credentials import Credentials
from evaldeco.records.rows import CHECKS, RowResult, Trial
from evaldeco.records.runs import EvalRecord, ScorerInfo

_CHECKS_INFO = ScorerInfo(CHECKS, description="The mean of the row's own checks")


class EvalLedger:
    """A ledger totals one eval. Any thread may add to `arrived`, but only the recorder settles."""

    def __init__(self, plan: Plan, keep_rows: bool) -> None:
        self.plan = plan
        self.arrived: deque[tuple[RowResult, Trial]] = deque()
        """Each trial that has ended waits here, with its row as the dataset gave it."""
        self.kept: dict[int, RowResult] = {}
        self.kept_rechecks: dict[int, list[Trial]] = {}
        # Metrics are taken on all rows at once.
        self._keep_rows = keep_rows or bool(plan.metrics)
        self._unfinished: dict[int, RowResult] = {}
        self._tally = Tally(plan.definition.scorers)
        self.record = EvalRecord(plan.definition, self._tally.totals())

    def settle(self) -> list[GradedRow]:
        """Put the trials that have arrived into their rows, and return the rows that changed."""
        arrived = [self.arrived.popleft() for _ in range(len(self.arrived))]
        definition = self.record.definition
        # Rows are streamed, so that some have checks is known only when the first of them ends.
        if CHECKS not in self.record.totals.stats and any(CHECKS in t.scores for _, t in arrived):
            definition = replace(definition, scorers=(*definition.scorers, _CHECKS_INFO))
            self._tally.add_scorer(_CHECKS_INFO)
        if definition.trials == 1:
            for row, trial in arrived:
                row.trials.append(trial)
            rows = [row for row, _ in arrived]
        else:
            rows = self._grown_rows(arrived)
        if self._keep_rows:
            clean = Credentials().out_of_record(rows, list[RowResult])
            self.kept |= {row.position: row for row in clean}
        graded = self._tally.add(rows)
        self.record = EvalRecord(definition, self._tally.totals())
        return graded

    def take_metrics(self) -> None:
        """Add the metrics to the record, once every row has been settled."""
        from evaldeco.analysis.measuring import stats_of

        rows = [self.kept[position] for position in sorted(self.kept)]
        metrics = {
            each.info.name: stats_of(each.measure(self.plan.classes), rows)
            for each in self.plan.metrics
        }
        self.record = replace(self.record, totals=replace(self.record.totals, metrics=metrics))

    def keep_rechecks(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.trial and self._keep_rows:
                clean = Credentials().out_of_record(job.trial, Trial)
                self.kept_rechecks.setdefault(job.row.result.position, []).append(clean)

    def _grown_rows(self, arrived: list[tuple[RowResult, Trial]]) -> list[RowResult]:
        """Add trials to their rows, which are stored unfinished so that a kill loses nothing."""
        positions = {row.position for row, _ in arrived} & self._unfinished.keys()
        rows = {position: self._unfinished.pop(position) for position in positions}
        self._tally.add(list(rows.values()), weight=-1)
        for row, trial in arrived:
            trials = [*rows.get(row.position, row).trials, trial]
            rows[row.position] = replace(row, trials=sorted(trials, key=lambda each: each.number))
        needed = self.plan.definition.trials
        self._unfinished |= {at: row for at, row in rows.items() if len(row.trials) < needed}
        return list(rows.values())
