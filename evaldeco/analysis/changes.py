"""Find how one eval's rows and scorers moved between two runs, before any gate judges them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import fsum
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from evaldeco.analysis.grading import ROUNDING, decode_scores, lost_by, mean, scores_by
from evaldeco.analysis.pairing import Pairing, pair_rows
from evaldeco.analysis.permutation import Pair
from evaldeco.analysis.significance import PairedTest, Verdict, paired_test, unpaired_test
from evaldeco.analysis.variants import family_name
from evaldeco.records.fingerprints import fingerprints_differ, only_built_ins_differ
from evaldeco.records.metrics import MetricTest
from evaldeco.records.rows import CHECKS, RowScores, TrialScores
from evaldeco.records.runs import EvalRecord
from evaldeco.records.source import RunScores

Standing = Literal["confirmed", "flaky", "in_doubt", "unexplained"]
"""A standing says what the rechecks made of a row's move.

A move is in doubt where the baseline has too few trials to tell, and unexplained where more
rechecks would tell.
"""


class RowChange(Struct, frozen=True, gc=False):
    fall: float
    """The scorers' falls are summed here, so this is below 0 if the row broke, and else 0."""
    rise: float
    before: RowScores
    after: RowScores
    moves: Mapping[str, Pair]
    """Each scorer that moved has its trial scores in both runs."""
    scorer: str
    """This scorer shows the move best."""
    standing: Standing | None = None
    """The standing is None unless the run was rechecked against this baseline."""
    rechecks: Sequence[TrialScores] = ()
    base_rechecks: Sequence[TrialScores] = ()
    """A baseline that is a git revision has fresh trials of its own."""

    @property
    def evidence(self) -> Pair:
        """Return the scorer's scores in the baseline and in the run, each with its rechecks."""
        before, after = self.moves[self.scorer]
        return (
            (*before, *scores_by(self.scorer, self.base_rechecks)),
            (*after, *scores_by(self.scorer, self.rechecks)),
        )


@dataclass(frozen=True)
class ScorerChange:
    before: float | None
    after: float | None
    test: PairedTest
    broke: int = 0
    fixed: int = 0
    lost: int = 0
    """The scorer itself failed on so many paired rows, in either run."""
    newly_skipped: int = 0
    """It scored so many paired rows before, and now skips them with `assume`."""
    code_changed: bool = False
    built_in_revised: bool = False
    """A release changed some of its scores. It can still pass, but a fall may be the release's."""
    mean_verdict: Verdict = "unchanged"
    """The test of the mean gives this verdict when it is taken alone."""
    verdict: Verdict = "unchanged"
    regressed: bool = False
    """It fails the comparison's gate."""
    detectable_drop: float | None = None
    could_fail: bool = True
    """It has enough rows for the test of the mean to fail it."""
    confirmed_broke: int | None = None
    confirmed_fixed: int | None = None
    """Both are None unless the run was rechecked against this baseline."""
    unexplained: int = 0
    """So many rows fell, and their rechecks ended too soon to tell why."""
    is_between_variants: bool = False
    """The sides are alternatives, so that a lower score is worse, and no regression."""

    @property
    def delta(self) -> float | None:
        return self.test.delta

    @property
    def is_metric(self) -> bool:
        return isinstance(self, MetricChange)


@dataclass(frozen=True)
class MetricChange(ScorerChange):
    """A metric is judged as a scorer's mean is, and `broke` counts the rows that turned wrong."""

    evidence: MetricTest | None = None
    """There is no evidence where the runs cannot be compared without the metric's code."""
    standing: Standing | None = None

    @property
    def can_be_rechecked(self) -> bool:
        """Say whether the later run weighed this metric against this very baseline."""
        return self.evidence is not None and self.evidence.rechecked_p_value is not None

    def rechecked(self) -> "MetricChange":
        """Return the change with what the rechecks showed, as the `auto` gate sees it."""
        if self.evidence is None or self.evidence.rechecked_p_value is None:
            return self
        test = replace(self.test, p_value=self.evidence.rechecked_p_value)
        return replace(self, test=test, standing=self.evidence.standing)


@dataclass(frozen=True)
class EvalChange:
    before: EvalRecord
    after: EvalRecord
    pairing: Pairing
    scorers: dict[str, ScorerChange]
    rows: list[RowChange]
    """These rows' scores moved. The worst fall comes first, and the greatest rise last."""
    changed: list[str]
    crashed: int
    """So many paired rows had an error and no score above 0 in the earlier run."""
    varying_rows: int
    """So many paired rows have trials that, taken from both runs, do not all agree."""
    spread: float
    """Two trials of one row disagree by at most this much within a run."""
    metrics: dict[str, MetricChange] = field(default_factory=dict)

    @property
    def measures(self) -> list[ScorerChange]:
        """Return the change in each scorer and each metric."""
        return [*self.scorers.values(), *self.metrics.values()]

    @property
    def has_regression(self) -> bool:
        return any(each.regressed for each in self.measures)

    @property
    def metrics_removed(self) -> list[str]:
        return [m.name for m in self.before.definition.metrics if m.name not in self.metrics]

    @property
    def name(self) -> str:
        same = self.before.name == self.after.name
        return self.after.name if same else f"{self.before.name} -> {self.after.name}"

    @property
    def delta(self) -> float | None:
        return mean(scorer.delta for scorer in self.scorers.values())

    @property
    def label(self) -> str:
        """Return the name for a line of a report, where two variants go by their eval's."""
        family = family_name(self.after)
        return (
            family if self.is_between_variants and family == family_name(self.before) else self.name
        )

    @property
    def is_between_variants(self) -> bool:
        return any(scorer.is_between_variants for scorer in self.scorers.values())

    @property
    def broken_rows(self) -> list[RowChange]:
        return [row for row in self.rows if row.fall]

    @property
    def scorers_added(self) -> list[str]:
        return [name for name in self.after.totals.stats if name not in self.scorers]

    @property
    def scorers_removed(self) -> list[str]:
        return [name for name in self.before.totals.stats if name not in self.scorers]

    @property
    def moves_digest(self) -> str:
        """Return a hash of what moved, which is the same for a run and for its baseline file."""
        moves = sorted(f"{row.after.id} {row.fall:.9f} {row.rise:.9f}" for row in self.rows)
        return xxh3_64_hexdigest(repr([self.before.definition.trials, moves]).encode())


def compare_evals(before: RunScores, after: RunScores, old_name: str, new_name: str) -> EvalChange:
    old, new = before.run.eval_named(old_name), after.run.eval_named(new_name)
    pairing = pair_rows(before.row_scores(old_name), after.row_scores(new_name))
    old_code = {scorer.name: scorer.fingerprint for scorer in old.definition.scorers}
    new_code = {scorer.name: scorer.fingerprint for scorer in new.definition.scorers}
    moves = _Moves(pairing, [name for name in new_code if name in old_code])
    revised = {
        name for name in moves.names if only_built_ins_differ(old_code[name], new_code[name])
    }
    scorers = {
        name: replace(
            moves.of_scorer(name) if pairing.pairs else _compare_means(old, new, name),
            built_in_revised=name in revised,
            code_changed=(
                fingerprints_differ(old_code[name], new_code[name]) and name not in revised
            )
            # Rows' checks have no fingerprint here: only a pair of rows shows that they are alike.
            or (name == CHECKS and not pairing.pairs),
        )
        for name in moves.names
    }
    whole = before.run.is_whole and after.run.is_whole
    differs = {
        "task": fingerprints_differ(
            old.definition.task_fingerprint, new.definition.task_fingerprint
        ),
        "dataset": pairing.edited or (whole and (pairing.added or pairing.removed)),
        "scorers": old_code.keys() != new_code.keys()
        or any(scorer.code_changed or scorer.built_in_revised for scorer in scorers.values()),
    }
    changed = [part for part in differs if differs[part]]
    return EvalChange(
        old, new, pairing, scorers, moves.rows, changed, moves.crashed, moves.varying, moves.spread
    )


def paired_scores(scorer: str, old: Sequence[TrialScores], new: Sequence[TrialScores]) -> Pair:
    """Return one row's trial scores in two runs. A side is empty where the scorer gave none."""
    return tuple(scores_by(scorer, old)), tuple(scores_by(scorer, new))


def movement(pair: Pair) -> float:
    """Return how far a row's mean rose."""
    move = fsum(pair[1]) / len(pair[1]) - fsum(pair[0]) / len(pair[0])
    return move if abs(move) > ROUNDING else 0.0


def spread_of(trials: Sequence[TrialScores]) -> float:
    """Return the most that two of these trials disagree on one scorer."""
    if len(trials) < 2:
        return 0.0
    columns = (scores_by(name, trials) for name in {name for trial in trials for name in trial})
    return max((max(scores) - min(scores) for scores in columns if scores), default=0.0)


class _Moves:
    """Find the moves in one pass over the paired rows, taking rows with equal scores together."""

    def __init__(self, pairing: Pairing, names: Sequence[str]) -> None:
        self.names = names
        self.rows: list[RowChange] = []
        self.crashed = self.varying = 0
        self.spread = 0.0
        self._pairs: dict[str, Counter[Pair]] = {name: Counter() for name in names}
        self._lost: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        alike = defaultdict(list)
        for pair in pairing.pairs:
            old, new = pair
            alike[old.scores, new.scores, old.has_error, new.has_error].append(pair)
        for group in alike.values():
            self._add(group)
        self.rows.sort(key=lambda row: (row.fall, row.rise, row.after.position))

    def _add(self, group: list[tuple[RowScores, RowScores]]) -> None:
        before, after = group[0]
        old, new = decode_scores(before.scores), decode_scores(after.scores)
        moves, sizes = {}, {}
        for name in self.names:
            scores = paired_scores(name, old, new)
            if len(scores[0]) < len(old) or len(scores[1]) < len(new):
                if lost_by(name, old + new):
                    self._lost[name] += len(group)
                if scores[0] and not scores[1] and not lost_by(name, new):
                    self._skipped[name] += len(group)
            if all(scores):
                self._pairs[name][scores] += len(group)
                if size := movement(scores):
                    moves[name], sizes[name] = scores, size
        if moves:
            fall = fsum([size for size in sizes.values() if size < 0])
            rise = fsum([size for size in sizes.values() if size > 0])
            scorer = (min if fall else max)(sizes, key=sizes.__getitem__)
            self.rows += [RowChange(fall, rise, *pair, moves, scorer) for pair in group]
        spreads = spread_of(old), spread_of(new)
        if moves or max(spreads) > ROUNDING:
            self.varying += len(group)
        for side, spread in zip(group[0], spreads, strict=True):
            if not side.has_error:
                self.spread = max(self.spread, spread)
        if before.has_error and not any(score for trial in old for score in trial.values()):
            self.crashed += len(group)

    def of_scorer(self, name: str) -> ScorerChange:
        pairs = self._pairs[name]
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
        test = paired_test(pairs)
        return ScorerChange(
            before, after, test, broke, fixed, self._lost[name], self._skipped[name]
        )


def _compare_means(old: EvalRecord, new: EvalRecord, name: str) -> ScorerChange:
    before, after = old.totals.stats[name], new.totals.stats[name]
    test = unpaired_test(before, after)
    lost = before.errors + after.errors
    skipped = before.scored if new.totals.total_tests and not (after.scored or lost) else 0
    return ScorerChange(before.mean, after.mean, test, lost=lost, newly_skipped=skipped)
