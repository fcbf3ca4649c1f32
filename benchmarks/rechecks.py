"""How often the default gate is wrong, and what it costs, by seeded simulation.

Run `python -m benchmarks.rechecks`. Rechecks are chosen and judged by the code that `run` uses.
docs/statistics.md quotes the output.
"""

import argparse
import json
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from benchmarks.error_rates import run_of
from evaldeco.analysis.compare import compare_runs, recheck_rounds, rechecked
from evaldeco.records.rows import NULL, Trial

TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench/gpt-4o-airline.jsonl"
U_SHAPE = 0.056
"""Beta(a, a) with this a puts 15% of the rows between pass rates of 0.05 and 0.95."""


@cache
def tau_bench_rates():
    rewards = defaultdict(list)
    for line in TAU_BENCH.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        rewards[row["task_id"]].append(row["reward"])
    return [fmean(each) for each in rewards.values()]


class Coin(NamedTuple):
    """A row that passes at this rate."""

    rate: float

    def draw(self, random):
        return float(random.random() < self.rate)

    def worse(self, share):
        return Coin(self.rate * (1 - share))


class Dial(NamedTuple):
    """A row whose scores spread evenly over half the scale."""

    ease: float
    kept: float = 1

    def draw(self, random):
        return self.kept * (self.ease + random.random()) / 2

    def worse(self, share):
        return Dial(self.ease, 1 - share)


APPS = {
    "tau-bench": lambda random: Coin(random.choice(tau_bench_rates())),
    "Beta": lambda random: Coin(random.betavariate(U_SHAPE, U_SHAPE)),
    "all 0.3": lambda random: Coin(0.3),
    "all 0.83": lambda random: Coin(5 / 6),  # Most rows then pass five times and fail the sixth.
    "continuous": lambda random: Dial(random.random()),
}


class Outcome(NamedTuple):
    failed: bool
    """The gate gave a regression, or no verdict."""
    caught: bool
    named: set[int]
    calls_a_row: float
    noise_caught: bool


def gate(random, before, after, baseline_trials=5, scorers=1):
    """Gate one trial of the rows `after` against a baseline of the rows `before`."""

    def trial(row):
        return {f"s{number}": row.draw(random) for number in range(scorers)}

    baseline = run_of([[trial(row) for _ in range(baseline_trials)] for row in before])
    run = run_of([[trial(row)] for row in after], tallied=True)
    measured, made = compare_runs(baseline, run, "noise"), defaultdict(list)
    for wanted in recheck_rounds(measured, {"app": made}):
        for _, position, trials in wanted:
            made[position] += [Trial(NULL, 0, trial(after[position])) for _ in range(trials)]
    verdict = rechecked(measured, {"app": made})
    return Outcome(
        failed=not verdict.passed,
        caught=verdict.has_regression,
        named={row.after.position for _, row in verdict.fallen_rows("confirmed")},
        calls_a_row=1 + len(verdict.recheck_trials) / len(after),
        noise_caught=measured.has_regression,
    )


def simulate(app, rows, runs, change=lambda rows: (rows, rows), **options):
    """Gate so many runs, each on new rows. `change` makes the rows of both sides from them."""
    random = Random(f"{app} {rows} {options}")
    make = APPS[app]
    return [
        gate(random, *change([make(random) for _ in range(rows)]), **options) for _ in range(runs)
    ]


def steady_rows_fall(count, rate):
    return lambda rows: ([Coin(1)] * count + rows[count:], [Coin(rate)] * count + rows[count:])


def all_rows_fall(rows):
    return rows, [row.worse(0.2) for row in rows]


def share(outcomes, field):
    return fmean(getattr(outcome, field) for outcome in outcomes)


def report_unchanged(runs, baseline_trials=5, apps=APPS):
    print(f"Unchanged, {baseline_trials}-trial baseline: failed (calls a row), by rows")
    for app, scorers in product(apps, (1, 5)):
        cells = []
        for rows in (10, 50, 200, 5000):
            count = runs if rows < 1000 else runs // 10
            found = simulate(app, rows, count, baseline_trials=baseline_trials, scorers=scorers)
            cells.append(
                f"{rows}: {share(found, 'failed'):.1%} ({share(found, 'calls_a_row'):.2f})"
            )
        print(f"  {app}, {scorers} scorers: {'  '.join(cells)}", flush=True)


def report_one_trial(runs):
    report_unchanged(runs, baseline_trials=1, apps=("tau-bench", "Beta"))
    for rate, rows in [(0.01, 100), (0.02, 50), (0.1, 10), (0.3, 3)]:
        found = [
            gate(Random(seed), [Coin(rate)] * rows, [Coin(rate)] * rows, baseline_trials=1)
            for seed in range(runs)
        ]
        print(f"  {rows} rows that all pass at {rate}: {share(found, 'failed'):.1%}")


def report_broken(runs):
    for (count, rate), app in product([(1, 0), (3, 0.2)], ("Beta", "tau-bench")):
        found = simulate(app, 200, runs, steady_rows_fall(count, rate))
        named = fmean(each.caught and not each.named.isdisjoint(range(count)) for each in found)
        print(
            f"{app}, {count} of 200 rows fall to {rate}: caught {share(found, 'caught'):.1%}, "
            f"and named {named:.1%}, at {share(found, 'calls_a_row'):.2f} calls a row"
        )


def report_worse(runs):
    print("All rows get 20% worse: caught by auto / by noise, by rows")
    for app, scorers in product(APPS, (1, 5)):
        cells = []
        for rows in (10, 50, 200):
            found = simulate(app, rows, runs, all_rows_fall, scorers=scorers)
            cells.append(
                f"{rows}: {share(found, 'caught'):.1%} / {share(found, 'noise_caught'):.1%}"
            )
        print(f"  {app}, {scorers} scorers: {'  '.join(cells)}", flush=True)


REPORTS = {
    "unchanged": report_unchanged,
    "broken": report_broken,
    "worse": report_worse,
    "one-trial": report_one_trial,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=REPORTS)
    parser.add_argument("--runs", type=int, default=500, help="runs for each setting")
    options = parser.parse_args()
    for name in [options.only] if options.only else REPORTS:
        REPORTS[name](options.runs)
