"""Short runs of benchmarks/error_rates.py, and the known answers for the GSM8K labels."""

from itertools import product
from statistics import fmean

import pytest
from scipy import stats

from benchmarks import error_rates
from benchmarks.error_rates import SCORES, TRIALS, run_of
from evaldeco.analysis.compare import compare_runs


def at_most(rate, runs):
    """The highest share of `runs` that a true `rate` gives in 99 samples of 100."""
    return stats.binom.ppf(0.99, runs, rate) / runs


@pytest.fixture(scope="module")
def labels(shared_data):
    return error_rates.gsm8k_labels(shared_data / "gsm8k/example_model_solutions.jsonl")


def gsm8k_run(scores):
    return run_of([[{"correct": score}] for score in scores], tallied=True)


@pytest.mark.parametrize(
    ("rows", "scorers", "runs"), [(10, 1, 30), (10, 5, 10), (50, 1, 20), (500, 1, 10)]
)
def test_an_unchanged_app_fails_the_gate_at_most_5_percent_of_the_time(rows, scorers, runs):
    rates = [
        error_rates.false_alarms(kind, trials, rows, scorers, runs)
        for kind, trials in product(SCORES, TRIALS)
    ]
    assert 0 < fmean(rates) <= at_most(0.05, runs * len(rates))


def test_three_broken_rows_are_caught_among_five_coin_flips():
    assert error_rates.power_on_three_broken_rows(300) >= 0.9


@pytest.mark.parametrize(
    ("kind", "trials", "rows"),
    [("0/1", (1, 1), 20), ("0/1, rarely 0", (3, 3), 30), ("steady, rarely 0", (1, 1), 8)],
)
def test_the_detectable_drop_is_caught_80_percent_of_the_time(kind, trials, rows):
    _, caught = error_rates.power_at_detectable_drop(kind, trials, rows, 150)
    assert min(caught.values()) >= 0.8


@pytest.mark.parametrize("kind", SCORES)
def test_intervals_of_small_suites_cover_the_true_mean(kind):
    assert 1 - error_rates.coverage(kind, 3, 10, 400) <= at_most(0.05, 400)


def test_the_gsm8k_standard_error_and_interval(labels):
    found = gsm8k_run(labels["175b_verification"]).run.evals[0].totals.stats["correct"]
    assert round(found.stderr, 6) == 0.013664
    assert [round(end, 4) for end in found.interval] == [0.5356, 0.5891]


def test_a_drop_of_four_points_on_gsm8k_is_a_regression(labels):
    runs = gsm8k_run(labels["6b_verification"]), gsm8k_run(labels["175b_finetuning"])
    (change,) = compare_runs(*runs, gate="noise").scorers
    assert (round(change.delta, 6), round(change.test.stderr, 6)) == (-0.043215, 0.014361)
    assert (round(change.test.p_value, 4), change.verdict) == (0.0016, "regressed")


def test_the_first_300_rows_of_that_drop_are_within_noise(labels):
    runs = gsm8k_run(labels["6b_verification"][:300]), gsm8k_run(labels["175b_finetuning"][:300])
    (change,) = compare_runs(*runs).scorers
    assert (change.broke, change.fixed, round(change.test.p_value, 2)) == (40, 35, 0.32)
    assert (change.verdict, change.regressed) == ("within_noise", True)
    assert not compare_runs(*runs, gate="noise").has_regression


def test_a_large_drop_on_gsm8k_stops_within_100_rows(labels):
    before, after = labels["175b_verification"], labels["6b_verification"]
    assert error_rates.median_rows_until_stop(before, after, 200) <= 100


@pytest.mark.parametrize("trials", [(1, 1), (1, 5)])
def test_an_unchanged_app_is_stopped_at_most_5_percent_of_the_time(labels, trials):
    assert 0 < error_rates.wrong_stops(labels, trials, 400) <= 0.05
