"""Rank the variants that an eval's `params` make, and say which are within noise of the best."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum, sqrt
from typing import TYPE_CHECKING, Literal, NamedTuple

from evaldeco.analysis.grading import ROUNDING, decode_scores, mean, scores_by
from evaldeco.analysis.intervals import interval
from evaldeco.analysis.limits import cost_of_a_trial
from evaldeco.records.rows import RowScores, TrialScores
from evaldeco.records.runs import EvalRecord
from evaldeco.records.source import RunScores

if TYPE_CHECKING:  # Every run asks for its rankings, and few need the test.
    from evaldeco.analysis.permutation import Pair
    from evaldeco.analysis.significance import PairedTest

Placing = Literal["best", "within_noise", "worse"]


class Variant(NamedTuple):
    record: EvalRecord
    score: float | None
    interval: tuple[float, float] | None
    place: Placing | None
    """There is no place where no scored row pairs the variant with the others."""


class Ranking(NamedTuple):
    name: str
    variants: list[Variant]
    """The best comes first."""
    rows: int
    """All the variants share so many rows. With none, each is scored on its own rows."""

    @property
    def best(self) -> Variant | None:
        return next((each for each in self.variants if each.place == "best"), None)

    @property
    def records(self) -> list[EvalRecord]:
        return [each.record for each in self.variants]

    def placed(self, place: Placing) -> list[Variant]:
        return [each for each in self.variants if each.place == place]


def family_name(record: EvalRecord) -> str:
    """Return the name that the eval was declared with, before its params were added."""
    first = next(iter(record.definition.params), None)
    return record.name if first is None else record.name.partition(f"[{first}=")[0]


def families(records: Iterable[EvalRecord]) -> dict[str, list[EvalRecord]]:
    """Return, by their eval's name, the variants that ran, where there are two or more."""
    found = defaultdict(list)
    for record in records:
        if record.definition.params and record.totals.total_tests:
            found[family_name(record)].append(record)
    return {name: family for name, family in found.items() if len(family) > 1}


def rankings(data: RunScores) -> list[Ranking]:
    """Rank the variants of each eval of a run that has some."""
    return [
        rank(name, [(record, data.row_scores(record.name)) for record in records])
        for name, records in families(data.run.evals).items()
    ]


def rank(name: str, entrants: Sequence[tuple[EvalRecord, Sequence[RowScores]]]) -> Ranking:
    """Rank evals on the rows that they all have. Of two with one score, the cheaper wins."""
    from evaldeco.analysis.significance import ALPHA

    by_row = [{(row.id, row.digest): row.scores for row in rows} for _, rows in entrants]
    shared = [key for key in by_row[0] if all(key in rows for rows in by_row)]
    columns = [[rows[key] for key in shared or rows] for rows in by_row]
    variants = [
        Variant(record, *_score_and_interval(column), place=None)
        for (record, _), column in zip(entrants, columns, strict=True)
    ]
    ranked = sorted(zip(variants, columns, strict=True), key=lambda each: _order(each[0]))
    (best, best_column), *others = ranked
    if not shared or best.score is None:
        return Ranking(name, [variant for variant, _ in ranked], len(shared))

    # Any variant could have come first, so every ordered pair takes a share of the false alarms.
    alpha = ALPHA / (len(ranked) * len(others))
    placed = [best._replace(place="best")]
    for variant, column in others:
        test = _test_of_scores(zip(best_column, column, strict=True))
        if test.delta is not None:
            is_worse = test.delta < 0 and test.p_value <= alpha
            variant = variant._replace(place="worse" if is_worse else "within_noise")
        placed.append(variant)
    return Ranking(name, placed, len(shared))


def _order(variant: Variant) -> tuple[float, bool, float]:
    cost = cost_of_a_trial(variant.record)
    score = -1 if variant.score is None else round(variant.score / ROUNDING)
    return -score, cost is None, cost or 0


def _row_means(trials: Sequence[TrialScores]) -> dict[str, float]:
    means = {name: mean(scores_by(name, trials)) for trial in trials for name in trial}
    return {name: each for name, each in means.items() if each is not None}


def _score_and_interval(column: Sequence[str]) -> tuple[float | None, tuple[float, float] | None]:
    """Return the mean of the scorers' means, which is an eval's score, and its 95% interval."""
    alike = [(decode_scores(scores), count) for scores, count in Counter(column).items()]
    rows = [(means, count) for trials, count in alike if (means := _row_means(trials))]
    scored = _rows_scored(rows)
    if not scored:
        return None, None
    means = {
        name: fsum(row.get(name, 0) * count for row, count in rows) / size
        for name, size in scored.items()
    }
    # A row pulls the score further through a scorer that scored few rows.
    pulls = [
        (fsum((each - means[name]) / scored[name] for name, each in row.items()), count)
        for row, count in rows
    ]
    score, size = mean(means.values()), sum(count for _, count in rows)
    spread = fsum(pull**2 * count for pull, count in pulls) / len(scored) ** 2
    stderr = sqrt(spread * size / (size - 1)) if size > 1 else None
    return score, interval(score, stderr, size, binary=False)


def _rows_scored(rows: Iterable[tuple[Iterable[str], int]]) -> Counter[str]:
    scored: Counter[str] = Counter()
    for scorers, count in rows:
        scored.update(dict.fromkeys(scorers, count))
    return scored


def _test_of_scores(paired: Iterable[tuple[str, str]]) -> "PairedTest":
    """Test all the scorers as one, each with the weight that it has in an eval's score."""
    from evaldeco.analysis.significance import paired_test

    rows = []
    for texts, count in Counter(paired).items():
        one, other = map(decode_scores, texts)
        if scorers := _row_means(one).keys() & _row_means(other).keys():
            rows.append((one, other, scorers, count))
    scored = _rows_scored((scorers, count) for _, _, scorers, count in rows)
    weights = {name: min(scored.values()) / size / len(scored) for name, size in scored.items()}
    pairs: Counter[Pair] = Counter()
    for one, other, scorers, count in rows:
        counted = {name: weights[name] for name in scorers}
        pairs[_weighted(one, counted), _weighted(other, counted)] += count
    return paired_test(pairs)


def _weighted(trials: Sequence[TrialScores], weights: Mapping[str, float]) -> tuple[float, ...]:
    """Return one number for each trial that has a score. Its row's mean fills any gap in it."""
    means = _row_means(trials)
    known = [{n: s for n, s in trial.items() if s is not None and n in weights} for trial in trials]
    return tuple(
        fsum(weight * trial.get(name, means[name]) for name, weight in weights.items())
        for trial in known
        if trial
    )
