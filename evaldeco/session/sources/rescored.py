"""Give the outputs of an earlier run to today's scorers, for `rescore`. No task is called."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple, replace

from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.row import MISSING
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow, rows_of
from evaldeco.execute.scoring import record_error
from evaldeco.execute.trial import Job, scores_needing_fixtures
from evaldeco.records.restoring import recalled
from evaldeco.records.rows import CHECKS, Failure, RowResult, same_input
from evaldeco.records.runs import Origin, Run
from evaldeco.session.sources.base import JobSource, Rows
from evaldeco.session.sources.resumed import reused, unchanged_scorers
from evaldeco.store.history import StoredRun

_NEEDS_FIXTURE = Failure(
    "FixtureGone", "it needs a fixture, which lasts only as long as its trial. Run the eval again."
)


class _AnsweredRow(LiveRow, kw_only=True):
    stored: RowResult


class Rescored(JobSource):
    def __init__(self, earlier: StoredRun) -> None:
        self._earlier = earlier

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        todays = self._todays_rows(plan, wait)
        for stored in self._earlier.results(plan.name):
            today = todays.get(stored.id)
            if today and same_input(today.result.digest, stored.digest):
                today.result.position = stored.position
                yield _AnsweredRow(*astuple(today), stored=stored)
                continue
            yield _AnsweredRow(
                recalled(stored.input, plan.classes, "input"),
                recalled(stored.expected, plan.classes, "expected") if stored.expected else MISSING,
                recalled(stored.metadata, plan.classes, "metadata"),
                replace(stored, trials=[]),
                stored=stored,
            )

    def _todays_rows(self, plan: Plan, wait: Wait) -> dict[str, LiveRow]:
        """Read the dataset if the eval has checks, which are code and so were not stored."""
        had_checks = CHECKS in self._earlier.run.eval_named(plan.name).totals.stats
        if plan.scorers and (not had_checks or any(CHECKS in s.names for s in plan.scorers)):
            return {}
        return {row.result.id: row for row in rows_of(plan, wait)}

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        unchanged = unchanged_scorers(plan, self._earlier.run)
        for row in rows:
            assert isinstance(row, _AnsweredRow)
            # A score that needed a fixture cannot be had again, so it is kept if it still holds.
            fixed = scores_needing_fixtures(plan, row)
            is_same_row = row.result.digest == row.stored.digest
            kept = fixed & {*unchanged, CHECKS} if is_same_row else set()
            for stored in row.stored.trials:
                trial = reused(stored, kept)
                if trial.error:
                    trial.scores = plan.crash_scores(bool(row.checks))
                    sink.finished(Job(row, trial.number), trial)
                    continue
                for name in sorted(fixed):
                    if name not in kept:
                        record_error(trial, name, _NEEDS_FIXTURE)
                    elif failure := (stored.scorer_errors or {}).get(name):
                        record_error(trial, name, failure)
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
