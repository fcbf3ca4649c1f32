"""Carry out `bisect`: run both ends, and give the search its trials at the commits between."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evaldeco.analysis.baselines import is_usable
from evaldeco.analysis.bisection import SURE, Suspect, falls_in, search, triage
from evaldeco.analysis.compare import compare_runs
from evaldeco.analysis.pair_evidence import PairedFall
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import NULL, Trial
from evaldeco.records.runs import GitState, ScorerInfo
from evaldeco.records.source import RunData
from evaldeco.reports.wording import counted
from evaldeco.revisions.probes import WORKING_TREE, Probes
from evaldeco.revisions.repository import Commit, Line
from evaldeco.revisions.runs import Revisions
from evaldeco.shapes.bisection import BisectShape, BrokenRowShape, FirstBadShape, RowNameShape
from evaldeco.shapes.rows import TrialShape, trial_shape


class _Breakage(NamedTuple):
    """A row broke between a good and a bad commit. The skipped ones could not run it."""

    last_good: Commit
    skipped: tuple[Commit, ...]
    first_bad: Commit
    is_fork: bool
    is_sure: bool


def bisect(revisions: Revisions, good: Commit, bad: Commit | None, most_rows: int) -> BisectShape:
    """Find the commits that broke rows. Without `bad`, the working tree is the bad end."""
    repository = revisions.repository
    line = repository.line_between(good, bad or repository.commit("HEAD"))
    if bad is None:
        line.commits.append(WORKING_TREE)
    elif bad in (good, line.fork):
        raise EvaldecoError(f"{bad.short_id} is not newer than {good.short_id}. Give GOOD first.")
    with Probes(revisions, good, line.commits[-1]) as probes:
        return _Bisection(revisions, probes, line).run(most_rows)


class _Bisection:
    def __init__(self, revisions: Revisions, probes: Probes, line: Line) -> None:
        self._revisions, self._probes, self._line = revisions, probes, line
        self._good, self._bad = line.commits[0], line.commits[-1]
        self._say = revisions.caller.say
        self._fresh_ends: dict[Commit, int] = {}
        """Each end that had no stored run is here, with the number of task calls that it took."""

    def run(self, most_rows: int) -> BisectShape:
        plans = self._shared_plans()
        before, after = (self._end(commit, plans) for commit in (self._good, self._bad))
        comparison = compare_runs(before, after, "threshold")
        # A stored run may have its rows in another order than today's.
        falls = dict(self._probes.adopt(falls_in(comparison), after))
        if falls:
            self._say(f"{counted(len(falls), 'row')} fell. Calling both ends again to confirm.")
        found = triage(falls, self._good.id, self._bad.id, self._probes.run, most_rows)
        if self._good in self._fresh_ends:  # It passed these a moment ago, so nothing has drifted.
            found.flaky, found.failing_at_good = found.flaky + found.failing_at_good, []
        if found.broken:
            commits = counted(sum(c is not WORKING_TREE for c in self._line.commits[1:]), "commit")
            places = f"{commits} and the working tree" if self._bad is WORKING_TREE else commits
            self._say(f"Searching {places} for {counted(len(found.broken), 'broken row')}.")
        rows_by_breakage = defaultdict(list)
        for row, breakage in self._locate(self._line, found.broken).items():
            rows_by_breakage[breakage].append(row)
        return BisectShape(
            good=self._good.id,
            bad=self._bad.id or None,
            first_bad=[self._first_bad(*each) for each in rows_by_breakage.items()],
            failing_at_good=self._names(found.failing_at_good),
            flaky=self._names(found.flaky),
            unexamined=self._names(found.unexamined),
            unloadable=self._probes.unloadable,
            end_calls=sum(self._fresh_ends.values()),
            search_calls=self._probes.calls,
        )

    def _shared_plans(self) -> list[Plan]:
        plans = self._revisions.plans
        for end in (self._good, self._bad):
            app = self._probes.app(end)
            if obstacles := app.obstacles(plans):
                raise EvaldecoError(f"Cannot run the app of {end.short_id}:\n{obstacles}")
            if lacking := ", ".join(plan.name for plan in plans if plan.name not in app.evals):
                if not (plans := [plan for plan in plans if plan.name in app.evals]):
                    raise EvaldecoError(
                        f"{end.short_id} has none of the evals {lacking}. "
                        "Give a commit that declares one."
                    )
                self._say(f"Leaving out {lacking}, which {end.short_id} does not have.")
        return plans

    def _end(self, commit: Commit, plans: Sequence[Plan]) -> RunData:
        """Return a stored run of one end, or else run it."""
        revisions, app = self._revisions, self._probes.app(commit)
        git = revisions.request.git if commit is WORKING_TREE else GitState(commit.id, None, False)
        clean_commit = git.commit if git and not git.dirty else None
        if clean_commit and (run := revisions.stored_run(clean_commit, app, plans)):
            return run
        label, calls = commit.short_id or "the working tree", revisions.calls(plans)
        self._say(f"Running {label} first, with {counted(calls, 'task call')}.")
        self._fresh_ends[commit] = calls
        data = revisions.execute(revisions.request_for(app, plans, git))
        ran = data.run
        if commit is self._good and not any(is_usable(ran, [plan.name]) for plan in plans):
            error = next(group.example for each in ran.evals for group in each.totals.error_groups)
            raise EvaldecoError(
                f"Most rows fail today on the code of {label} itself: {error}\n"
                "If it used to work, the cause lies outside the repository."
            )
        return data

    def _locate(self, line: Line, broken: Mapping[Suspect, PairedFall]) -> dict[Suspect, _Breakage]:
        """Search a line of commits, and then the branches that its guilty merges brought in."""
        commits = line.commits
        self._probes.introduce(commits)
        findings = search([each.id for each in commits], broken, self._probes.run)
        rows_by_breakage = defaultdict(list)
        for row, (good, bad, chance) in sorted(findings.items(), key=lambda each: each[1][:2]):
            skipped, is_fork = tuple(commits[good + 1 : bad]), commits[bad] == line.fork
            breakage = _Breakage(commits[good], skipped, commits[bad], is_fork, chance >= SURE)
            rows_by_breakage[breakage].append(row)
        breakages: dict[Suspect, _Breakage] = {}
        for breakage, rows in rows_by_breakage.items():
            breakages |= dict.fromkeys(rows, breakage)
            is_merge = len(breakage.first_bad.parents) > 1
            if is_merge and breakage.is_sure and not (breakage.skipped or breakage.is_fork):
                breakages |= self._inside_merge(breakage, {row: broken[row] for row in rows})
        return breakages

    def _inside_merge(
        self, breakage: _Breakage, broken: dict[Suspect, PairedFall]
    ) -> dict[Suspect, _Breakage]:
        """Return the breakages of the rows that were broken in a parent of the merge already."""
        repository, merge = self._revisions.repository, breakage.first_bad
        found: dict[Suspect, _Breakage] = {}
        for parent in merge.parents:
            left = {row: broken[row] for row in broken.keys() - found}
            if parent == breakage.last_good.id or not left:
                continue
            line = repository.line_between(breakage.last_good, repository.commit(parent))
            # The merge ends the line as a commit without parents, so that it is entered once.
            line.commits.append(merge._replace(parents=()))
            for row, inner in self._locate(line, left).items():
                if inner.first_bad.id != merge.id and not inner.is_fork:
                    found[row] = inner
        return found

    def _first_bad(self, breakage: _Breakage, rows: Sequence[Suspect]) -> FirstBadShape:
        commit = breakage.first_bad
        return FirstBadShape(
            commit=commit.id or None,
            author=commit.author or None,
            subject=commit.subject,
            last_good=breakage.last_good.id,
            skipped=[each.id for each in breakage.skipped],
            sure=breakage.is_sure,
            is_fork=breakage.is_fork,
            rows=[self._broken_row(breakage, row) for row in sorted(rows)],
        )

    def _broken_row(self, breakage: _Breakage, row: Suspect) -> BrokenRowShape:
        probes, result = self._probes, self._revisions.rows.by_eval[row.eval][row.position].result
        old = probes.trials(breakage.last_good, row) or probes.trials(self._good, row)
        new = probes.trials(breakage.first_bad, row) or probes.trials(self._bad, row)
        return BrokenRowShape(
            eval=row.eval,
            id=result.id,
            scorer=row.scorer,
            input=result.input,
            expected=result.expected or NULL,
            before=_shape(max(old, key=lambda trial: trial.scores[row.scorer] or 0)),
            after=_shape(min(new, key=lambda trial: trial.scores[row.scorer] or 0)),
        )

    def _names(self, rows: Sequence[Suspect]) -> list[RowNameShape]:
        held = self._revisions.rows.by_eval
        return [RowNameShape(row.eval, held[row.eval][row.position].result.id) for row in rows]


def _shape(trial: Trial) -> TrialShape:
    return trial_shape(list(map(ScorerInfo, trial.scores)), trial)
