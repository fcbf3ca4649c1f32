"""Did the change make the app worse, and on which rows? Every verdict comes from here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evaldeco.analysis.changes import (
    EvalChange,
    RowChange,
    ScorerChange,
    Standing,
    compare_evals,
    movement,
    paired_scores,
)
from evaldeco.analysis.coverage import Gap, gaps, is_beyond_doubt, is_left_out
from evaldeco.analysis.grading import ROUNDING, mean
from evaldeco.analysis.pooling import MeanVerdict, judge_means
from evaldeco.analysis.rechecks import (
    MEAN_ALPHA,
    Rechecks,
    Wanted,
    default_cap,
    next_trials,
    weigh_rechecks,
)
from evaldeco.analysis.significance import ALPHA
from evaldeco.dsl.options import Gate
from evaldeco.records.rows import Trial
from evaldeco.records.runs import Run
from evaldeco.records.source import RunScores

__all__ = [
    "Comparison",
    "EvalChange",
    "RowChange",
    "ScorerChange",
    "compare_runs",
    "movement",
    "paired_scores",
]

THRESHOLD = 0.001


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
    """By eval. None unless the gate is `auto` and the run was rechecked against this baseline."""
    wanted: Sequence[Wanted] = field(default=(), repr=False)
    """The rechecks that would be made next."""

    @property
    def scorers(self) -> list[ScorerChange]:
        return [scorer for change in self.evals for scorer in change.scorers.values()]

    @property
    def by_eval(self) -> dict[str, EvalChange]:
        """Return the evals by their names in the later run."""
        return {change.after.name: change for change in self.evals}

    @property
    def score_delta(self) -> float | None:
        return mean(change.delta for change in self.evals)

    @property
    def has_regression(self) -> bool:
        return any(scorer.regressed for scorer in self.scorers)

    @property
    def is_beyond_noise(self) -> bool:
        """Say whether a scorer that fails the gate also fell by more than chance explains."""
        return any(each.regressed and each.verdict == "regressed" for each in self.scorers)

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
        return [trial for rows in by_row for trials in rows.values() for trial in trials]

    def fallen_rows(self, standing: Standing) -> list[tuple[EvalChange, RowChange]]:
        return [(c, row) for c in self.evals for row in c.broken_rows if row.standing == standing]

    @property
    def gaps(self) -> list[Gap]:
        """Return why no honest verdict can be given. The list is empty where one can."""
        runs = {run.run_id: run for run in (self.before, self.after)}.values()
        if unfinished := [run for run in runs if run.status != "complete"]:
            return [Gap(f"run {run.label} is {run.status}") for run in unfinished]
        if any(is_beyond_doubt(c, scorer) for c in self.evals for scorer in c.scorers.values()):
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
            return self.gate == "noise" and any(not each.could_fail for each in fallen)
        # Rechecks give even one row a way to fail, so only a total loss shows that none had any.
        return bool(fallen) and all((each.after or 0) <= ROUNDING for each in self.scorers)


def compare_runs(
    before: RunScores,
    after: RunScores,
    gate: Gate = "auto",
    evals: tuple[str, str] | None = None,
    *,
    allow_missing: bool = False,
) -> Comparison:
    """Compare two runs. `evals` pairs one eval of each, whatever their names."""
    old = [record.name for record in before.run.evals]
    new = [record.name for record in after.run.evals]
    names = [evals] if evals else [(name, name) for name in new if name in old]
    changes = [compare_evals(before, after, *pair) for pair in names]
    comparison = Comparison(
        before.run,
        after.run,
        gate,
        changes,
        added=[] if evals else [name for name in new if name not in old],
        removed=[] if evals else [name for name in old if name not in new],
        allow_missing=allow_missing or after.run.selection.allow_missing,
    )
    digests = after.run.rechecked
    if (
        gate == "auto"
        and digests
        and all(digests.get(c.after.name) == c.moves_digest for c in changes)
    ):
        return rechecked(comparison, {name: after.rechecks(name) for _, name in names})
    return replace(comparison, evals=_judged(changes, ALPHA, by_threshold=gate != "noise"))


def rechecked(comparison: Comparison, rechecks: Mapping[str, Rechecks]) -> Comparison:
    """Return the verdict of the `auto` gate on a comparison, given the rechecks made so far."""
    changes = _judged(comparison.evals, MEAN_ALPHA, by_threshold=False)
    changes, wanted = weigh_rechecks(changes, rechecks)
    return replace(comparison, evals=changes, rechecks=rechecks, wanted=wanted)


def recheck_rounds(
    comparison: Comparison, rechecks: Mapping[str, Rechecks], cap: int | None = None
) -> Iterator[list[Wanted]]:
    """Yield the trials to run next. The caller adds them to `rechecks` before it asks for more."""
    if cap is None:
        cap = default_cap(
            sum(e.totals.total_tests * e.definition.trials for e in comparison.after.evals)
        )
    while True:
        so_far = rechecked(comparison, rechecks)
        if not (wanted := next_trials(so_far.wanted, len(so_far.recheck_trials), cap)):
            return
        yield wanted


def _judged(changes: Sequence[EvalChange], alpha: float, by_threshold: bool) -> list[EvalChange]:
    """Judge each scorer's mean. That comes last, since it depends on all the others."""

    def judge(scorer: ScorerChange, found: MeanVerdict) -> ScorerChange:
        fell = scorer.delta is not None and scorer.delta <= -THRESHOLD + 1e-12
        return replace(
            scorer,
            mean_verdict=found.verdict,
            verdict=found.verdict,
            regressed=fell if by_threshold else found.verdict == "regressed",
            detectable_drop=found.detectable_drop,
            could_fail=found.could_fail,
        )

    tests = [[scorer.test for scorer in change.scorers.values()] for change in changes]
    return [
        replace(
            change,
            scorers=dict(
                zip(change.scorers, map(judge, change.scorers.values(), found), strict=True)
            ),
        )
        for change, found in zip(changes, judge_means(tests, alpha), strict=True)
    ]
