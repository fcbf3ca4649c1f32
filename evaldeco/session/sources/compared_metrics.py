"""Compare a gated run's metrics with its baseline's, while the user's code is at hand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property

from msgspec.structs import replace

from evaldeco.analysis.measuring import for_metrics
from evaldeco.analysis.metric_changes import baseline_digest, paired_rows
from evaldeco.analysis.metric_rechecks import MetricEvidence
from evaldeco.analysis.metric_tests import RowPair
from evaldeco.analysis.pairing import pair_rows
from evaldeco.analysis.rechecks import Wanted
from evaldeco.analysis.row_moves import Rechecks
from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.rows import LiveRow
from evaldeco.records.metrics import MetricTests
from evaldeco.records.rows import RowResult, RowScores
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.session.sources.base import JobSource, Round, Rows, Wrapper


class ComparedMetrics(Wrapper):
    """Keep the rows of each eval that has metrics, and test those against the baseline's."""

    def __init__(self, inner: JobSource, baseline: RunData) -> None:
        super().__init__(inner)
        self._baseline = baseline
        self._evals: dict[str, _ComparedEval] = {}
        self._tests: dict[str, MetricTests] = {}

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        earlier = self._baseline.run.eval(plan.name)
        if not (plan.metrics and earlier and earlier.definition.metrics):
            yield from super().rows(plan, wait)
            return
        compared = self._evals[plan.name] = _ComparedEval(plan, self._baseline)
        with closing(super().rows(plan, wait)) as rows:
            for row in rows:
                compared.live[row.result.position] = replace(
                    row, result=replace(row.result, trials=[])
                )
                yield row

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        super().hear(plan, rows)
        if compared := self._evals.get(plan.name):
            compared.results |= {row.position: for_metrics(row) for row, _, _ in rows}

    def rechecks(self, run: Callable[[], Run]) -> Iterator[Round]:
        self.weigh({})
        return super().rechecks(run)

    def annotate(self, run: Run) -> Run:
        return replace(super().annotate(run), metric_tests=self._tests)

    def results(self, eval_name: str) -> Iterator[RowResult]:
        compared = self._evals.get(eval_name)
        return iter(compared.results.values() if compared else ())

    def live_row(self, eval_name: str, position: int) -> LiveRow:
        return self._evals[eval_name].live[position]

    def wanted(self, rechecks: Mapping[str, Rechecks]) -> list[Wanted]:
        """Return the trials that the metrics which fell still need."""
        trials: dict[tuple[str, int], int] = {}
        for name, compared in self._evals.items():
            for evidence in compared.evidence.values():
                for position, count in evidence.wanted(rechecks.get(name, {})).items():
                    trials[name, position] = max(count, trials.get((name, position), 0))
        return [Wanted(*row, count) for row, count in trials.items()]

    def weigh(self, rechecks: Mapping[str, Rechecks]) -> None:
        """Bring the tests that the run keeps up to date with these rechecks."""
        self._tests = {
            name: MetricTests(
                baseline_digest(compared.pairs),
                {n: each.weighed(rechecks.get(name, {})) for n, each in compared.evidence.items()},
            )
            for name, compared in self._evals.items()
        }


class _ComparedEval:
    def __init__(self, plan: Plan, baseline: RunData) -> None:
        self._plan, self._baseline = plan, baseline
        self.live: dict[int, LiveRow] = {}
        self.results: dict[int, RowResult] = {}

    @cached_property
    def pairs(self) -> list[RowPair]:
        name, rows = self._plan.name, [self.results[at] for at in sorted(self.results)]
        identities = [RowScores(row.position, row.id, row.digest, "") for row in rows]
        pairing = pair_rows(self._baseline.row_scores(name), identities)
        return paired_rows(pairing, self._baseline.results(name), rows)

    @cached_property
    def evidence(self) -> dict[str, MetricEvidence]:
        earlier = self._baseline.run.eval_named(self._plan.name).definition.metrics
        return {
            metric.info.name: MetricEvidence(metric.measure(self._plan.classes), self.pairs)
            for metric in self._plan.metrics
            if any(each.name == metric.info.name for each in earlier)
        }
