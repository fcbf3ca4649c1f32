"""Run single trials of a few rows at any commit. Nothing is replayed or stored."""

import asyncio
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import count

from evaldeco.analysis.bisection import Suspect
from evaldeco.analysis.grading import mean
from evaldeco.analysis.pair_evidence import PairedFall
from evaldeco.analysis.pairing import pair_rows
from evaldeco.collect.plan import Plan
from evaldeco.execute.backend import Backend
from evaldeco.execute.feed import Feed
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.execute.retrying import pause_between_executors
from evaldeco.execute.trial import Job
from evaldeco.records.credentials import Credentials
from evaldeco.records.rows import Trial
from evaldeco.records.source import RunData
from evaldeco.reports.wording import counted, score_text
from evaldeco.revisions.app import RevisionApp
from evaldeco.revisions.pairs import TrialsByJob
from evaldeco.revisions.repository import Commit
from evaldeco.revisions.runs import Revisions
from evaldeco.session.signals import handling
from evaldeco.tracing.capturing import capturing

WORKING_TREE = Commit("", (), "", "Uncommitted changes")
OPEN_APPS = 3
"""So many apps stay loaded, since a search goes back and forth between neighbouring commits."""


class Probes:
    """Call rows at the commits that a search asks for, and remember their trials."""

    def __init__(self, revisions: Revisions, good: Commit, bad: Commit) -> None:
        self.plans = {plan.name: plan for plan in revisions.plans}
        self.calls = 0
        self.unloadable: dict[str, str] = {}
        """Each commit that was skipped is here, with the reason."""
        self._revisions = revisions
        self._commits = {good.id: good, bad.id: bad}
        self._open: dict[str, tuple[RevisionApp, ExitStack]] = {}
        self._trials: dict[tuple[str, Suspect], list[Trial]] = defaultdict(list)
        self._crashing: set[Suspect] = set()
        self._numbers = count(max(plan.settings.trials for plan in revisions.plans))

    def __enter__(self) -> "Probes":
        return self

    def __exit__(self, *error: object) -> None:
        with ExitStack() as all_apps:
            for _, stack in self._open.values():
                all_apps.push(stack)

    def introduce(self, commits: Iterable[Commit]) -> None:
        self._commits |= {commit.id: commit for commit in commits}

    def adopt(
        self, falls: Mapping[Suspect, PairedFall], bad: RunData
    ) -> Iterator[tuple[Suspect, PairedFall]]:
        """Yield the falls under the positions that their rows have today, not in the bad run."""
        twins = {
            (name, old.position): (old, new)
            for name in {row.eval for row in falls} & self.plans.keys()
            for old, new in pair_rows(
                bad.row_scores(name), self._revisions.rows.identities(name)
            ).pairs
        }
        for row, fall in falls.items():
            if twin := twins.get((row.eval, row.position)):
                today = row._replace(position=twin[1].position)
                if twin[0].has_error:
                    self._crashing.add(today)
                yield today, fall

    def app(self, commit: Commit) -> RevisionApp:
        if commit.id == WORKING_TREE.id:
            evals = {name: plan.definition for name, plan in self.plans.items()}
            return RevisionApp(self._revisions.root, evals, [], self._revisions.request.backend)
        if commit.id not in self._open:
            if len(self._open) == OPEN_APPS:
                self._open.pop(next(iter(self._open)))[1].close()
            stack = ExitStack()
            opening = self._revisions.opened(commit.id, commit.short_id)
            self._open[commit.id] = stack.enter_context(opening), stack
        self._open[commit.id] = self._open.pop(commit.id)  # The last one is the last to be closed.
        return self._open[commit.id][0]

    def trials(self, commit: Commit, row: Suspect) -> list[Trial]:
        """Return the row's trials at this commit that gave a score."""
        return self._trials[commit.id, row]

    def run(self, commit_id: str, rows: Sequence[Suspect]) -> list[float | None] | None:
        """Return each row's score in one more trial, or None if the commit cannot be loaded."""
        commit, say = self._commits[commit_id], self._revisions.caller.say
        is_new = not any(self._trials[commit_id, row] for row in rows)
        app = self.app(commit)
        label = f"{commit.short_id} {commit.subject}" if commit.id else "The working tree"
        if not any(map(app.can_run, self.plans.values())):
            reason = next(
                filter(None, map(app.obstacle, self.plans.values())), "It has no such eval."
            )
            self.unloadable[commit_id] = reason
            say(f"  {label}: skipped. {reason.splitlines()[0]}")
            return None
        scores: dict[Suspect, float | None] = dict.fromkeys(rows)
        for name, plan in self.plans.items():
            if (own := [row for row in rows if row.eval == name]) and app.can_run(plan):
                assert app.backend
                for row, trial in zip(own, self._call(app.backend, plan, own), strict=True):
                    scores[row] = self._score(row, trial)
                    if scores[row] is not None:
                        self._trials[commit_id, row].append(trial)
        if is_new:
            score = score_text(mean(scores.values()))
            say(f"  {label}: {counted(len(rows), 'row')}, score {score}")
        return list(scores.values())

    def _score(self, row: Suspect, trial: Trial) -> float | None:
        """Return the score. A crash counts only for a row that crashes at the bad end too."""
        return None if trial.error and row not in self._crashing else trial.scores.get(row.scorer)

    def _call(self, backend: Backend, plan: Plan, rows: Sequence[Suspect]) -> list[Trial]:
        held = self._revisions.rows.by_eval[plan.name]
        number, sink = next(self._numbers), TrialsByJob()
        self._revisions.request.collected.enter(plan)
        self.calls += len(rows)

        async def call() -> None:
            await pause_between_executors(plan.settings.rate_limit)
            jobs = (Job(held[row.position], number) for row in rows)
            executor = backend(plan, Feed(jobs), sink, None)
            try:
                await executor.run()
            finally:
                await asyncio.to_thread(executor.close)

        def interrupt() -> None:
            interruptions.append(KeyboardInterrupt())
            raise interruptions[-1]

        # If the signal lands in an async task, its trial takes the error, so it is raised again.
        interruptions: list[KeyboardInterrupt] = []
        with capturing(), handling(interrupt, signal.SIGINT, signal.SIGTERM):
            run_on_kept_loop(call())
        if interruptions:
            raise interruptions[0]
        trials = [sink[row.position, number] for row in rows]
        return Credentials().out_of_record(trials, list[Trial])
