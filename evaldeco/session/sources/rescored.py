"""`rescore`: the outputs of an earlier run, for today's scorers. No task is called."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evaldeco.collect.plan import Plan
from evaldeco.datasets.records import Wait
from evaldeco.dsl.row import MISSING
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.records.restoring import recalled
from evaldeco.records.rows import Trial
from evaldeco.records.runs import Origin, Run
from evaldeco.session.sources.base import JobSource, Rows
from evaldeco.session.sources.resumed import reused
from evaldeco.store.history import StoredRun


class _AnsweredRow(LiveRow):
    trials: list[Trial]


class Rescored(JobSource):
    def __init__(self, earlier: StoredRun) -> None:
        self._earlier = earlier

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        for stored in self._earlier.results(plan.name):
            yield _AnsweredRow(
                recalled(stored.input, plan.classes, "input"),
                recalled(stored.expected, plan.classes, "expected") if stored.expected else MISSING,
                recalled(stored.metadata, plan.classes, "metadata"),
                replace(stored, trials=[]),
                stored.trials,
            )

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        for row in rows:
            assert isinstance(row, _AnsweredRow)
            for stored in row.trials:
                trial = reused(stored, scorers=set())
                if trial.error:
                    trial.scores = plan.crash_scores()
                    sink.finished(Job(row, trial.number), trial)
                else:
                    yield Job(row, trial.number, trial)

    def row_count(self, plan: Plan) -> int | None:
        return self._earlier.run.eval_named(plan.name).totals.total_tests

    def annotate(self, run: Run) -> Run:
        earlier = self._earlier.run
        lacks_rows = run.status == "complete" and earlier.status != "complete"
        return replace(
            run,
            status="incomplete" if lacks_rows else run.status,
            origin=Origin("rescore", earlier.run_id, earlier.is_mixed),
            partial=earlier.partial,
            task_files=earlier.task_files,
            import_files=earlier.import_files,
            variables=earlier.variables,
        )


def rescoring_plans(plans: Sequence[Plan], run: Run) -> list[Plan]:
    """Return today's scorers, under the task and trials that made the stored outputs."""
    then = {record.name: record.definition for record in run.evals}
    return [
        replace(
            plan,
            definition=replace(
                plan.definition, task_fingerprint=old.task_fingerprint, trials=old.trials
            ),
        )
        for plan in plans
        if (old := then.get(plan.name))
    ]
