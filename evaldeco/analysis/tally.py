"""Keep an eval's totals as rows arrive, in memory that does not grow with them.

Sums are whole numbers, so the totals are the same in whatever order rows finish, and a row
can be taken back when another of its trials ends.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import ceil, fsum, sqrt

from msgspec.structs import asdict
from xxhash import xxh32_intdigest

from evaldeco.analysis.grading import disagree, grade_row, lost_by, mean, passes, scores_by
from evaldeco.analysis.intervals import interval, pass_all_k, pass_at_k
from evaldeco.records.models import Models, merged_models
from evaldeco.records.rows import Failure, Grade, RowResult, Spend, Trial, TrialScores
from evaldeco.records.runs import ErrorGroup, Latency, ScorerInfo, ScorerStats, Totals
from evaldeco.records.source import scores_json

_UNIT = 2**80
_KS = (*range(1, 21), 50, 100, 200, 500)
MAX_ERROR_GROUPS = 20


GradedRow = tuple[RowResult, str, Grade]
"""A graded row comes with its trials' scores as JSON, and with its grade."""


class Tally:
    def __init__(self, scorers: Sequence[ScorerInfo]) -> None:
        self._scorers = scorers
        self._by_scorer = [_ScorerTally(scorer) for scorer in scorers]
        self._counts: Counter[str] = Counter()
        self._durations: Counter[float] = Counter()
        self._causes: Counter[tuple[str | None, str, str]] = Counter()
        self._examples: dict[tuple[str | None, str, str], tuple[int, str, Failure]] = {}
        self._task_spend, self._judge_spend = _SpendTally(), _SpendTally()
        self._simulator_spend = _SpendTally()
        self._models: Models = {}
        self._made_request: dict[str, bool] = {}
        self._dataset_hash = 0

    def add_scorer(self, scorer: ScorerInfo) -> None:
        """Count one more scorer from now on. No row that was counted so far may have its score."""
        self._scorers = [*self._scorers, scorer]
        self._by_scorer.append(_ScorerTally(scorer))

    def add(self, rows: Sequence[RowResult], weight: int = 1) -> list[GradedRow]:
        """Count rows in, or with a weight of -1 out again."""
        graded, durations = [], []
        # Rows with the same scores are graded and summed once.
        alike: dict[tuple[str, bool], list[GradedRow]] = {}
        for row in rows:
            error = False
            for trial in row.trials:
                if not trial.replayed:
                    durations.append(trial.duration_ms)
                if trial.error or trial.scorer_errors:
                    error = True
                    self._add_errors(row, trial, weight)
                if trial.trace or trial.reused or trial.cache_hits or trial.attempts > 1:
                    self._add_resources_used(trial, weight)
                if trial.cached_functions:
                    self._add_cached_functions(trial.cached_functions)
            scores = scores_json(row)
            group = alike.setdefault((scores, error), [])
            entry = row, scores, group[0][2] if group else grade_row(self._scorers, row)
            group.append(entry)
            graded.append(entry)
        for group in alike.values():
            self._add_alike(group[0], weight * len(group))
        for duration, count in Counter(durations).items():
            self._durations[float(f"{duration:.3g}")] += weight * count
        self._dataset_hash += weight * sum(
            [xxh32_intdigest((r.id + r.digest).encode()) for r in rows]
        )
        return graded

    def _add_alike(self, example: GradedRow, count: int) -> None:
        row, _, grade = example
        self._counts[grade.status] += count
        if grade.short:
            self._counts["short"] += count
        if grade.flaky:
            self._counts["flaky"] += count
        trials = [trial.scores for trial in row.trials]
        for tally in self._by_scorer:
            tally.add(trials, grade.means.get(tally.scorer.name), count)

    def _add_errors(self, row: RowResult, trial: Trial, weight: int) -> None:
        self._counts["errored_trials"] += weight
        failures = [(None, trial.error)] if trial.error else (trial.scorer_errors or {}).items()
        for scorer, failure in failures:
            cause = (scorer, failure.type, failure.place)
            self._causes[cause] += weight
            if cause not in self._examples or row.position < self._examples[cause][0]:
                self._examples[cause] = row.position, row.id, failure

    def _add_cached_functions(self, functions: dict[str, bool]) -> None:
        for name, made_request in functions.items():
            self._made_request[name] = made_request or self._made_request.get(name, False)

    def _add_resources_used(self, trial: Trial, weight: int) -> None:
        self._counts["cache_hits"] += weight * trial.cache_hits
        self._counts["retries"] += weight * (trial.attempts - 1)
        if trial.reused:
            self._counts["reused"] += weight
        self._task_spend.add(trial.task_spend, weight)
        self._judge_spend.add(trial.judge_spend, weight)
        self._simulator_spend.add(trial.simulator_spend, weight)
        if trial.models and trial.models != self._models:
            self._models = merged_models([self._models, trial.models])

    def totals(self) -> Totals:
        counts = self._counts
        stats = {tally.scorer.name: tally.stats() for tally in self._by_scorer}
        causes = sorted(self._causes.items(), key=lambda c: (-c[1], self._examples[c[0]][0]))
        return Totals(
            score=mean(each.mean for each in stats.values()),
            total_tests=counts["ok"] + counts["failed"] + counts["error"],
            failed=counts["failed"],
            errors=counts["error"],
            errored_trials=counts["errored_trials"],
            flaky=counts["flaky"],
            short=counts["short"],
            stats=stats,
            error_groups=[
                ErrorGroup(cause[0], count, *self._examples[cause][1:])
                for cause, count in causes[:MAX_ERROR_GROUPS]
            ],
            latency_ms=_latency(self._durations),
            task_spend=self._task_spend.total(),
            judge_spend=self._judge_spend.total(),
            simulator_spend=self._simulator_spend.total(),
            models=self._models,
            cached_in_vain=sorted(name for name, made in self._made_request.items() if not made),
            cache_hits=counts["cache_hits"],
            retries=counts["retries"],
            reused=counts["reused"],
            dataset_fingerprint=f"{self._dataset_hash:012x}",
        )


class _ScorerTally:
    def __init__(self, scorer: ScorerInfo) -> None:
        self.scorer = scorer
        self.rows = self.sum = self.squares = self.errors = self.flaky = self.not_binary = 0
        self.trials_and_passes: Counter[tuple[int, int]] = Counter()

    def add(self, trials: Sequence[TrialScores], average: float | None, count: int) -> None:
        scores = scores_by(self.scorer.name, trials)
        if len(scores) < len(trials) and lost_by(self.scorer.name, trials):
            self.errors += count
        if average is None:
            return
        units = int(average * _UNIT)
        self.rows += count
        self.sum += count * units
        self.squares += count * units * units
        if disagree(scores):
            self.flaky += count
        if len(scores) > 1 or 0 < average < 1:
            self.not_binary += count
        passed = sum([passes(score, self.scorer) for score in scores])
        self.trials_and_passes[len(scores), passed] += count

    def stats(self) -> ScorerStats:
        rows = self.rows
        average = self.sum / (rows * _UNIT) if rows else None
        spread = rows * self.squares - self.sum**2
        stderr = sqrt(spread / (rows**2 * (rows - 1) * _UNIT**2)) if rows > 1 else None
        any_of, all_of = {}, {}
        kinds = +self.trials_and_passes
        most = max((n for n, _ in kinds), default=0)
        for k in [*(k for k in _KS if k < most), most] if most else []:
            able = [(n, passed, count) for (n, passed), count in kinds.items() if n >= k]
            total = sum(count for _, _, count in able)
            any_of[str(k)] = fsum(count * pass_at_k(n, c, k) for n, c, count in able) / total
            all_of[str(k)] = fsum(count * pass_all_k(n, c, k) for n, c, count in able) / total
        bounds = interval(average, stderr, rows, not self.not_binary)
        return ScorerStats(average, rows, self.errors, self.flaky, stderr, bounds, any_of, all_of)


class _SpendTally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.cost = self.replayed_cost = self.unpriced = 0

    def add(self, spend: Spend | None, weight: int) -> None:
        if spend is not None:
            counts = asdict(spend)
            self.cost += weight * int((counts.pop("cost") or 0) * _UNIT)
            self.replayed_cost += weight * int(counts.pop("replayed_cost") * _UNIT)
            if spend.cost is None:
                self.unpriced += weight
            self.counts.update({name: weight * count for name, count in counts.items()})

    def total(self) -> Spend | None:
        cost = None if self.unpriced else self.cost / _UNIT
        spend = Spend(**self.counts, cost=cost, replayed_cost=self.replayed_cost / _UNIT)
        return spend if self.counts["calls"] else None


def total_spend(spends: Iterable[Spend | None]) -> Spend | None:
    tally = _SpendTally()
    for spend in spends:
        tally.add(spend, 1)
    return tally.total()


def _latency(durations: Counter[float]) -> Latency | None:
    """Return nearest-rank percentiles, to three significant digits."""
    if not (total := durations.total()):
        return None
    ordered = sorted(durations)
    seen = list(accumulate(map(durations.__getitem__, ordered)))
    return Latency(*(ordered[bisect_left(seen, ceil(total * share))] for share in (0.5, 0.95)))
