"""Make the `auto` gate's calls: once every row has run, call again those that moved."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from evaldeco.analysis.changes import movement, paired_scores
from evaldeco.analysis.compare import Comparison, compare_runs, metric_rounds, recheck_rounds
from evaldeco.analysis.grading import decode_scores
from evaldeco.analysis.pairing import first_of
from evaldeco.analysis.rechecks import Wanted
from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.records.rows import RowResult, RowScores, Trial
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.session.sources.base import JobSource, Round, Rows, Wrapper

if TYPE_CHECKING:
    from evaldeco.session.sources.compared_metrics import ComparedMetrics


class Rechecked(Wrapper):
    def __init__(
        self,
        inner: JobSource,
        baseline: RunData,
        cap: int | None,
        metrics: "ComparedMetrics | None",
    ) -> None:
        super().__init__(inner)
        self._baseline, self._cap, self._metrics = baseline, cap, metrics
        self._evals: dict[str, _EvalSoFar] = {}
        self._digests: dict[str, str] = {}
        self._made: dict[str, dict[int, list[Trial]]] = defaultdict(dict)

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        heard = self._evals[plan.name] = _EvalSoFar(plan, self._baseline.row_scores(plan.name))
        with closing(super().rows(plan, wait)) as rows:
            for row in rows:
                heard.live[row.result.position] = row
                yield row

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        super().hear(plan, rows)
        self._evals[plan.name].add(rows)

    def rechecks(self, run: Callable[[], Run]) -> Iterator[Round]:
        measured = self._compared(run())
        if self._metrics and not self.is_settled:
            # Metrics go first, since their p-values bear on which scorers need rechecks.
            for wanted in metric_rounds(measured, self._made, self._metrics.wanted, self._cap):
                yield from self._call_again(wanted, self._metrics.live_row)
            measured = self._compared(run())
        for wanted in () if self.is_settled else recheck_rounds(measured, self._made, self._cap):
            yield from self._call_again(wanted, lambda name, at: self._evals[name].live[at])
        if self._metrics:
            self._metrics.weigh(self._made)
        self._digests = {change.after.name: change.moves_digest for change in measured.evals}

    def _compared(self, run: Run) -> Comparison:
        if self._metrics:
            self._metrics.weigh(self._made)
        return compare_runs(
            self._baseline, _RunSoFar(self.annotate(run), self._evals, self._metrics)
        )

    def _call_again(
        self, wanted: Sequence[Wanted], row_at: Callable[[str, int], LiveRow]
    ) -> Iterator[Round]:
        jobs: dict[str, list[Job]] = defaultdict(list)
        for name, position, trials in wanted:
            made = self._made[name].setdefault(position, [])
            first = self._evals[name].plan.settings.trials + len(made)
            jobs[name] += [Job(row_at(name, position), first + n) for n in range(trials)]
        for name, batch in jobs.items():
            yield self._evals[name].plan, batch
            for job in batch:
                assert job.trial
                self._made[name][job.row.result.position].append(job.trial)

    def annotate(self, run: Run) -> Run:
        return replace(super().annotate(run), rechecked=self._digests)


class _RunSoFar(NamedTuple):
    """Present the run in progress as `RunData`, so that it can be compared with its baseline."""

    run: Run
    evals: dict[str, "_EvalSoFar"]
    metrics: "ComparedMetrics | None"

    def row_scores(self, eval_name: str) -> list[RowScores]:
        scores = self.evals[eval_name].scores if eval_name in self.evals else {}
        return [scores[position] for position in sorted(scores)]

    def results(self, eval_name: str) -> Iterator[RowResult]:
        return self.metrics.results(eval_name) if self.metrics else iter(())

    def rechecks(self, eval_name: str) -> dict[int, list[Trial]]:
        return {}


class _EvalSoFar:
    """Keep one eval's scores, and the rows that may be called again."""

    def __init__(self, plan: Plan, before: Sequence[RowScores]) -> None:
        self.plan = plan
        self.scores: dict[int, RowScores] = {}
        self.live: dict[int, LiveRow] = {}
        """Rows are held, since a dataset may give other rows when it is read a second time."""
        # Repeats of one input may pair with any of their kind.
        self._before: dict[str, set[str]] = defaultdict(set)
        for row in before:
            self._before[first_of(row.id)].add(row.scores)
        self._moved: dict[tuple[str, str], bool] = {}

    def add(self, rows: Sequence[GradedRow]) -> None:
        for row, scores, grade in rows:
            position, has_error = row.position, grade.status == "error"
            self.scores[position] = RowScores(position, row.id, row.digest, scores, has_error)
            if len(row.trials) == self.plan.definition.trials:
                live = self.live.pop(position)
                if any(
                    self._has_moved(old, scores) for old in self._before.get(first_of(row.id), ())
                ):
                    self.live[position] = replace(live, result=replace(row, trials=[]))

    def _has_moved(self, before: str, after: str) -> bool:
        if (before, after) not in self._moved:
            old, new = decode_scores(before), decode_scores(after)
            pairs = (paired_scores(name, old, new) for name in self.plan.score_names)
            self._moved[before, after] = any(all(pair) and movement(pair) for pair in pairs)
        return self._moved[before, after]
