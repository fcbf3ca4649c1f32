"""Metrics equal scikit-learn's, and a metric that cannot be taken is an error."""

import enum
import random
from dataclasses import dataclass

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco import EvaldecoError, evaluate, metric
from evaldeco.analysis.measuring import BuiltIn, stats_of
from evaldeco.metrics import f1, macro_f1, precision, recall
from evaldeco.scorers import exact_match
from tests.metrics.rows import row

CRASH = "crash"


def run(pairs, metrics, **options):
    """Run a classifier that gives each pair's second class where its first is expected."""

    def classify(n):
        return 1 / 0 if pairs[n][1] is CRASH else pairs[n][1]

    data = [{"input": n, "expected": pair[0]} for n, pair in enumerate(pairs)]
    return evaluate("t", task=classify, data=data, scorers=exact_match, metrics=metrics, **options)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([*"abd", CRASH])), min_size=1),
    st.lists(st.sampled_from("abcde"), unique=True, max_size=3),
    st.sampled_from(["macro", "weighted", "micro"]),
)
def test_each_built_in_equals_scikit_learn_s(pairs, classes, average):
    from sklearn.metrics import precision_recall_fscore_support

    built = [family(*classes, average=average) for family in (precision, recall, f1)]
    found = [each.value for each in run(pairs, built).metrics.values()]
    expected, outputs = map(list, zip(*pairs, strict=True))
    occurring = sorted({*expected, *outputs} - {CRASH})
    if set(classes or occurring).isdisjoint(occurring):
        assert found == [None] * 3
    elif average != "weighted" or not set(classes or occurring).isdisjoint(expected):
        theirs = precision_recall_fscore_support(
            expected, outputs, labels=classes or occurring, average=average, zero_division=0
        )
        assert found == pytest.approx(theirs[:3])


class Kind(enum.Enum):
    FRAUD = "fraud"


def test_a_class_is_the_same_however_it_is_written():
    pairs = [("fraud", " Fraud\n"), ("FRAUD", Kind.FRAUD), ("1", numpy.int64(1)), (1.0, True)]
    summary = run(pairs, [macro_f1, recall(Kind.FRAUD), precision(1)], trials=2)
    assert {name: each.value for name, each in summary.metrics.items()} == {
        "macro_f1": 1,
        "recall[fraud]": 1,
        "precision[1]": 1,
    }
    assert recall("a").function(outputs=["a", "b"], expected=["a", "a"]) == 0.5


@pytest.mark.parametrize("built", [macro_f1, recall, recall("rare"), precision("rare")])
def test_an_interval_holds_the_true_value_in_95_of_100_samples(built):
    draw, measure = random.Random(0), BuiltIn(built.function.formula)

    def sample(size):
        wanted = draw.choices(["common", "rare"], [0.85, 0.15], k=size)
        other = {"common": "rare", "rare": "common"}
        return [row(n, c, c if draw.random() < 0.85 else other[c]) for n, c in enumerate(wanted)]

    truth = stats_of(measure, sample(20_000)).value
    intervals = [stats_of(measure, sample(80)).interval for _ in range(200)]
    assert sum(low <= truth <= high for low, high in intervals) / 200 >= 0.93
    assert sum(high - low for low, high in intervals) / 200 < 0.45


@dataclass
class Reply:
    amount: float


def test_a_user_s_metric_gets_what_it_asks_for_with_none_for_a_crash():
    @metric(scale=(10, 0), threshold=0.9)
    def mean_error(outputs: list[Reply | None], expected, inputs, metadata):
        assert inputs == sorted(inputs) and metadata == [{}] * len(inputs)
        errors = [abs(o.amount - e) if o else 10 for o, e in zip(outputs, expected, strict=True)]
        return numpy.mean(errors)

    summary = run([(1, Reply(1))] * 8 + [(1, Reply(6)), (1, CRASH)], [mean_error], max_errors=0.5)
    found = summary.metrics["mean_error"]
    assert found.value == pytest.approx(0.85) and found.interval[0] < 0.7 < 0.9 < found.interval[1]
    assert not summary.ok and "under its threshold of 0.9" in repr(summary)
    assert summary.score == 0


@pytest.mark.parametrize(
    ("pairs", "function", "message"),
    [
        ([(1, 1)], lambda outputs: 1 / 0, "ZeroDivisionError"),
        ([(1, 1)], lambda outputs: 7, "scale=(worst, best)"),
        ([(1, 1)], lambda outputs: float("nan"), "not a number"),
        ([(1, 1)], lambda outputs: None, "not a number"),
        ([(1, object())], lambda outputs: 1, "cannot be restored"),
        ([("a", {"label": "a"})], macro_f1, "which is not a class"),
        ([("a", "a"), (["a", "b"], "a")], macro_f1, "row 2 expects no class"),
    ],
)
def test_a_metric_that_cannot_be_taken_fails_the_run(pairs, function, message):
    summary = run(pairs, {"m": function})
    assert not summary.ok and summary.metrics["m"].value is None
    assert message in summary.metrics["m"].error and message in " ".join(repr(summary).split())


async def slow(outputs): ...


def misspelt(output): ...


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (lambda: [lambda outputs: 1], "a lambda needs a name"),
        (lambda: [misspelt], "Did you mean 'outputs'"),
        (lambda: [slow], "is async"),
        (lambda: [recall, recall()], "2 metrics or scorers named 'macro_recall'"),
        (lambda: [recall("a", threshold=80)], "A threshold is from 0 to 1"),
        (lambda: [recall(["a", "b"])], "takes classes"),
        (lambda: [recall(average="binary")], "macro, weighted, micro"),
        (lambda: ["macro_f1"], "a list of functions"),
    ],
)
def test_a_mistake_is_named_before_any_call(metrics, message):
    with pytest.raises(EvaldecoError, match=message):
        run([(1, CRASH)], metrics())
