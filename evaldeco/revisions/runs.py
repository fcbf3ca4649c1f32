"""Find or make the run of a revision that today's evals can be compared with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evaldeco.analysis.coverage import UNMEASURED_SHARE, is_left_out
from evaldeco.analysis.pairing import pair_rows
from evaldeco.collect.collection import Collected
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.provenance.reads import Reads
from evaldeco.records.rows import CHECKS, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, GitState, Run, Totals
from evaldeco.records.source import RunData
from evaldeco.revisions.app import RevisionApp, Today, opened_app
from evaldeco.revisions.repository import Repository
from evaldeco.revisions.rows import HeldRows
from evaldeco.session.app_reads import changed_read
from evaldeco.session.requests import RunRequest
from evaldeco.session.session import Session
from evaldeco.session.sources.base import Rows
from evaldeco.session.sources.fresh import Fresh
from evaldeco.session.sources.resumed import Resumed
from evaldeco.store.history import History
from evaldeco.store.refs import runs_at_commit


class Caller(NamedTuple):
    """A caller is the command that asks for revisions."""

    say: Callable[[str], None]
    execute: Callable[[Session], Run]
    """The function runs a session to its end, and raises KeyboardInterrupt if it is stopped."""
    folder: Path
    environment: dict[str, str]
    """The folder and the environment are from before any of the user's code was imported."""


class Revisions:
    """Apply the evals, rows and scorers of one request to the app at any commit."""

    def __init__(self, root: Path, history: History, request: RunRequest, caller: Caller) -> None:
        self.root, self.history, self.caller = root, history, caller
        self.repository = Repository.around(root)
        self.rows = HeldRows(request.source, request.collected)
        self.request = replace(request, source=self.rows)
        self.plans = [p for p in request.collected.plans if p.name not in self.rows.errors]
        self._today = Today(
            self.repository,
            root,
            caller.folder,
            caller.environment,
            request.selection.paths,
            self.plans,
            list(set(self.rows.named_paths(self.repository.top))),
        )

    def opened(self, commit: str, label: str) -> AbstractContextManager[RevisionApp]:
        return opened_app(self._today, commit, label)

    def calls(self, plans: Sequence[Plan]) -> int:
        return sum(self.rows.row_count(plan) * plan.settings.trials for plan in plans)

    def execute(self, request: RunRequest) -> RunData:
        """Make a run, and return it as it is stored."""
        run = self.caller.execute(Session(request))
        self.history.catch_up()
        return self.history.data(run)

    def stored_run(self, commit: str, app: RevisionApp, plans: Sequence[Plan]) -> RunData | None:
        """Return the newest run of the commit that measured what running these evals would."""
        others = {plan.name for plan in self.plans} - {plan.name for plan in plans}
        for run in runs_at_commit(self.history, commit):
            data = self.history.data(run)
            if (
                not changed_read(run, self._collected_at(app, plans))
                and not any(map(run.eval, others))
                and all(run.eval(each.name) for each in self._gone(app))
                and all(self._has_measured(data, plan, app) for plan in plans)
            ):
                return data
        return None

    def unfinished_run(self, commit: str, app: RevisionApp, plans: Sequence[Plan]) -> Run | None:
        """Return the last run made for the commit, if it was cut short and its app is the same."""
        made = (run for run in self.history.at_commit(commit) if run.is_auxiliary)
        run = max(made, key=lambda each: each.started_at or "", default=None)
        if run and run.status == "incomplete" and run.total_tests:
            return None if changed_read(run, self._collected_at(app, plans)) else run
        return None

    def request_for(
        self, app: RevisionApp, plans: Sequence[Plan], git: GitState | None
    ) -> RunRequest:
        """Return the request of a run of a revision's app, to be stored as auxiliary."""
        today, selection = self.request, self.request.selection
        assert app.backend
        return RunRequest(
            replace(self._collected_at(app, plans), plans=list(map(app.adopted, plans))),
            today.database,
            selection,
            _Auxiliary(self, self._gone(app)),
            git=git,
            cache=today.cache,
            budget=today.budget,
            backend=app.backend,
        )

    def _gone(self, app: RevisionApp) -> list[EvalDefinition]:
        """Return the revision's evals that today lacks, and that no filter leaves out."""
        known = {plan.name for plan in self.request.collected.plans}
        others = (each for each in app.evals.values() if each.name not in known)
        return [each for each in others if not is_left_out(each, self.request.selection)]

    def _collected_at(self, app: RevisionApp, plans: Sequence[Plan]) -> Collected:
        """Return today's evals, with the files that the app reads looked for in its checkout."""
        today, reads = self.request.collected, Reads(app.root)
        reads.variables |= today.reads.variables if today.reads else set()
        return replace(today, plans=list(plans), load_errors=[], reads=reads)

    def _has_measured(self, data: RunData, plan: Plan, app: RevisionApp) -> bool:
        if not (record := data.run.eval(plan.name)):
            return False
        if record.totals.errors > max(UNMEASURED_SHARE * record.totals.total_tests, 1):
            return False  # It would give no verdict, and an outage may be over by now.
        # A tree counts as clean although untracked modules may have changed its task.
        task = app.evals.get(plan.name, record.definition).task_fingerprint
        if task != record.definition.task_fingerprint:
            return False
        pairing = pair_rows(data.row_scores(plan.name), self.rows.identities(plan.name))
        is_filtered = self.rows.annotate(data.run).partial is not None
        has_same_rows = not (
            pairing.added or pairing.edited or (pairing.removed and not is_filtered)
        )
        return has_same_rows and _scoring_code(record.definition) == _scoring_code(plan.definition)


def _scoring_code(definition: EvalDefinition) -> set[tuple[str, str]]:
    """Return the names and code of the scorers and metrics. Rows' checks are in their digests."""
    scorers = {(each.name, each.fingerprint) for each in definition.scorers if each.name != CHECKS}
    return scorers | {(each.name, each.fingerprint) for each in definition.metrics}


class Continued(Resumed):
    """Carry over the finished trials of a revision's run that was cut short."""

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        """Run a trial again if it lacks a score, since today's scorers need its live output."""
        return (Job(job.row, job.number) for job in super().jobs(plan, rows, sink))

    def _other_models(self, plan: Plan, trial: Trial) -> set[str]:
        """Stop for no model, since the commit and what it reads are known to be the same."""
        return set()


class _Auxiliary(Fresh):
    """Supply today's rows to a run of another revision, and mark that run as auxiliary."""

    def __init__(self, revisions: Revisions, gone: Sequence[EvalDefinition]) -> None:
        super().__init__(revisions.request.selection)
        self._held, self._gone = revisions.rows, gone

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        return self._held.rows(plan, wait)

    def row_count(self, plan: Plan) -> int:
        return self._held.row_count(plan)

    def annotate(self, run: Run) -> Run:
        """List the evals that only the revision has, without rows, so that the gate misses them."""
        gone = [EvalRecord(each, Totals()) for each in self._gone if run.status == "complete"]
        return replace(super().annotate(run), is_auxiliary=True, evals=[*run.evals, *gone])
