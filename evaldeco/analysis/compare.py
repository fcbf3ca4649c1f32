"""Did the change make the app worse, and on which rows? Every verdict comes from here."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evaldeco.analysis.changes import (
    EvalChange,
    MetricChange,
    RowChange,
    ScorerChange,
    Standing,
    compare_evals,
)
from evaldeco.analysis.coverage import Gap, gaps, is_beyond_doubt, is_left_out
from evaldeco.analysis.grading import ROUNDING, mean
from evaldeco.analysis.pooling import MeanVerdict, judge_means
from evaldeco.analysis.rechecks import (
    MEAN_ALPHA,
    Wanted,
    Weigher,
    default_cap,
    next_trials,
)
from evaldeco.analysis.row_moves import Rechecks
from evaldeco.analysis.significance import ALPHA, Verdict, is_fall
from evaldeco.analysis.variants import Ranking, family_name, rank
from evaldeco.dsl.options import Gate
from evaldeco.records.rows import Trial
from evaldeco.records.runs import Run
from evaldeco.records.source import RunScores


@dataclass(frozen=True)
class Comparison:
    before: Run
    after: Run
    gate: Gate
    evals: list[EvalChange]
    added: list[str]
    removed: list[str]
    allow_missing: bool = False
    rechecks: Mapping[str, Rechecks] | None = None
    """The rechecks go by eval. They are None unless the `auto` gate rechecked this very pair."""
    ranking: Ranking | None = None
    """There is a ranking where two variants, or two evals of one run, are compared."""

    @property
    def better(self) -> str | None:
        """Return the name of the variant that is better beyond noise, if one is."""
        if self.ranking and self.ranking.placed("worse") and not self.gaps:
            return self.ranking.variants[0].record.name
        return None

    @property
    def scorers(self) -> list[ScorerChange]:
        return [scorer for change in self.evals for scorer in change.scorers.values()]

    @property
    def metrics(self) -> list[MetricChange]:
        return [metric for change in self.evals for metric in change.metrics.values()]

    @property
    def by_eval(self) -> dict[str, EvalChange]:
        """Return the evals by their names in the later run."""
        return {change.after.name: change for change in self.evals}

    @property
    def score_delta(self) -> float | None:
        return mean(change.delta for change in self.evals)

    @property
    def has_regression(self) -> bool:
        return any(change.has_regression for change in self.evals)

    @property
    def is_beyond_noise(self) -> bool:
        """Say whether something that fails the gate also fell by more than chance explains."""
        changes = (*self.scorers, *self.metrics)
        return any(each.regressed and each.verdict == "regressed" for each in changes)

    @property
    def passed(self) -> bool:
        return not (self.has_regression or self.gaps)

    @property
    def gone(self) -> list[str]:
        """Return the removed evals that no pattern, path or tag left out on purpose."""
        definitions = (self.before.eval_named(name).definition for name in self.removed)
        return [each.name for each in definitions if not is_left_out(each, self.after.selection)]

    @property
    def recheck_trials(self) -> list[Trial]:
        by_row = (self.rechecks or {}).values()
        own = [trial for rows in by_row for trials in rows.values() for trial in trials]
        return own + [trial.base for trial in own if trial.base]

    def fallen_rows(self, standing: Standing) -> list[tuple[EvalChange, RowChange]]:
        return [(c, row) for c in self.evals for row in c.broken_rows if row.standing == standing]

    @property
    def gaps(self) -> list[Gap]:
        """Return why no honest verdict can be given. The list is empty where one can."""
        runs = {run.run_id: run for run in (self.before, self.after)}.values()
        if unfinished := [run for run in runs if run.status != "complete"]:
            return [Gap(f"run {run.label} is {run.status}") for run in unfinished]
        if any(is_beyond_doubt(c, scorer) for c in self.evals for scorer in c.measures):
            return []
        found = list(gaps(self))
        if self.score_delta is None:
            return found or [Gap("the runs have no scored eval and scorer in common")]
        if not self.has_regression and self._could_not_fail():
            cause = f"scores fell, and the {self.gate} gate has too few rows to fail at all"
            found.append(Gap(cause, "Add rows or trials"))
        return found

    @property
    def no_verdict(self) -> list[str]:
        return [gap.cause for gap in self.gaps]

    def _could_not_fail(self) -> bool:
        fallen = [each for each in self.scorers if (each.delta or 0) < 0]
        if self.rechecks is None:
            return self.gate == "noise" and any(
                not each.could_fail for each in (*fallen, *self.metrics)
            )
        # Rechecks give even one row a way to fail, so only a total loss shows that none had any:
        # of the whole run, or of an eval in which several rows fell and stayed down.
        if fallen and _all_zero(self.scorers):
            return True
        doubtful = Counter(change.name for change, _ in self.fallen_rows("in_doubt"))
        return any(doubtful[c.name] > 1 and _all_zero(c.scorers.values()) for c in self.evals)


def _all_zero(scorers: Iterable[ScorerChange]) -> bool:
    return all((scorer.after or 0) <= ROUNDING for scorer in scorers)


def compare_runs(
    before: RunScores,
    after: RunScores,
    gate: Gate = "auto",
    evals: tuple[str, str] | None = None,
    *,
    allow_missing: bool = False,
) -> Comparison:
    """Compare two runs. `evals` pairs one eval of each, whatever their names."""
    if gate == "auto" and after.run.against == before.run.run_id:
        gate = after.run.gating.gate or gate  # The pair keeps the verdict that `run` gave it.
    old = [record.name for record in before.run.evals]
    new = [record.name for record in after.run.evals]
    names = [evals] if evals else [(name, name) for name in new if name in old]
    changes = [_with_metrics(compare_evals(before, after, *pair), before, after) for pair in names]
    comparison = Comparison(
        before.run,
        after.run,
        gate,
        changes,
        added=[] if evals else [name for name in new if name not in old],
        removed=[] if evals else [name for name in old if name not in new],
        allow_missing=allow_missing or after.run.selection.allow_missing,
    )
    if evals and _are_variants(comparison):
        comparison = _between_variants(comparison, before, after)
        changes = comparison.evals
    digests = after.run.rechecked
    if (
        gate == "auto"
        and digests
        and all(digests.get(c.after.name) == c.moves_digest for c in changes)
        and all(metric.can_be_rechecked for metric in comparison.metrics)
    ):
        return rechecked(comparison, {name: after.rechecks(name) for _, name in names})
    return replace(comparison, evals=_judged(changes, "noise" if gate == "noise" else "threshold"))


def _are_variants(comparison: Comparison) -> bool:
    one, other = comparison.evals[0].before, comparison.evals[0].after
    is_one_run = comparison.before.run_id == comparison.after.run_id
    return one.name != other.name and (is_one_run or family_name(one) == family_name(other))


def _between_variants(comparison: Comparison, before: RunScores, after: RunScores) -> Comparison:
    [change] = comparison.evals
    sides = [(change.before, before), (change.after, after)]
    ranking = rank(change.name, [(record, run.row_scores(record.name)) for record, run in sides])
    change = replace(
        change,
        scorers={name: replace(s, is_between_variants=True) for name, s in change.scorers.items()},
        metrics={name: replace(m, is_between_variants=True) for name, m in change.metrics.items()},
    )
    return replace(comparison, evals=[change], ranking=ranking)


def rechecked(comparison: Comparison, rechecks: Mapping[str, Rechecks]) -> Comparison:
    """Return the verdict of the `auto` gate on a comparison, given the rechecks made so far."""
    return replace(comparison, evals=_weigher(comparison).weighed(rechecks), rechecks=rechecks)


def _weigher(comparison: Comparison) -> Weigher:
    return Weigher(_judged(comparison.evals, "auto"), comparison.after.rechecks_both_sides)


def recheck_rounds(
    comparison: Comparison, rechecks: Mapping[str, Rechecks], cap: int | None = None
) -> Iterator[list[Wanted]]:
    """Yield the trials to run next. The caller adds them to `rechecks` before it asks for more."""
    weigher, so_far = _weigher(comparison), replace(comparison, rechecks=rechecks)
    while wanted := _within_cap(weigher.wanted(rechecks), so_far, cap):
        yield wanted


def metric_rounds(
    comparison: Comparison,
    rechecks: Mapping[str, Rechecks],
    wanted_for: Callable[[Mapping[str, Rechecks]], list[Wanted]],
    cap: int | None = None,
) -> Iterator[list[Wanted]]:
    """Yield, like `recheck_rounds`, the trials that `wanted_for` asks for on behalf of metrics."""
    so_far = replace(comparison, evals=_judged(comparison.evals, "auto"), rechecks=rechecks)
    if not any(each.mean_verdict == "regressed" for each in (*so_far.scorers, *so_far.metrics)):
        while wanted := _within_cap(wanted_for(rechecks), so_far, cap):
            yield wanted


def _within_cap(wanted: Sequence[Wanted], so_far: Comparison, cap: int | None) -> list[Wanted]:
    run = so_far.after
    if cap is None:
        trials = sum(each.totals.total_tests * each.definition.trials for each in run.evals)
        cap = default_cap(trials, run.rechecks_both_sides)
    sides = 2 if run.rechecks_both_sides else 1
    return next_trials(wanted, len(so_far.recheck_trials) // sides, cap // sides)


def _with_metrics(change: EvalChange, before: RunScores, after: RunScores) -> EvalChange:
    if not (change.before.definition.metrics and change.after.definition.metrics):
        return change
    from evaldeco.analysis.metric_changes import compare_metrics

    return replace(change, metrics=compare_metrics(before, after, change))


def _judged(changes: Sequence[EvalChange], gate: Gate) -> list[EvalChange]:
    """Judge each scorer's mean and each metric. That comes last, as each depends on the others."""

    def fails(change: ScorerChange, verdict: Verdict) -> bool:
        return is_fall(change.delta) if gate == "threshold" else verdict == "regressed"

    def judge_scorer(scorer: ScorerChange, found: MeanVerdict) -> ScorerChange:
        return replace(
            scorer,
            mean_verdict=found.verdict,
            verdict=found.verdict,
            regressed=fails(scorer, found.verdict),
            detectable_drop=found.detectable_drop,
            could_fail=found.could_fail,
        )

    def judge_metric(metric: MetricChange, found: Verdict) -> MetricChange:
        verdict = "regressed" if metric.standing == "confirmed" else found
        is_wiped_out = is_fall(metric.delta) and not metric.after
        return replace(
            metric,
            mean_verdict=found,
            verdict=verdict,
            regressed=fails(metric, verdict),
            could_fail=verdict == "regressed" or not is_wiped_out,
        )

    if gate == "auto":
        changes = [
            replace(change, metrics={name: m.rechecked() for name, m in change.metrics.items()})
            for change in changes
        ]
    of_scorers, of_metrics = judge_means(
        [[scorer.test for scorer in change.scorers.values()] for change in changes],
        MEAN_ALPHA if gate == "auto" else ALPHA,
        [metric.test for change in changes for metric in change.metrics.values()],
    )
    next_of_metrics = iter(of_metrics).__next__
    return [
        replace(
            change,
            scorers=dict(
                zip(change.scorers, map(judge_scorer, change.scorers.values(), found), strict=True)
            ),
            metrics={
                name: judge_metric(m, next_of_metrics()) for name, m in change.metrics.items()
            },
        )
        for change, found in zip(changes, of_scorers, strict=True)
    ]
