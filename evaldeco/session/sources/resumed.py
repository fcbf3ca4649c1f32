"""Carry over an earlier run's finished work and supply jobs for the rest, for `--resume`."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evaldeco.analysis.tally import GradedRow
from evaldeco.collect.collection import Collected
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job, scores_needing_fixtures
from evaldeco.records.fingerprints import fingerprints_differ
from evaldeco.records.restoring import Unrestorable, recalled
from evaldeco.records.rows import CHECKS, RowResult, Trial, same_input
from evaldeco.records.runs import LoadError, Origin, Run
from evaldeco.session.app_reads import changed_read
from evaldeco.session.sources.base import JobSource, Wrapper
from evaldeco.store.history import History, StoredRun


class Resumed(Wrapper):
    def __init__(self, inner: JobSource, history: History, run: Run) -> None:
        super().__init__(inner)
        self._run = run
        self._is_forced = self._has_changed = False
        self._refusal: LoadError | None = None
        self._earlier_runs = [history.data(run, with_media=True)]
        # A resumed run that was itself cut short may not have carried everything over.
        earlier: Run | None = run
        while earlier and earlier.origin and (earlier.status != "complete" or earlier.load_errors):
            if earlier := history.by_id(earlier.origin.run_id):
                self._earlier_runs.append(history.data(earlier, with_media=True))

    def annotate(self, run: Run) -> Run:
        run, earlier = super().annotate(run), self._run
        run = replace(run, origin=Origin("resume", earlier.run_id, self.is_mixed))
        if self._refusal:
            run = replace(run, status="incomplete", load_errors=[*run.load_errors, self._refusal])
        if self._has_changed:
            return replace(run, note=None)
        # The trials that are carried over read these, though this run's own may not.
        return replace(
            run,
            task_files=earlier.task_files | run.task_files,
            import_files=run.import_files if run.task_files else earlier.import_files,
            variables=earlier.variables | run.variables,
        )

    @property
    def is_mixed(self) -> bool:
        return self._has_changed or self._run.is_mixed

    def check_same_app(self, collected: Collected, force: bool) -> None:
        """Refuse an app that has changed or, with `force`, mark the run as mixed."""
        what = self._changed_code(collected.plans) or changed_read(self._run, collected)
        if what and not force:
            raise EvaldecoError(
                f"{what} has changed since run {self._run.label}, so resuming would mix the "
                "outputs of two versions. Start a new run, or add --force."
            )
        self._is_forced, self._has_changed = force, what is not None

    @property
    def is_settled(self) -> bool:
        return self._refusal is not None or super().is_settled

    def hear(self, plan: Plan, rows: Sequence[GradedRow]) -> None:
        """Stop at a trial that calls a new model, a change that can only be seen as it happens."""
        super().hear(plan, rows)
        others = {m for row, _, _ in rows for t in row.trials for m in self._other_models(plan, t)}
        if others and self._is_forced:
            self._has_changed = True
        elif others and not self._refusal:
            self._refusal = LoadError(
                f"{plan.case.place}: task {plan.name!r} now calls {', '.join(sorted(others))}, "
                f"and its earlier trials called {', '.join(self._earlier_models(plan))}, so "
                "resuming would mix the outputs of two versions. Start a new run, or add --force.",
                plan.name,
            )

    def _other_models(self, plan: Plan, trial: Trial) -> set[str]:
        """Return the models that a trial called and the earlier trials did not."""
        if not trial.models or self._run.is_mixed:
            return set()
        known = self._earlier_models(plan)
        return trial.models.keys() - known if known else set()

    def _earlier_models(self, plan: Plan) -> list[str]:
        # The oldest run counts, since a later one may have been stopped for calling another model.
        records = (each.run.eval(plan.name) for each in reversed(self._earlier_runs))
        return next((list(r.totals.models) for r in records if r and r.totals.models), [])

    def _changed_code(self, plans: Sequence[Plan]) -> str | None:
        for plan in plans:
            # The newest run that has the eval counts: an older one's difference was forced through.
            record = next(
                filter(None, (each.run.eval(plan.name) for each in self._earlier_runs)), None
            )
            today = plan.definition.task_fingerprint
            if record and fingerprints_differ(record.definition.task_fingerprint, today):
                what = "the code or the params" if plan.definition.params else "the code"
                return f"{plan.case.place}: {what} of task {plan.name!r}"
        return None

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        earlier_evals = [
            _EarlierEval(each, plan) for each in self._earlier_runs if each.run.eval(plan.name)
        ]
        for row in rows:
            found: dict[int, tuple[Trial, bool]] = {}
            for earlier in earlier_evals:
                if len(found) < plan.settings.trials:
                    found = earlier.trials_of(row) | found
            for number in range(plan.settings.trials):
                trial, is_whole = found.get(number, (None, False))
                if trial and self._other_models(plan, trial) and not self._is_forced:
                    yield Job(row, number)
                elif trial and is_whole:
                    sink.finished(Job(row, number), trial)
                elif trial and _can_be_scored(trial, plan, row):
                    yield Job(row, number, trial)
                else:
                    yield Job(row, number)


def _can_be_scored(trial: Trial, plan: Plan, row: LiveRow) -> bool:
    """Say whether the scores that a stored trial lacks can be had without calling the task."""
    if not scores_needing_fixtures(plan, row) <= trial.scores.keys():
        return False
    return not isinstance(recalled(trial.output, plan.classes, "output"), Unrestorable)


class _EarlierEval:
    """Look up the trials that one earlier run stored for one eval."""

    def __init__(self, source: StoredRun, plan: Plan) -> None:
        self._source, self._name = source, plan.name
        self._positions = {row.id: row.position for row in source.row_scores(plan.name)}
        self._unscored: dict[str, list[RowResult]] = {}
        for row in source.unscored(plan.name):
            self._unscored.setdefault(row.id, []).append(row)
        self._scorer_count = len(plan.definition.scorers)
        self._unchanged = unchanged_scorers(plan, source.run)

    def trials_of(self, live: LiveRow) -> dict[int, tuple[Trial, bool]]:
        """Return, by number, each trial with the scores that still hold, and if those are all."""
        row, checks = live.result, {CHECKS} if live.checks else set()  # The digest covers those.
        stored = [(each, False) for each in self._unscored.get(row.id, ())]
        if row.id in self._positions:
            stored.append((self._source.result(self._name, self._positions[row.id]), True))
        found = {}
        for old, ended in stored:
            if not same_input(old.digest, row.digest):
                continue
            same_labels = old.digest == row.digest and old.metadata == row.metadata
            for trial in old.trials:
                if not trial.error:
                    valid = (self._unchanged | checks) - (trial.scorer_errors or {}).keys()
                    valid = valid if same_labels else set()
                    is_whole = ended and len(valid) == self._scorer_count + len(checks)
                    found[trial.number] = reused(trial, valid), is_whole
        return found


def unchanged_scorers(plan: Plan, run: Run) -> set[str]:
    """Return the names of the scorers that are known to be the same today as in that run."""
    then = {(each.name, each.fingerprint) for each in run.eval_named(plan.name).definition.scorers}
    return {each.name for each in plan.definition.scorers if (each.name, each.fingerprint) in then}


def reused(trial: Trial, scorers: set[str]) -> Trial:
    """Return a copy of an earlier trial that keeps only these scorers' results."""
    metadata = {name: raw for name, raw in (trial.scorer_metadata or {}).items() if name in scorers}
    return replace(
        trial,
        scores={name: score for name, score in trial.scores.items() if name in scorers},
        scorer_metadata=metadata or None,
        scorer_errors=None,
        cache_hits=0,
        reused=True,
    )
