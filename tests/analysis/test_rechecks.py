from itertools import product
from random import Random

import pytest

from benchmarks import rechecks as simulation
from benchmarks.rechecks import Coin, share, simulate, steady_rows_fall
from evaldeco.analysis.row_evidence import CHECKPOINTS, Fall


def chance_of_confirming(rate, trials, limit):
    """The exact chance that an unchanged row whose first trials disagree ever reaches `limit`."""
    confirmed = 0.0
    for before in product((0.0, 1.0), repeat=trials):
        if not any(before):
            continue
        # Keyed by the passes among the new trials. Earlier looks are paid for as they are passed.
        alive = {0: rate ** sum(before) * (1 - rate) ** (trials - sum(before) + 1)}
        for size in range(2, CHECKPOINTS[-1] + 1):
            alive = {
                passes: alive.get(passes, 0) * (1 - rate) + alive.get(passes - 1, 0) * rate
                for passes in range(min(size, 20))
            }
            for passes in list(alive) if size in CHECKPOINTS else ():
                after = (0.0,) + (1.0,) * passes + (0.0,) * (size - passes - 1)
                if Fall(tuple(sorted(before)), after, 1).p_value <= limit:
                    confirmed += alive.pop(passes)
    return confirmed / (1 - rate ** (trials + 1) - (1 - rate) ** (trials + 1))


@pytest.mark.parametrize(("trials", "limit"), [(2, 0.05), (3, 0.01), (5, 0.002)])
def test_a_rows_p_value_holds_at_any_pass_rate_however_often_it_is_looked_at(trials, limit):
    chances = [chance_of_confirming(rate, trials, limit) for rate in (0.02, 0.1, 0.2, 0.3, 0.5)]
    assert limit / 10 < max(chances) <= limit


@pytest.mark.parametrize(
    ("app", "rows", "baseline_trials"),
    [("Beta", 50, 5), ("all 0.3", 10, 5), ("Beta", 10, 1), ("Beta", 50, 1)],
)
def test_an_unchanged_app_is_seldom_blamed(app, rows, baseline_trials):
    found = simulate(app, rows, 200, baseline_trials=baseline_trials)
    assert share(found, "failed") <= 0.05
    assert app != "Beta" or share(found, "calls_a_row") <= 1.1


def test_one_broken_row_among_flaky_ones_is_named():
    found = simulate("Beta", 200, 100, steady_rows_fall(1, 0))
    assert sum(each.caught and 0 in each.named for each in found) >= 95
    assert share(found, "calls_a_row") <= 1.25


@pytest.mark.parametrize(("broken", "fixed"), [(1, 0), (2, 1), (5, 0), (31, 30)])
def test_a_steady_app_fails_whenever_more_rows_broke_than_were_fixed(broken, fixed):
    before = [Coin(1)] * broken + [Coin(0)] * fixed + [Coin(1)] * 20
    after = [Coin(0)] * broken + [Coin(1)] * (fixed + 20)
    assert simulation.gate(Random(0), before, after, baseline_trials=1).caught
    assert not simulation.gate(Random(0), after, before, baseline_trials=1).failed
