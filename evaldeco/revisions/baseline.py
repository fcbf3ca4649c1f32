"""Gate a run against an app that can still be called, for `run --against REVISION`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from msgspec.structs import replace

from evaldeco.analysis.compare import Comparison, compare_runs, rechecked
from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Backend
from evaldeco.records.runs import GitState, Run
from evaldeco.records.source import RunData
from evaldeco.reports.wording import budget_text, counted
from evaldeco.revisions.pairs import PairExecutor
from evaldeco.revisions.runs import Continued, Revisions
from evaldeco.session.requests import RunRequest
from evaldeco.session.session import Session
from evaldeco.session.sources.base import JobSource, Wrapper, waiting_on

ApplyGate = Callable[[RunRequest, RunData], RunRequest]
"""The function makes a request into one that is compared with a baseline, as the user asked."""


def open_base(
    revisions: Revisions, name: str, commit: str, cleanup: ExitStack, stops_early: bool
) -> "Base | None":
    """Load the revision, unless nothing of today's has loaded, which the run will report."""
    # A run that stops early is over before an old baseline could be run afresh.
    may_be_old = not (stops_early and revisions.request.gate == "auto")
    return Base(revisions, name, commit, cleanup, may_be_old) if revisions.plans else None


class Base:
    """A base is the revision that a run is compared with. It stays open until `cleanup` closes."""

    def __init__(
        self, revisions: Revisions, name: str, commit: str, cleanup: ExitStack, may_be_old: bool
    ) -> None:
        """Load the revision and call nothing. With `may_be_old`, a stored run may stand for it."""
        self._revisions, self.name, self._say = revisions, name, revisions.caller.say
        self._app = app = cleanup.enter_context(revisions.opened(commit, name))
        self._git = GitState(commit, branch=None, dirty=False)
        self._plans = [plan for plan in revisions.plans if app.can_run(plan)]
        obstacles = app.obstacles(revisions.plans)
        self.can_be_called = not obstacles
        self._stored, self._unfinished, self._may_be_old = None, None, may_be_old
        if obstacles:
            self._stored = revisions.stored_run(commit, app, revisions.plans)
            if not self._stored:
                raise EvaldecoError(f"Cannot run the app of {name}:\n{obstacles}")
            self._say(
                f"Only today's app is rechecked, since that of {name} cannot run:\n{obstacles}"
            )
        elif not self._plans:
            names = ", ".join(plan.name for plan in revisions.plans)
            raise EvaldecoError(
                f"There is nothing to compare with: {name} has none of the evals {names}. "
                f"It has: {', '.join(app.evals) or 'no evals'}."
            )
        elif may_be_old:
            self._stored = revisions.stored_run(commit, app, self._plans)
            if not self._stored:
                self._unfinished = revisions.unfinished_run(commit, app, self._plans)

    @property
    def calls(self) -> int:
        """Count the task calls that the base's own run needs."""
        return 0 if self._stored else self._revisions.calls(self._plans)

    def gate(self, request: RunRequest, apply_gate: ApplyGate) -> RunRequest:
        """Run the base if it has no stored run, and return the request gated against it."""
        baseline = self._stored or self._run()
        gated = replace(apply_gate(request, baseline), against_commit=self._git.commit)
        if request.gate != "auto" or not self.can_be_called:
            return gated
        assert self._app.backend
        backend = (
            request.budget.guarding(self._app.backend) if request.budget else self._app.backend
        )
        source = _InPairs(gated.source, baseline, backend)
        if self._stored or self._unfinished or self._has_replays(baseline):
            source.review = partial(self._review, lambda fresh: apply_gate(request, fresh).source)
        return replace(gated, source=source)

    def _run(self) -> RunData:
        self._say(
            f"{self.name} ({self._git.commit:.10}) has no stored run on today's rows and scorers. "
            f"Running it first adds {counted(self.calls, 'task call')}."
        )
        request = self._revisions.request_for(self._app, self._plans, self._git)
        request = request if self._may_be_old else replace(request, cache=None)
        if earlier := self._unfinished:
            self._say(f"Those that run {earlier.run_id} finished before it was cut short are kept.")
            source = Continued(request.source, self._revisions.history, earlier)
            request = replace(request, source=source)
        data = self._revisions.execute(request)
        self._refuse_if_out_of_budget(data.run)
        for record in data.run.evals:
            for group in record.totals.error_groups[:1]:
                rows = counted(record.totals.errors, "row")
                self._say(f"At {self.name}, {rows} of {record.name} had an error: {group.example}")
        return data

    def _refuse_if_out_of_budget(self, run: Run) -> None:
        if run.budget and run.budget.stopped:
            raise EvaldecoError(f"The run of {self.name} did not finish. {budget_text(run.budget)}")

    def _has_replays(self, data: RunData) -> bool:
        rows = (row for plan in self._plans for row in data.results(plan.name))
        return any(trial.replayed for row in rows for trial in row.trials)

    async def _review(
        self, source_for: Callable[[RunData], JobSource], baseline: RunData, run: Run
    ) -> tuple[RunData, JobSource] | None:
        """Run the base afresh where the verdict would rest on the age of its run."""
        history = self._revisions.history
        if not _rests_on_totals(compare_runs(baseline, history.data(run))):
            return None
        calls = counted(self._revisions.calls(self._plans), "task call")
        self._say(
            f"Scores moved since the earlier run of {self.name}, which a provider could have "
            f"caused. Running it again adds {calls}."
        )
        request = self._revisions.request_for(self._app, self._plans, self._git)
        fresh = history.data(await Session(replace(request, cache=None)).run_to_end())
        self._refuse_if_out_of_budget(fresh.run)
        return fresh, source_for(fresh)


def _rests_on_totals(comparison: Comparison) -> bool:
    """Say whether a mean or a metric has moved, which no pair can put down to either side.

    A rise counts too: a row that the provider failed in the earlier run could break unseen.
    """
    judged = rechecked(comparison, {})
    has_moved = any(each.mean_verdict in ("regressed", "improved") for each in judged.scorers)
    return has_moved or any((each.delta or 0) < 0 for each in judged.metrics)


class _InPairs(Wrapper):
    """Wrap a gated source, so that its rechecks call both sides."""

    def __init__(self, inner: JobSource, baseline: RunData, base: Backend) -> None:
        super().__init__(inner)
        self.review: Callable[[RunData, Run], Awaitable[tuple[RunData, JobSource] | None]] | None
        self.review = None
        """A review may replace an old baseline, and the source that is gated against it."""
        self._baseline, self._base = baseline, base
        self._heard: dict[Plan, list[Sequence[GradedRow]]] = {}

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        super().hear(plan, rows)
        if self.review:
            self._heard.setdefault(plan, []).append(rows)

    async def before_rechecks(self, run: Callable[[], Run]) -> None:
        if self.review and (renewed := await self.review(self._baseline, run())):
            self._baseline, self._inner = renewed
            for plan, batches in self._heard.items():
                with suppress(Exception):  # A dataset's error is in the run already.
                    list(self._inner.rows(plan, waiting_on(asyncio.get_running_loop())))
                for rows in batches:
                    self._inner.hear(plan, rows)

    def recheck_backend(self, backend: Backend) -> Backend:
        return partial(PairExecutor, self._base, backend)

    def annotate(self, run: Run) -> Run:
        against = self._baseline.run.run_id
        return replace(super().annotate(run), against=against, rechecks_both_sides=True)
