"""How often the default gate fails a simulated classifier that has metrics.

Run it as `python benchmarks/metrics.py [RUNS]`. Each run has a fresh baseline of one trial.
"""

import random
import sys
from collections.abc import Callable

from evaldeco import EvalSummary, evaluate
from evaldeco.metrics import macro_f1, recall
from evaldeco.scorers import exact_match

CLASSES = ["fraud", "billing", "shipping"]
TRUTH = ["fraud"] * 4 + ["billing", "shipping"] * 25
Classifier = Callable[[int], str]
draw = random.Random(0)


def flaky(rate: float) -> Classifier:
    return lambda n: draw.choice(CLASSES) if draw.random() < rate else TRUTH[n]


def one_lucky_row(n: int) -> str:
    """Get one row right so seldom that, after a lucky baseline, its rechecks look steady."""
    return "billing" if n == 0 and draw.random() > 1 / 12 else TRUTH[n]


def without_fraud(classify: Classifier) -> Classifier:
    return lambda n: classify(n).replace("fraud", "billing")


CASES = {
    **{f"Unchanged, {rate:.0%} at random": (flaky(rate),) * 2 for rate in (0.02, 0.1, 0.3)},
    "Unchanged, one row right 1 time in 12": (one_lucky_row, one_lucky_row),
    "Rare class lost, no noise": (flaky(0), without_fraud(flaky(0))),
    "Rare class lost, 10% at random": (flaky(0.1), without_fraud(flaky(0.1))),
}


def fails(old: Classifier, new: Classifier) -> bool:
    def run(task: Classifier, against: EvalSummary | None = None) -> EvalSummary:
        metrics = [macro_f1, recall("fraud")]
        data = list(enumerate(TRUTH))
        return evaluate(
            "t",
            task=task,
            data=data,
            scorers=exact_match,
            metrics=metrics,
            against=against,
            concurrency=1,
        )

    diff = run(new, against=run(old)).diff
    return bool(diff.has_regression or diff.no_verdict)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    for name, (old, new) in CASES.items():
        count = runs // 5 if name.startswith("Rare") else runs
        print(f"{name}: {sum(fails(old, new) for _ in range(count))} of {count}")
