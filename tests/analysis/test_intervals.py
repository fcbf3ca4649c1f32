import json
from collections import Counter
from itertools import combinations
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaldeco.analysis.intervals import interval, pass_all_k, pass_at_k


def interval_of(scores):
    return interval(fmean(scores), float(stats.sem(scores)), len(scores), binary=False)


@given(st.integers(1, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_one_trial_of_pass_or_fail_gets_wilsons_interval(counts):
    passed, rows = counts
    expected = stats.binomtest(passed, rows).proportion_ci(method="wilson")
    assert interval(passed / rows, None, rows, binary=True) == pytest.approx(expected, abs=1e-12)


def test_the_gsm8k_interval():
    assert interval(742 / 1319, 0.013664, 1319, True) == pytest.approx((0.5356, 0.5891), abs=5e-5)


def test_no_rows_or_one_continuous_row_give_no_interval():
    assert interval(None, None, 0, binary=True) is None
    assert interval(None, None, 0, binary=False) is None
    assert interval(0.5, None, 1, binary=False) is None


@pytest.mark.parametrize("passed", [0, 3, 10])
def test_trials_that_all_agree_add_no_certainty(passed):
    scores = [1.0] * passed + [0.0] * (10 - passed)
    assert interval_of(scores) == pytest.approx(interval(passed / 10, None, 10, binary=True))


@given(st.lists(st.floats(0, 1), min_size=2, max_size=30))
def test_the_interval_has_width_holds_the_mean_and_stays_on_the_scale(scores):
    low, high = interval_of(scores)
    assert 0 <= low <= fmean(scores) <= high <= 1
    assert low < high


def test_many_rows_approach_the_t_interval():
    random = Random(0)
    scores = [random.random() for _ in range(20_000)]
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    assert interval_of(scores) == pytest.approx((low, high), abs=(high - low) / 100)


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_rates_are_the_share_of_subsets_that_pass(trials, data):
    k = data.draw(st.integers(1, len(trials)))
    subsets = list(combinations(trials, k))
    assert pass_at_k(len(trials), sum(trials), k) == pytest.approx(fmean(map(any, subsets)))
    assert pass_all_k(len(trials), sum(trials), k) == pytest.approx(fmean(map(all, subsets)))


def test_tau_bench_gives_its_published_pass_rates(shared_data):
    passes = Counter()
    for line in (shared_data / "tau-bench/gpt-4o-airline.jsonl").read_text("utf-8").splitlines():
        trial = json.loads(line)
        passes[trial["task_id"]] += int(trial["reward"])

    def rates(estimator):
        return [round(fmean(estimator(4, c, k) for c in passes.values()), 3) for k in (1, 2, 3, 4)]

    assert rates(pass_all_k) == [0.420, 0.273, 0.220, 0.200]
    assert rates(pass_at_k) == [0.420, 0.567, 0.660, 0.720]
