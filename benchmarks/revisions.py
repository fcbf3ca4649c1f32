"""How often `run --against REVISION` and `bisect` are right, and what they cost, by simulation.

Run `python -m benchmarks.revisions`. Every call is chosen and judged by the code that the
commands use. docs/git.md quotes the output.
"""

import argparse
from collections import defaultdict
from random import Random
from statistics import fmean, quantiles
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.error_rates import run_of
from benchmarks.rechecks import APPS, Coin, steady_rows_fall
from evaldeco.analysis.bisection import SURE, falls_in, search, triage
from evaldeco.analysis.compare import compare_runs, recheck_rounds, rechecked
from evaldeco.records.rows import NULL, Trial

ROWS, COMMITS = 200, 64


def flaky_app(random):
    """Return a row of an app where 15% pass at a rate from 0.2 to 0.8, and the rest always."""
    return Coin(random.uniform(0.2, 0.8) if random.random() < 0.15 else 1)


ALL_APPS = {"15% flaky": flaky_app, **APPS}


class Gated(NamedTuple):
    failed: bool
    """The gate gave a regression, or no verdict."""
    caught: bool
    calls_a_row: float
    """This counts the run and both sides of its rechecks, but not the base's own run."""


def gate(random, before, after, scorers=1):
    def trial(row):
        return {f"s{number}": row.draw(random) for number in range(scorers)}

    base, run = (run_of([[trial(row)] for row in side], tallied=True) for side in (before, after))
    run.run = replace(run.run, rechecks_both_sides=True)
    measured, made = compare_runs(base, run), defaultdict(list)
    for wanted in recheck_rounds(measured, {"app": made}):
        for _, at, trials in wanted:
            for _ in range(trials):
                of_base = Trial(NULL, 0, trial(before[at]))
                made[at].append(Trial(NULL, 0, trial(after[at]), base=of_base))
    verdict = rechecked(measured, {"app": made})
    calls = 1 + len(verdict.recheck_trials) / len(after)
    return Gated(not verdict.passed, verdict.has_regression, calls)


def gate_many(app, runs, change=lambda rows: (rows, rows), rows=ROWS, scorers=1):
    random, make = Random(f"{app} {rows} {scorers}"), ALL_APPS[app]
    return [
        gate(random, *change([make(random) for _ in range(rows)]), scorers) for _ in range(runs)
    ]


class Bisected(NamedTuple):
    right: bool
    """Exactly the guilty commits were named, and surely."""
    wrong: bool
    """A row was surely put down to a commit that did not break it."""
    calls: int


def bisect(random, app, culprits=1, broken_rate=0):
    """Bisect a history in which each culprit breaks three steady rows, and two cannot load."""
    drawn = random.sample(range(1, COMMITS - 1), culprits + 2)
    guilty, unloadable = drawn[:culprits], drawn[culprits:]
    breaks_at = {row: guilty[row // 3] for row in range(3 * culprits)}
    rows = [Coin(1) if row in breaks_at else ALL_APPS[app](random) for row in range(ROWS)]
    calls = 0

    def draw(commit, row):
        return (Coin(broken_rate) if commit >= breaks_at.get(row, COMMITS) else rows[row]).draw(
            random
        )

    def probe(commit, suspects):
        nonlocal calls
        if int(commit) in unloadable:
            return None
        calls += len(suspects)
        return [draw(int(commit), each.position) for each in suspects]

    commits = list(map(str, range(COMMITS)))
    ends = [run_of([[{"s": draw(end, row)}] for row in range(ROWS)]) for end in (0, COMMITS - 1)]
    falls = falls_in(compare_runs(*ends, "threshold"))
    broken = triage(falls, commits[0], commits[-1], probe, most_rows=20).broken
    sure = {
        row: each for row, each in search(commits, broken, probe).items() if each.chance >= SURE
    }
    return Bisected(
        right={each.first_bad for each in sure.values()} == set(guilty),
        wrong=any(each.first_bad != breaks_at.get(row.position) for row, each in sure.items()),
        calls=calls,
    )


def bisect_many(app, runs, **options):
    random = Random(f"{app} {options}")
    return [bisect(random, app, **options) for _ in range(runs)]


def share(outcomes, field):
    return fmean(getattr(outcome, field) for outcome in outcomes)


def report_gate(runs):
    def line(name, found, field):
        calls = share(found, "calls_a_row")
        print(f"  {name}: {field} {share(found, field):.1%}, {calls:.2f} calls a row", flush=True)

    for app in ("Beta", "15% flaky"):
        print(f"{app}, {ROWS} rows")
        line("unchanged", gate_many(app, runs), "failed")
        line("1 row falls to 0", gate_many(app, runs, steady_rows_fall(1, 0)), "caught")
        line("3 rows fall to 0.2", gate_many(app, runs, steady_rows_fall(3, 0.2)), "caught")
    print("Unchanged and noisy in every row")
    for app in ("all 0.3", "continuous"):
        for rows, scorers in [(10, 1), (50, 1), (10, 5)]:
            found = gate_many(app, runs, rows=rows, scorers=scorers)
            line(f"{app}, {rows} rows, {scorers} scorers", found, "failed")


def report_bisect(runs):
    print(f"Bisect, {COMMITS} commits, {ROWS} rows, 15% flaky")
    for options in ({}, {"culprits": 2}, {"broken_rate": 0.2}):
        found = bisect_many("15% flaky", runs, **options)
        calls = [each.calls for each in found]
        print(
            f"  {options or 'one culprit'}: right {share(found, 'right'):.1%}, a row wrong "
            f"{share(found, 'wrong'):.1%}, calls {fmean(calls):.0f} on average, "
            f"{quantiles(calls, n=100)[-1]:.0f} at the 99th percentile",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("gate", "bisect"))
    parser.add_argument("--runs", type=int, default=1000, help="runs for each setting")
    options = parser.parse_args()
    if options.only != "bisect":
        report_gate(options.runs)
    if options.only != "gate":
        report_bisect(options.runs)
