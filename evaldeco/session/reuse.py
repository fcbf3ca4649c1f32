"""Earlier runs' work, carried into a new run by `--resume` and `rescore`."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evaldeco.collect.plan import Plan
from evaldeco.dsl.row import MISSING
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.provenance.opened_files import content_hash
from evaldeco.records.restoring import Unrestorable, recalled
from evaldeco.records.rows import RowResult, Trial, same_input
from evaldeco.records.runs import Run
from evaldeco.store.history import History, StoredRun


class Resumption:
    def __init__(self, history: History, run: Run) -> None:
        self.run = run
        self._sources = [history.data(run)]
        # A resumed run that was itself cut short may not have carried everything over.
        earlier: Run | None = run
        while earlier and earlier.origin and (earlier.status != "complete" or earlier.load_errors):
            if earlier := history.by_id(earlier.origin.run_id):
                self._sources.append(history.data(earlier))

    def refuse_changed_tasks(self, plans: Sequence[Plan]) -> None:
        for plan in plans:
            # The newest run that has the eval: an older one's difference was forced through.
            run = next((each.run for each in self._sources if each.run.eval(plan.name)), None)
            if run and (what := _what_changed(plan, run)):
                raise EvaldecoError(
                    f"{plan.case.place}: {what} has changed since run {run.label}, so resuming "
                    "would mix the outputs of two versions. Start a new run, or add --force."
                )

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        """What is left to do. Trials that need nothing more go straight to the sink."""
        sources = [_EarlierEval(each, plan) for each in self._sources if each.run.eval(plan.name)]
        for row in rows:
            found: dict[int, tuple[Trial, bool]] = {}
            for source in sources:
                if len(found) < plan.settings.trials:
                    found = source.trials_of(row.result) | found
            for number in range(plan.settings.trials):
                trial, is_whole = found.get(number, (None, False))
                if trial and is_whole:
                    sink.finished(Job(row, number), trial)
                elif trial and not isinstance(
                    recalled(trial.output, plan.classes, "output"), Unrestorable
                ):
                    yield Job(row, number, trial)
                else:
                    yield Job(row, number)


def _what_changed(plan: Plan, run: Run) -> str | None:
    if run.eval_named(plan.name).definition.task_fingerprint != plan.definition.task_fingerprint:
        return f"the code of task {plan.name!r}"
    for name, content in run.task_files.get(plan.name, {}).items():
        if content_hash(name) != content:
            return f"{name}, which task {plan.name!r} reads,"
    return None


class _EarlierEval:
    def __init__(self, source: StoredRun, plan: Plan) -> None:
        self._source, self._name = source, plan.name
        self._positions = {row.id: row.position for row in source.row_scores(plan.name)}
        self._unscored: dict[str, list[RowResult]] = {}
        for row in source.unscored(plan.name):
            self._unscored.setdefault(row.id, []).append(row)
        record = source.run.eval(plan.name)
        then = {(s.name, s.fingerprint) for s in record.definition.scorers} if record else set()
        today = plan.definition.scorers
        self._scorer_count = len(today)
        self._unchanged = {s.name for s in today if (s.name, s.fingerprint) in then}

    def trials_of(self, row: RowResult) -> dict[int, tuple[Trial, bool]]:
        """By number: a trial with the scores that still hold, and whether those are all."""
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
                    valid = self._unchanged - (trial.scorer_errors or {}).keys()
                    valid = valid if same_labels else set()
                    is_whole = ended and len(valid) == self._scorer_count
                    found[trial.number] = _keeping(trial, valid), is_whole
        return found


def rescoring_plans(plans: Sequence[Plan], run: Run) -> list[Plan]:
    """Today's scorers, under the task and trials that made the stored outputs."""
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


def rescoring_jobs(source: StoredRun, plan: Plan, sink: Sink) -> Iterator[Job]:
    for stored in source.results(plan.name):
        row = LiveRow(
            recalled(stored.input, plan.classes, "input"),
            recalled(stored.expected, plan.classes, "expected") if stored.expected else MISSING,
            recalled(stored.metadata, plan.classes, "metadata"),
            replace(stored, trials=[]),
        )
        for trial in stored.trials:
            job = Job(row, trial.number, _keeping(trial, set()))
            if job.trial and trial.error:
                job.trial.scores = plan.crash_scores()
                sink.finished(job, job.trial)
            else:
                yield job


def _keeping(trial: Trial, scorers: set[str]) -> Trial:
    metadata = {name: raw for name, raw in (trial.scorer_metadata or {}).items() if name in scorers}
    return replace(
        trial,
        scores={name: score for name, score in trial.scores.items() if name in scorers},
        scorer_metadata=metadata or None,
        scorer_errors=None,
        cache_hits=0,
        reused=True,
    )
