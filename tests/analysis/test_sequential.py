from collections import defaultdict
from copy import copy

import pytest

from evaldeco.analysis.sequential import RegressionMonitor


def rows_until_certain(differences, alpha=0.05):
    monitor = RegressionMonitor(alpha)
    return next((row for row, each in enumerate(differences, 1) if monitor.observe(each)), None)


def chance_of_stopping(rows, fall, rise, chance_of_fall):
    """Exactly, over every order of falls and rises: wealth depends only on how many of each."""
    chances, monitors, stopped = {0: 1.0}, {0: RegressionMonitor(0.05)}, 0.0
    for seen in range(rows):
        next_chances, next_monitors = defaultdict(float), {}
        for falls, chance in chances.items():
            p = chance_of_fall(seen, falls)
            for now, difference, step in ((falls + 1, fall, p), (falls, rise, 1 - p)):
                monitor = copy(monitors[falls])
                if monitor.observe(difference):
                    stopped += chance * step
                elif step:
                    next_chances[now] += chance * step
                    next_monitors[now] = monitor
        chances, monitors = next_chances, next_monitors
    return stopped


def test_rows_that_all_break_stop_the_run_within_ten():
    assert rows_until_certain([-1.0] * 100) == 7


def test_a_smaller_alpha_needs_more_rows():
    assert rows_until_certain([-0.2] * 100) < rows_until_certain([-0.2] * 100, alpha=0.005)


@pytest.mark.parametrize("difference", [0.0, 1.0, -1e-16])
def test_rows_that_hold_or_rise_never_stop_it(difference):
    assert rows_until_certain([difference] * 5000) is None


def test_certainty_is_not_taken_back():
    monitor = RegressionMonitor(0.05)
    answers = [monitor.observe(difference) for difference in [-1.0] * 2000 + [1.0] * 2000]
    assert all(answers[10:])


@pytest.mark.parametrize(("fall", "rise"), [(-1, 1), (-0.2, 0.8), (-0.8, 0.2), (-0.05, 0.95)])
def test_skewed_noise_with_a_mean_of_zero_stops_at_most_5_percent_of_runs(fall, rise):
    assert 0 < chance_of_stopping(200, fall, rise, lambda *_: rise / (rise - fall)) <= 0.05


@pytest.mark.parametrize(
    ("falls", "rises"), [(10, 10), (100, 100), (160, 40), (40, 160), (190, 10)]
)
def test_gains_and_losses_that_cancel_stop_at_most_5_percent_of_orders(falls, rises):
    rows = falls + rises
    chance = chance_of_stopping(
        rows, -rises / rows, falls / rows, lambda seen, fell: (falls - fell) / (rows - seen)
    )
    assert chance <= 0.05
