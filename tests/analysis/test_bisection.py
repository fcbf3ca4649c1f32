"""The search and the bet on pairs, with simulated rows in place of an app."""

from itertools import product
from math import prod
from statistics import fmean

import pytest

from benchmarks.rechecks import steady_rows_fall
from benchmarks.revisions import ROWS, bisect_many, gate_many, share
from evaldeco.analysis.bisection import SURE, Suspect, search
from evaldeco.analysis.pair_evidence import PairedFall


@pytest.mark.parametrize("scores", [(0, 1), (0.2, 0.5, 0.6)])
@pytest.mark.parametrize("tilt", [0.2, 1, 5])
def test_the_bet_on_pairs_cannot_gain_where_both_sides_are_alike(scores, tilt):
    weights = {score: tilt**rank for rank, score in enumerate(scores)}
    chance = {score: weight / sum(weights.values()) for score, weight in weights.items()}
    mean_wealth = sum(
        prod(map(chance.get, trials))
        * PairedFall((max(scores),), (min(scores),), (trials[:2], trials[2:4], trials[4:])).wealth
        for trials in product(scores, repeat=6)
    )
    assert mean_wealth <= 1 + 1e-9


def test_one_trial_a_side_finds_a_broken_row_among_flaky_ones():
    assert share(gate_many("Beta", 40, steady_rows_fall(1, 0)), "caught") >= 0.95


def test_bisect_is_right_for_less_than_a_run_among_flaky_rows():
    found = bisect_many("15% flaky", 30)
    assert share(found, "right") >= 0.95
    assert fmean(each.calls for each in found) < ROWS


def test_a_lucky_trial_does_not_mislead_the_search_and_a_commit_without_scores_is_skipped():
    row, lucky = Suspect("app", 0, "s"), {"8", "12"}

    def probe(commit, rows):
        if commit in lucky:
            lucky.remove(commit)
            return [1]
        return [None if commit == "4" else int(commit) < 5]

    broken = {row: PairedFall((1,), (0,), ((1, 0),) * 4)}
    last_good, first_bad, chance = search(list(map(str, range(17))), broken, probe)[row]
    assert (last_good, first_bad, chance >= SURE) == (3, 5, True)
    assert "8" not in lucky
