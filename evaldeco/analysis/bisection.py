"""Find the commit at which each row broke, although a row may pass or fail by chance.

The caller supplies the trials, so the same search serves the command and its simulation.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from math import exp, lgamma
from typing import NamedTuple

from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.pair_evidence import MOST_PAIRS, PairedFall

SURE = 0.995
"""A row's search ends once one place holds this much of the probability."""
FALSE_ROW_ALPHA = 0.02
"""This bounds the chance that any row that did not break is confirmed."""
FLAKY_WEALTH = 0.02
"""Someone who bisects knows that something broke, so a row gets more patience than in the gate."""
TRIALS_AT_GOOD = 6
"""A row fails at the good commit itself once it has failed there so many times running."""
MOST_SEARCH_TRIALS = 150
MOST_LOST_AT_COMMIT = 3
"""A row skips a commit at which so many of its trials gave no score."""


class Suspect(NamedTuple):
    """A suspect is a row that fell between the two ends, with the scorer that shows it best."""

    eval: str
    position: int
    scorer: str


Probe = Callable[[str, Sequence[Suspect]], Sequence[float | None] | None]
"""A probe runs one trial of each row at a commit, and returns None if that cannot load."""


@dataclass
class Triage:
    broken: dict[Suspect, PairedFall] = field(default_factory=dict)
    failing_at_good: list[Suspect] = field(default_factory=list)
    flaky: list[Suspect] = field(default_factory=list)
    unexamined: list[Suspect] = field(default_factory=list)


class Finding(NamedTuple):
    last_good: int
    first_bad: int
    """Both are places in the line of commits. Any between them could not run the row."""
    chance: float


def falls_in(comparison: Comparison) -> dict[Suspect, PairedFall]:
    """Return the rows that fell, the worst first."""
    fallen = [(change, row) for change in comparison.evals for row in change.broken_rows]
    return {
        Suspect(change.after.name, row.after.position, row.scorer): PairedFall(
            *row.moves[row.scorer]
        )
        for change, row in sorted(fallen, key=lambda each: each[1].fall)
    }


def triage(
    falls: Mapping[Suspect, PairedFall], good: str, bad: str, probe: Probe, most_rows: int
) -> Triage:
    """Call both ends again on the rows that fell, until `most_rows` prove not to be flaky."""
    found, waiting, lost = Triage(), dict(falls), Counter[Suspect]()
    while rows := list(waiting)[: most_rows - len(found.broken) - len(found.failing_at_good)]:
        sides = [probe(end, rows) or [None] * len(rows) for end in (good, bad)]
        for row, old, new in zip(rows, *sides, strict=True):
            fall = waiting[row]
            if old is None or new is None:
                lost[row] += 1
            else:
                fall = waiting[row] = replace(fall, pairs=(*fall.pairs, (old, new)))
            fails_at_good = all(score <= fall.midpoint for score, _ in fall.pairs)
            if fall.p_value <= FALSE_ROW_ALPHA / len(falls):
                found.broken[row] = fall
            elif lost[row] >= MOST_LOST_AT_COMMIT:
                found.unexamined.append(row)
            elif fails_at_good and len(fall.pairs) >= TRIALS_AT_GOOD:
                found.failing_at_good.append(row)
            elif _is_flaky(fall, fails_at_good):
                found.flaky.append(row)
            else:
                continue
            del waiting[row]
    found.unexamined += waiting
    return found


def _is_flaky(fall: PairedFall, fails_at_good: bool) -> bool:
    fails_at_both = fails_at_good and all(new <= fall.midpoint for _, new in fall.pairs)
    return len(fall.pairs) >= MOST_PAIRS or (fall.wealth < FLAKY_WEALTH and not fails_at_both)


def search(
    commits: Sequence[str], broken: Mapping[Suspect, PairedFall], probe: Probe
) -> dict[Suspect, Finding]:
    """Find where each row broke in a line of commits, whose first is good and whose last is bad."""
    beliefs = {row: _Belief(len(commits), fall) for row, fall in broken.items()}
    while unsure := {row: belief for row, belief in beliefs.items() if not belief.is_settled}:
        leader = next(iter(unsure.values()))
        place = max(leader.doubts, key=leader.doubts.__getitem__)
        # Loading a commit is slow, so every row that would learn nearly as much there comes along.
        rows = [row for row, belief in unsure.items() if belief.would_learn_at(place)]
        scores = probe(commits[place], rows)
        if scores is None:
            for belief in beliefs.values():
                belief.skip(place)
        else:
            for row, score in zip(rows, scores, strict=True):
                beliefs[row].observe(place, score)
    return {row: belief.finding for row, belief in beliefs.items()}


class _Belief:
    """A belief gives each commit its chance of being one row's first bad one, by Bayes' rule.

    The row scores high at one unknown rate before that commit, and at another from then on.
    """

    def __init__(self, commits: int, fall: PairedFall) -> None:
        self._midpoint = fall.midpoint
        self._trials = [Counter[bool]() for _ in range(commits)]
        """Each commit's trials are counted by whether they scored high."""
        for old, new in fall.pairs:
            self._trials[0][old > self._midpoint] += 1
            self._trials[-1][new > self._midpoint] += 1
        self._usable = list(range(commits))
        self._lost = Counter[int]()
        self._calls = 0
        self._update()

    @property
    def is_settled(self) -> bool:
        return self.finding.chance >= SURE or self._calls >= MOST_SEARCH_TRIALS

    def would_learn_at(self, place: int) -> bool:
        return self.doubts.get(place, 0) >= max(self.doubts.values()) / 2

    def observe(self, place: int, score: float | None) -> None:
        self._calls += 1
        if score is not None:
            self._trials[place][score > self._midpoint] += 1
            self._update()
        else:
            self._lost[place] += 1
            if self._lost[place] >= MOST_LOST_AT_COMMIT:
                self.skip(place)

    def skip(self, place: int) -> None:
        self._usable = [each for each in self._usable if each != place]
        self._update()

    def _update(self) -> None:
        highs = list(accumulate(trials[True] for trials in self._trials))
        lows = list(accumulate(trials[False] for trials in self._trials))
        gaps = list(pairwise(self._usable))
        logs = [
            _log_chance(highs[good], lows[good])
            + _log_chance(highs[-1] - highs[good], lows[-1] - lows[good])
            for good, _ in gaps
        ]
        peak = max(logs)
        weights = [
            (bad - good) * exp(log - peak) for (good, bad), log in zip(gaps, logs, strict=True)
        ]
        total = sum(weights)
        weight, (good, bad) = max(zip(weights, gaps, strict=True))
        self.finding = Finding(good, bad, weight / total)
        self.doubts = {
            place: min(so_far / total, 1 - so_far / total)
            for place, so_far in zip(self._usable[1:-1], accumulate(weights), strict=False)
        }
        """A commit's doubt is the chance that the likelier guess, good or bad, is wrong."""


def _log_chance(highs: int, lows: int) -> float:
    """Return the log of the chance of these trials under Jeffreys' prior, less a constant."""
    return lgamma(highs + 0.5) + lgamma(lows + 0.5) - lgamma(highs + lows + 1)
