"""How often the noise gate is wrong, by seeded simulation through the product's own comparison.

Run `python -m benchmarks.error_rates`. docs/statistics.md quotes the output.
"""

import argparse
import json
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, median

from evaldeco.analysis.compare import compare_runs
from evaldeco.analysis.sequential import STOP_ALPHA, RegressionMonitor
from evaldeco.analysis.significance import paired_test, verdicts
from evaldeco.analysis.tally import Tally
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run, ScorerInfo, Totals
from evaldeco.records.source import RunInMemory

GSM8K = Path(__file__).parents[2] / "shared/data/gsm8k/example_model_solutions.jsonl"

# How one trial scores on a row of a given ease. MEANS is over all trials and rows.
SCORES = {
    "0/1": lambda random, ease: float(random.random() < ease),
    "0/1, rarely 0": lambda random, ease: float(random.random() < 0.9 + ease / 10),
    "continuous": lambda random, ease: (ease + random.random()) / 2,
    "steady, rarely 0": lambda random, ease: (random.random() < 0.97) * random.uniform(0.89, 0.91),
}
MEANS = {"0/1": 0.5, "0/1, rarely 0": 0.95, "continuous": 0.5, "steady, rarely 0": 0.873}
TRIALS = [(1, 1), (3, 3), (5, 5), (1, 5), (5, 2)]
ROWS = [10, 50, 500]


def run_of(rows, tallied=False):
    """A run of one eval from each row's trials, each a mapping of scorers to scores."""
    results = [
        RowResult(position, str(position), "", NULL, NULL, [Trial(NULL, 0, each) for each in row])
        for position, row in enumerate(rows)
    ]
    scorers = tuple(map(ScorerInfo, rows[0][0]))
    totals = Totals()
    if tallied:
        tally = Tally(scorers)
        tally.add(results)
        totals = tally.totals()
    run = Run("run", "complete", evals=[EvalRecord(EvalDefinition("app", "", scorers), totals)])
    return RunInMemory(run, {"app": dict(enumerate(results))})


def compare(before, after):
    return compare_runs(run_of(before), run_of(after), gate="noise")


def simulate(random, kind, eases, trials, scorers=1):
    score, names = SCORES[kind], [f"s{number}" for number in range(scorers)]
    return [
        [{name: score(random, ease) for name in names} for _ in range(trials)] for ease in eases
    ]


def false_alarms(kind, trials, rows, scorers, runs):
    """The share of comparisons of an unchanged app that the gate fails."""
    random = Random(f"{kind} {trials} {rows} {scorers}")

    def alarm():
        eases = [random.random() for _ in range(rows)]
        return compare(*(simulate(random, kind, eases, n, scorers) for n in trials)).has_regression

    return fmean(alarm() for _ in range(runs))


def power_on_three_broken_rows(runs):
    """50 rows and 5 trials: 5 rows are coin flips, and 3 go from always right to always wrong."""
    random = Random(0)
    before = [0.5] * 5 + [1.0] * 45
    after = before[:-3] + [0.0] * 3
    return fmean(
        compare(
            simulate(random, "0/1", before, 5), simulate(random, "0/1", after, 5)
        ).has_regression
        for _ in range(runs)
    )


def power_at_detectable_drop(kind, trials, rows, runs):
    """The median drop that an unchanged app is told it could detect, and how often each shape of
    that drop is then caught."""
    random = Random(f"{kind} {trials} {rows}")
    drops, caught = [], defaultdict(list)
    for _ in range(runs):
        eases = [random.random() for _ in range(rows)]
        quiet = compare(*(simulate(random, kind, eases, n) for n in trials)).scorers[0]
        if quiet.detectable_drop is None:
            continue
        drops.append(quiet.detectable_drop)
        kept = max(0.0, 1 - quiet.detectable_drop / MEANS[kind])
        for shape in ("rows break", "trials break", "scores shrink"):
            before, after = (simulate(random, kind, eases, n) for n in trials)
            for row in after:
                row_holds = random.random() < kept
                for trial in row:
                    holds = row_holds if shape == "rows break" else random.random() < kept
                    trial["s0"] *= kept if shape == "scores shrink" else holds
            caught[shape].append(compare(before, after).scorers[0].regressed)
    return median(drops), {shape: fmean(found) for shape, found in caught.items()}


def coverage(kind, trials, rows, runs):
    """How often a run's 95% interval holds the mean of all the rows it could have drawn."""
    random = Random(f"{kind} {trials} {rows}")

    def covered():
        scores = simulate(random, kind, [random.random() for _ in range(rows)], trials)
        low, high = run_of(scores, tallied=True).run.evals[0].totals.stats["s0"].interval
        return low <= MEANS[kind] <= high

    return fmean(covered() for _ in range(runs))


def gsm8k_labels(path=GSM8K):
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    models = [key for key, value in rows[0].items() if isinstance(value, dict)]
    return {model: [float(row[model]["is_correct"]) for row in rows] for model in models}


def rows_until_stop(random, differences, gate="threshold"):
    """After how many rows, in a random order, the monitor stops the run. None if it never does."""
    monitor = RegressionMonitor(STOP_ALPHA[gate])
    order = random.sample(differences, len(differences))
    return next((rows for rows, each in enumerate(order, 1) if monitor.observe(each)), None)


def median_rows_until_stop(before, after, runs, gate="threshold"):
    random = Random(0)
    differences = [new - old for old, new in zip(before, after, strict=True)]
    return median(rows_until_stop(random, differences, gate) or len(before) for _ in range(runs))


def wrong_stops(labels, trials, runs):
    """The share of runs stopped for an unchanged app that answers as a model drawn at random."""
    random = Random(f"{trials}")
    rows = list(zip(*labels.values(), strict=True))

    def stopped():
        before, after = ([sum(random.choices(row, k=n)) / n for row in rows] for n in trials)
        differences = [new - old for old, new in zip(before, after, strict=True)]
        return rows_until_stop(random, differences) is not None

    return fmean(stopped() for _ in range(runs))


def stops_or_alarms(labels, runs):
    """The share of unchanged runs that `--stop-early --gate noise` fails, early or at the end."""
    random = Random(0)
    rows = list(zip(*labels.values(), strict=True))

    def failed():
        pairs = [((random.choice(row),), (random.choice(row),)) for row in rows]
        stop = rows_until_stop(random, [new - old for (old,), (new,) in pairs], "noise")
        return stop is not None or verdicts([paired_test(Counter(pairs))]) == ["regressed"]

    return fmean(failed() for _ in range(runs))


def report_false_alarms(runs):
    rates = {cell: false_alarms(*cell, runs) for cell in product(SCORES, TRIALS, ROWS, (1, 5))}
    print(f"False alarms, {len(rates)} settings of {runs} comparisons: {fmean(rates.values()):.1%}")
    for axis, title in enumerate(("scores", "trials", "rows")):
        for value in dict.fromkeys(cell[axis] for cell in rates):
            one, five = (
                fmean(rate for cell, rate in rates.items() if (cell[axis], cell[3]) == (value, k))
                for k in (1, 5)
            )
            print(f"  {title} {value}: {one:.1%} with 1 scorer, {five:.1%} with 5")
    worst = max(rates, key=rates.get)
    again = false_alarms(*worst, 10 * runs)
    print(f"  worst {worst}: {rates[worst]:.1%}, and {again:.1%} over {10 * runs} comparisons")


def report_power(runs):
    print(f"Three broken rows of 50 caught: {power_on_three_broken_rows(10 * runs):.1%}")
    print("Power at the detectable drop:")
    for kind, trials, rows in product(SCORES, [(1, 1), (5, 5), (1, 5)], (20, 200)):
        drop, caught = power_at_detectable_drop(kind, trials, rows, runs)
        shapes = ", ".join(f"{shape} {rate:.0%}" for shape, rate in caught.items())
        print(f"  {kind}, trials {trials}, {rows} rows: drop {drop:.3f}; {shapes}")


def report_coverage(runs):
    print(f"Coverage of the 95% interval, for {ROWS} rows:")
    for kind, trials in product(SCORES, (1, 5)):
        rates = " ".join(f"{coverage(kind, trials, rows, 5 * runs):.1%}" for rows in ROWS)
        print(f"  {kind}, {trials} trials: {rates}")


def report_stopping(runs):
    labels = gsm8k_labels()
    for gate in STOP_ALPHA:
        models = labels["175b_verification"], labels["6b_verification"]
        rows = median_rows_until_stop(*models, 10 * runs, gate)
        print(f"Stopping early on GSM8K, {gate} gate: a median of {rows:g} rows")
    print(f"  noise gate, wrong stop or false alarm: {stops_or_alarms(labels, 20 * runs):.1%}")
    for trials in [(1, 1), (1, 5), (5, 1)]:
        print(f"  wrong stops, trials {trials}: {wrong_stops(labels, trials, 10 * runs):.1%}")


REPORTS = {
    "alarms": report_false_alarms,
    "power": report_power,
    "coverage": report_coverage,
    "stopping": report_stopping,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=REPORTS)
    parser.add_argument("--runs", type=int, default=200, help="comparisons for each setting")
    options = parser.parse_args()
    for name in [options.only] if options.only else REPORTS:
        REPORTS[name](options.runs)
