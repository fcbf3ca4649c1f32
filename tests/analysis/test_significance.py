from collections import Counter
from itertools import combinations, product
from math import comb
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaldeco.analysis.significance import (
    PairedTest,
    detectable_drop,
    paired_test,
    unpaired_test,
    verdicts,
)
from evaldeco.records.runs import ScorerStats

BROKE, FIXED, HELD = ((1.0,), (0.0,)), ((0.0,), (1.0,)), ((1.0,), (1.0,))

scores = st.one_of(
    st.sampled_from([0.0, 1.0]),
    st.integers(0, 10).map(lambda tenths: tenths / 10),
    st.integers(0, 999_983).map(lambda steps: steps / 999_983),
)


def rows_of(most_trials, **size):
    trials = st.lists(scores, min_size=1, max_size=most_trials).map(tuple)
    return st.lists(st.tuples(trials, trials), **size)


def random_rows(score, rows, before, after):
    random = Random(rows)
    return [
        tuple(tuple(score(random) for _ in range(trials)) for trials in (before, after))
        for _ in range(rows)
    ]


def deals(before, after):
    """Every way to split a row's trials between the two runs."""
    pooled = before + after
    return [
        (
            tuple(s for i, s in enumerate(pooled) if i not in chosen),
            tuple(pooled[i] for i in chosen),
        )
        for chosen in combinations(range(len(pooled)), len(after))
    ]


def scipy_p_value(rows, resamples):
    """Scipy permutes each row; the rows' differences are then summed in every way, or by draw."""
    seen = total = 0.0
    for seed, row in enumerate(rows):
        if len(row[0]) + len(row[1]) == 2:
            difference = row[1][0] - row[0][0]
            null = np.array([difference, -difference])
        else:
            difference, null = fmean(row[1]) - fmean(row[0]), scipy_null(row, seed)
        seen += difference
        if resamples is None:
            total = np.add.outer(total, null).ravel()
        else:
            total += np.random.default_rng(seed).choice(null, resamples)
    return 1.0 if abs(seen) < 1e-9 else np.mean(total * np.sign(seen) >= abs(seen) - 1e-9)


def scipy_null(row, seed):
    # Scipy wants two observations a side; one trial against many is simple to list.
    if min(map(len, row)) == 1:
        return np.array([fmean(after) - fmean(before) for before, after in deals(*row)])
    return stats.permutation_test(
        row, lambda b, a, axis: a.mean(axis) - b.mean(axis), n_resamples=20_000, rng=seed
    ).null_distribution


def test_no_rows_give_no_numbers():
    test = paired_test({})
    assert (test.delta, test.stderr, test.p_value) == (None, None, 1.0)
    assert verdicts([test]) == ["within_noise"]
    assert detectable_drop(test, 1) is None


def test_one_row_has_no_standard_error():
    test = paired_test({BROKE: 1})
    assert (test.delta, test.stderr, test.p_value) == (-1.0, None, 0.5)


@pytest.mark.parametrize("row", [HELD, ((0.1 + 0.2,), (0.3,)), ((1.0, 0.0), (0.5, 0.0, 1.0))])
def test_rows_that_keep_their_score_are_unchanged(row):
    test = paired_test({row: 1000})
    assert (test.delta, test.stderr, test.p_value) == (0.0, pytest.approx(0.0), 1.0)
    assert verdicts([test]) == ["unchanged"]


def test_moves_that_cancel_are_within_noise():
    test = paired_test({((0.3,), (0.0,)): 1, ((0.0,), (0.1,)): 3})
    assert (test.delta, test.p_value, verdicts([test])) == (0.0, 1.0, ["within_noise"])


@given(rows_of(4, min_size=2, max_size=20))
def test_delta_and_stderr_agree_with_scipy(rows):
    differences = [fmean(after) - fmean(before) for before, after in rows]
    test = paired_test(Counter(rows))
    assert test.delta == pytest.approx(fmean(differences), abs=1e-9)
    assert test.stderr == pytest.approx(stats.sem(differences), abs=1e-9)


@given(st.integers(0, 1500), st.integers(1, 80))
def test_one_trial_of_pass_or_fail_is_mcnemars_exact_test(fewer, gap):
    expected = pytest.approx(stats.binomtest(fewer, 2 * fewer + gap, alternative="less").pvalue)
    assert paired_test(Counter([BROKE] * (fewer + gap) + [FIXED] * fewer)).p_value == expected
    assert paired_test(Counter([FIXED] * (fewer + gap) + [BROKE] * fewer)).p_value == expected


@given(st.one_of(rows_of(3, min_size=1, max_size=3), rows_of(1, min_size=1, max_size=12)))
def test_few_rows_get_the_exact_p_value(rows):
    assert paired_test(Counter(rows)).p_value == pytest.approx(scipy_p_value(rows, None))


@pytest.mark.parametrize("trials", [(1, 1), (3, 3), (1, 5), (5, 2)])
@pytest.mark.parametrize("rows", [20, 60, 300])
@pytest.mark.parametrize(
    "score",
    [
        pytest.param(lambda random: random.random(), id="continuous"),
        pytest.param(lambda random: float(random.random() < 0.9), id="binary"),
        pytest.param(lambda random: random.randrange(7) / 6, id="sixths"),
    ],
)
def test_many_rows_are_close_to_the_resampled_p_value(score, rows, trials):
    rows = random_rows(score, rows, *trials)
    assert paired_test(Counter(rows)).p_value == pytest.approx(
        scipy_p_value(rows, 20_000), abs=0.02
    )


def test_a_row_with_too_many_deals_to_count_is_sampled():
    rows = random_rows(lambda random: random.random() ** 8, 1, 30, 20)
    assert paired_test(Counter(rows)).p_value == pytest.approx(
        scipy_p_value(rows, 50_000), abs=0.02
    )


def test_many_trials_of_one_row_are_fishers_exact_test():
    row = ((1.0,) * 90 + (0.0,) * 10, (1.0,) * 70 + (0.0,) * 30)
    expected = stats.fisher_exact([[90, 10], [70, 30]], alternative="greater").pvalue
    assert paired_test({row: 1}).p_value == pytest.approx(expected)


def test_sums_that_tie_but_for_rounding_count_as_ties():
    # Flipping the first two rows and the third changes the total by 0.1 + 0.2 - 0.3.
    rows = [((0.1,), (0.0,)), ((0.2,), (0.0,)), ((0.0,), (0.3,)), ((0.7,), (0.0,))]
    assert paired_test(Counter(rows)).p_value == pytest.approx(5 / 16)


def test_three_broken_rows_among_tiny_jitter_are_still_only_three_rows():
    jitter = random_rows(lambda random: 0.5 + random.random() / 1e4, 2000, 1, 1)
    test = paired_test(Counter(jitter + [BROKE] * 3))
    assert test.p_value == pytest.approx(paired_test_below(jitter) / 8, rel=0.01)


def paired_test_below(rows):
    test = paired_test(Counter(rows))
    return test.p_value if test.delta < 0 else 1 - test.p_value


@pytest.mark.parametrize(
    "rows",
    [
        [((1.0, 1.0, 0.0), (1.0,))] * 5,
        [((0.9, 0.2), (0.4,)), ((1.0,), (0.0, 0.35)), ((0.5,), (0.51,))] * 2,
    ],
)
def test_at_most_5_percent_of_all_shuffles_are_called_regressed(rows):
    shuffles = list(product(*(deals(*row) for row in rows)))
    alarms = sum(verdicts([paired_test(Counter(each))]) == ["regressed"] for each in shuffles)
    assert 0 < alarms / len(shuffles) <= 0.05


@pytest.mark.parametrize("shape", [(40, 1, 1), (12, 3, 5), (400, 2, 2), (2, 30, 20)])
@pytest.mark.parametrize("levels", [3, 10**9])
def test_the_order_of_rows_and_trials_does_not_matter(shape, levels):
    rows = random_rows(lambda random: (random.randrange(levels + 1) / levels) ** 4, *shape)
    backwards = [(before[::-1], after[::-1]) for before, after in reversed(rows)]
    assert paired_test(Counter(backwards)) == paired_test(Counter(rows))


@given(rows_of(5, min_size=1, max_size=30))
def test_swapping_the_runs_only_turns_the_sign(rows):
    test, swapped = paired_test(Counter(rows)), paired_test(Counter(row[::-1] for row in rows))
    assert (swapped.delta, swapped.p_value) == (-test.delta, test.p_value)
    assert 0 < test.p_value <= 1


def whole(passed, rows):
    scores = [1.0] * passed + [0.0] * (rows - passed)
    stderr = stats.sem(scores) if rows > 1 else None
    return ScorerStats(passed / rows if rows else None, rows, 0, 0, stderr, None, {}, {})


@pytest.mark.parametrize("counts", [(80, 100, 65, 100), (150, 300, 14, 40), (10, 10, 5, 10)])
def test_runs_with_no_row_in_common_are_close_to_fishers_exact_test(counts):
    a, n, b, m = counts
    expected = stats.fisher_exact([[a, n - a], [b, m - b]], alternative="greater").pvalue
    test = unpaired_test(whole(a, n), whole(b, m))
    assert (test.delta, test.p_value) == pytest.approx((b / m - a / n, expected), abs=0.007)


def test_whole_means_of_no_rows_one_row_or_no_variance_are_no_regression():
    runs = [((0, 0), (3, 5)), ((1, 1), (0, 1)), ((9, 9), (4, 4))]
    tests = [unpaired_test(whole(*before), whole(*after)) for before, after in runs]
    assert [test.p_value for test in tests] == [1.0, 0.5, 1.0]
    assert verdicts(tests) == ["within_noise", "within_noise", "unchanged"]


def judge(*signed_p_values):
    return verdicts([PairedTest(p, 0.1, abs(p), moved=True, pairs={}) for p in signed_p_values])


def test_holm_lowers_the_bar_step_by_step_and_stops_at_the_first_miss():
    assert judge(-0.05, -0.016, -0.025) == ["regressed"] * 3
    assert judge(-0.03, -0.016, -0.026) == ["within_noise", "regressed", "within_noise"]
    assert judge(0.02, 0.4) == ["improved", "within_noise"]
    assert judge() == []


def test_a_rise_does_not_lower_the_bar_for_a_fall():
    assert judge(0.001, -0.04) == ["improved", "within_noise"]


def test_a_p_value_of_exactly_5_percent_is_significant():
    test = paired_test({((1.0,) * 3, (0.0,) * 3): 1})
    assert test.p_value == pytest.approx(1 / comb(6, 3))
    assert verdicts([test]) == ["regressed"]


@pytest.mark.parametrize(("scorers", "fewest"), [(1, 5), (5, 7)])
def test_a_suite_too_small_for_any_verdict_detects_no_drop(scorers, fewest):
    assert detectable_drop(paired_test({HELD: fewest - 1}), scorers) is None
    assert 0.9 < detectable_drop(paired_test({HELD: fewest}), scorers) <= 1


def test_a_suite_that_already_scores_zero_detects_no_drop():
    assert detectable_drop(paired_test({((0.0,), (0.0,)): 500}), 1) is None


def test_a_suite_without_noise_still_needs_rows_to_break():
    share = detectable_drop(paired_test({HELD: 100}), 1)
    assert 0.8 <= stats.binom.sf(4, 100, share) <= 0.95  # five broken rows are significant


def test_a_large_noisy_suite_detects_a_little_over_two_and_a_half_standard_errors():
    test = paired_test({BROKE: 2000, FIXED: 2000, HELD: 6000})
    assert 2.49 < detectable_drop(test, 1) / test.stderr < 2.7
