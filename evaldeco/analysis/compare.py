"""Did the change make the app worse, and on which rows?"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum

from msgspec import Struct

from evaldeco.analysis.grading import ROUNDING, decode_scores, lost_by, mean, scores_by
from evaldeco.analysis.pairing import Pairing, pair_rows
from evaldeco.analysis.significance import (
    Pair,
    PairedTest,
    Verdict,
    detectable_drop,
    paired_test,
    unpaired_test,
    verdicts,
)
from evaldeco.dsl.options import Gate
from evaldeco.records.fingerprints import fingerprints_differ
from evaldeco.records.rows import RowResult, RowScores, Trial, TrialScores
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.records.source import RunData

THRESHOLD = 0.001


class RowChange(Struct, frozen=True, gc=False):
    fall: float
    """The sum of the scorers' falls: 0 unless the row broke, and then below 0."""
    rise: float
    before: RowScores
    after: RowScores


@dataclass(frozen=True)
class ScorerChange:
    before: float | None
    after: float | None
    test: PairedTest
    broke: int = 0
    fixed: int = 0
    lost: int = 0
    """Paired rows on which the scorer itself failed, in either run."""
    newly_skipped: int = 0
    """Paired rows that it scored before, and now skips with `assume`."""
    code_changed: bool = False
    verdict: Verdict = "unchanged"
    regressed: bool = False
    """Under the comparison's gate."""
    detectable_drop: float | None = None

    @property
    def delta(self) -> float | None:
        return self.test.delta


@dataclass(frozen=True)
class EvalChange:
    before: EvalRecord
    after: EvalRecord
    pairing: Pairing
    scorers: dict[str, ScorerChange]
    rows: list[RowChange]
    """Those whose scores moved: the worst fall first, and the greatest rise last."""
    changed: list[str]

    @property
    def name(self) -> str:
        same = self.before.name == self.after.name
        return self.after.name if same else f"{self.before.name} -> {self.after.name}"

    @property
    def delta(self) -> float | None:
        return mean(scorer.delta for scorer in self.scorers.values())

    @property
    def broken_rows(self) -> list[RowChange]:
        return [row for row in self.rows if row.fall]

    @property
    def scorers_added(self) -> list[str]:
        return [name for name in self.after.totals.stats if name not in self.scorers]

    @property
    def scorers_removed(self) -> list[str]:
        return [name for name in self.before.totals.stats if name not in self.scorers]


@dataclass(frozen=True)
class Comparison:
    before: Run
    after: Run
    gate: Gate
    evals: list[EvalChange]
    added: list[str]
    removed: list[str]

    @property
    def scorers(self) -> list[ScorerChange]:
        return [scorer for change in self.evals for scorer in change.scorers.values()]

    @property
    def by_eval(self) -> dict[str, EvalChange]:
        """By the eval's name in the later run."""
        return {change.after.name: change for change in self.evals}

    @property
    def score_delta(self) -> float | None:
        return mean(change.delta for change in self.evals)

    @property
    def has_regression(self) -> bool:
        return any(scorer.regressed for scorer in self.scorers)

    @property
    def no_verdict(self) -> list[str]:
        """Why no honest verdict can be given. Empty where one can."""
        runs = {run.run_id: run for run in (self.before, self.after)}.values()
        if unfinished := [run for run in runs if run.status != "complete"]:
            return [f"run {run.label} is {run.status}" for run in unfinished]
        if any(scorer.regressed and not scorer.lost for scorer in self.scorers):
            return []  # Whatever else is missing, this much is sure.
        reasons = [
            f"scorer {name} of {change.name} failed on {scorer.lost} of the rows"
            for change in self.evals
            for name, scorer in change.scorers.items()
            if scorer.lost
        ]
        reasons += [
            f"scorer {name} of {change.name} now skips every row that it scored"
            for change in self.evals
            for name, scorer in change.scorers.items()
            if scorer.newly_skipped and scorer.delta is None
        ]
        if self.after.load_errors:
            reasons.append(f"run {self.after.label} could not load all of its evals")
        elif self.before.load_errors and (self.added or any(e.pairing.added for e in self.evals)):
            reasons.append(f"run {self.before.label} could not load all of its evals")
        is_narrower = self.removed or any(change.pairing.removed for change in self.evals)
        if self.after.selection.failed and is_narrower:
            reasons.append(f"run {self.after.label} has only rows that had already fallen short")
        if self.score_delta is None and not reasons:
            reasons.append("the runs have no scored eval and scorer in common")
        return reasons


def compare_runs(
    before: RunData, after: RunData, gate: Gate = "threshold", evals: tuple[str, str] | None = None
) -> Comparison:
    """`evals` pairs one eval of each run, whatever their names."""
    old = [record.name for record in before.run.evals]
    new = [record.name for record in after.run.evals]
    names = [evals] if evals else [(name, name) for name in new if name in old]
    changes = [_compare_evals(before, after, *pair) for pair in names]
    return Comparison(
        before.run,
        after.run,
        gate,
        _judged(changes, gate),
        added=[] if evals else [name for name in new if name not in old],
        removed=[] if evals else [name for name in old if name not in new],
    )


def telling_trials(before: RowResult, after: RowResult, fell: bool) -> tuple[Trial, Trial]:
    """The trial of each side that shows the change best."""

    def score(trial: Trial) -> float:
        return mean(trial.scores.values()) or 0

    first, second = (max, min) if fell else (min, max)
    return first(before.trials, key=score), second(after.trials, key=score)


def _compare_evals(before: RunData, after: RunData, old_name: str, new_name: str) -> EvalChange:
    old, new = before.run.eval_named(old_name), after.run.eval_named(new_name)
    pairing = pair_rows(before.row_scores(old_name), after.row_scores(new_name))
    old_code = {scorer.name: scorer.fingerprint for scorer in old.definition.scorers}
    new_code = {scorer.name: scorer.fingerprint for scorer in new.definition.scorers}
    names = [name for name in new_code if name in old_code]

    scorers, rows = _compare_rows(pairing, names)
    if not pairing.pairs:
        scorers = {name: _compare_means(old, new, name) for name in names}
    for name in names:
        code_changed = fingerprints_differ(old_code[name], new_code[name])
        scorers[name] = replace(scorers[name], code_changed=code_changed)

    whole = before.run.is_whole and after.run.is_whole
    changed = {
        "task": fingerprints_differ(
            old.definition.task_fingerprint, new.definition.task_fingerprint
        ),
        "dataset": pairing.edited or (whole and (pairing.added or pairing.removed)),
        "scorers": old_code.keys() != new_code.keys()
        or any(each.code_changed for each in scorers.values()),
    }
    return EvalChange(old, new, pairing, scorers, rows, [key for key in changed if changed[key]])


def _compare_rows(
    pairing: Pairing, names: Sequence[str]
) -> tuple[dict[str, ScorerChange], list[RowChange]]:
    alike = defaultdict(list)
    for pair in pairing.pairs:
        alike[pair[0].scores, pair[1].scores].append(pair)

    pairs: dict[str, Counter[Pair]] = {name: Counter() for name in names}
    lost: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    rows = []
    for (old_json, new_json), group in alike.items():
        old, new = decode_scores(old_json), decode_scores(new_json)
        fall = rise = 0.0
        for name in names:
            scores = paired_scores(name, old, new)
            if len(scores[0]) < len(old) or len(scores[1]) < len(new):
                lost[name] += len(group) * lost_by(name, old + new)
                if scores[0] and not scores[1] and not lost_by(name, new):
                    skipped[name] += len(group)
            if all(scores):
                pairs[name][scores] += len(group)
                move = movement(scores)
                fall, rise = fall + min(move, 0), rise + max(move, 0)
        if fall or rise:
            rows += [RowChange(fall, rise, *pair) for pair in group]
    rows.sort(key=lambda row: (row.fall, row.rise, row.after.position))
    return {name: _compare_scores(pairs[name], lost[name], skipped[name]) for name in names}, rows


def paired_scores(scorer: str, old: Sequence[TrialScores], new: Sequence[TrialScores]) -> Pair:
    """One row's trial scores in two runs. A side is empty where the scorer gave none."""
    return tuple(scores_by(scorer, old)), tuple(scores_by(scorer, new))


def movement(pair: Pair) -> float:
    """How far a row's mean rose."""
    move = fsum(pair[1]) / len(pair[1]) - fsum(pair[0]) / len(pair[0])
    return move if abs(move) > ROUNDING else 0.0


def _compare_scores(pairs: Counter[Pair], lost: int, skipped: int) -> ScorerChange:
    rows = pairs.total()
    before, after = (
        fsum(count * fsum(pair[side]) / len(pair[side]) for pair, count in pairs.items()) / rows
        if rows
        else None
        for side in (0, 1)
    )
    moves = [(movement(pair), count) for pair, count in pairs.items()]
    broke = sum(count for move, count in moves if move < 0)
    fixed = sum(count for move, count in moves if move > 0)
    return ScorerChange(before, after, paired_test(pairs), broke, fixed, lost, skipped)


def _compare_means(old: EvalRecord, new: EvalRecord, name: str) -> ScorerChange:
    before, after = old.totals.stats[name], new.totals.stats[name]
    test = unpaired_test(before, after)
    lost = before.errors + after.errors
    skipped = before.scored if new.totals.total_tests and not (after.scored or lost) else 0
    return ScorerChange(before.mean, after.mean, test, lost=lost, newly_skipped=skipped)


def _judged(changes: list[EvalChange], gate: Gate) -> list[EvalChange]:
    """Verdicts come last, since each depends on how many scorers the whole diff tests."""
    tests = [scorer.test for change in changes for scorer in change.scorers.values()]
    found = iter(verdicts(tests))

    def judge(scorer: ScorerChange, verdict: Verdict) -> ScorerChange:
        fell = scorer.delta is not None and scorer.delta <= -THRESHOLD + 1e-12
        drop = detectable_drop(scorer.test, len(tests)) if verdict == "within_noise" else None
        regressed = verdict == "regressed" if gate == "noise" else fell
        return replace(scorer, verdict=verdict, regressed=regressed, detectable_drop=drop)

    return [
        replace(change, scorers={n: judge(s, next(found)) for n, s in change.scorers.items()})
        for change in changes
    ]
