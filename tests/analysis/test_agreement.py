"""The corrected pass rate, with GSM8K's published labels standing in for a reviewer."""

import json
from datetime import UTC, datetime
from functools import cache
from statistics import mean

import pytest
from msgspec import Raw
from scipy.stats import binomtest

from evaldeco.analysis.agreement import eval_agreement
from evaldeco.analysis.correction import corrected_pass_rate, labelled_pass_rate
from evaldeco.analysis.rates import rate
from evaldeco.analysis.sampling import drawing_order, draws
from evaldeco.records.labels import Label, output_hash
from evaldeco.records.rows import NULL, Failure, RowResult, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run, ScorerInfo, Totals
from evaldeco.records.source import RunInMemory

MODELS = ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"]
NOW = datetime(2026, 1, 1, tzinfo=UTC)


class Answers(RunInMemory):
    """A run from each row's trials, as (is it correct, the judge's score, text).

    The eval's name seeds the draw, so the same rows answer to any name.
    """

    def __init__(self, trials_by_row):
        rows = {
            at: RowResult(at, f"r{at}", "0" * 8, NULL, NULL, list(map(trial, enumerate(trials))))
            for at, trials in enumerate(trials_by_row)
        }
        super().__init__(Run("run", "complete"), {"": rows})
        scores = super().row_scores("")
        self.row_scores = lambda name: scores
        self.result = lambda name, position: rows[position]
        self.true_rate = mean(correct for trials in trials_by_row for correct, *_ in trials)

    def review(self, name, count, skips=lambda draw: False, random=True):
        """Label the first draws truthfully."""
        labels = {}
        for draw in draws(self, name, drawing_order(self, name)[:count], {}):
            if draw.needs_label and not skips(draw):
                output = output_hash(draw.row, draw.trial)
                verdict = "pass" if is_correct(draw) else "fail"
                label = Label(
                    eval=name,
                    row=draw.row.id,
                    output=output,
                    verdict=verdict,
                    random=random,
                    at=NOW,
                )
                labels[draw.row.id] = {output: label}
        return labels

    def agreement(self, name, labels):
        record = EvalRecord(EvalDefinition(name, scorers=(ScorerInfo("judge"),)), Totals())
        return eval_agreement(self, record, labels)

    def judge(self, name, labels):
        return self.agreement(name, labels).scorers["judge"]

    def is_within(self, estimate):
        return estimate.interval[0] <= self.true_rate <= estimate.interval[1]


def trial(numbered):
    number, (correct, score, text) = numbered
    crash = Failure("ValueError", "") if text is None else None
    output = Raw(json.dumps([correct, text]).encode())
    return Trial(output, 0, {"judge": score}, number, crash)


def is_correct(draw):
    return bytes(draw.trial.output).startswith(b"[true")


def width(estimate):
    return estimate.interval[1] - estimate.interval[0]


@cache
def solutions(folder, model):
    """The lenient judge passes a solution that has the right number anywhere in its text."""
    lines = (folder / "gsm8k/example_model_solutions.jsonl").read_text("utf-8").splitlines()
    found = []
    for problem in map(json.loads, lines):
        answer = problem["ground_truth"].rpartition("A: ")[2].replace(",", "")
        text = problem[model]["solution"]
        found.append((problem[model]["is_correct"], float(answer in text.replace(",", "")), text))
    return found


@pytest.mark.parametrize("models", [MODELS[:1], MODELS[3:], MODELS], ids=["weak", "strong", "4"])
def test_100_random_labels_hold_the_true_rate_in_a_narrower_interval(shared_data, models):
    run = Answers(list(zip(*(solutions(shared_data, model) for model in models), strict=True)))
    found = [run.judge(f"s{seed}", run.review(f"s{seed}", 100)) for seed in range(200)]
    assert found[0].judged_pass_rate.interval[0] > run.true_rate
    assert mean(run.is_within(each.corrected_pass_rate) for each in found) >= 0.93
    ratios = [width(each.corrected_pass_rate) / width(each.labelled_pass_rate) for each in found]
    assert mean(ratios) < 0.85 and mean(ratio < 1 for ratio in ratios) >= 0.93
    estimate = mean(each.corrected_pass_rate.value for each in found)
    assert estimate == pytest.approx(run.true_rate, abs=0.007)


def lenient(count, broken=lambda at: False):
    """Half of the rows are right, and the judge passes those, the broken, and half of the rest."""
    return Answers(
        [[(at % 2 == 0 and not broken(at), float(at % 4 < 3), "text")] for at in range(count)]
    )


def test_skipping_the_outputs_that_fooled_the_judge_does_not_flatter_it():
    run = lenient(400)
    labels = run.review("e", 200, lambda draw: draw.row.position % 4 == 1)
    found = run.agreement("e", labels)
    assert found.scorers["judge"].kappa == 1
    assert found.scorers["judge"].corrected_pass_rate is None
    assert found.sample.next.row.position % 4 == 1
    assert found.waiting == len(labels) - found.sample.labelled > 100


def test_labels_carried_over_do_not_hide_the_outputs_that_changed():
    before, after = lenient(400), lenient(400, broken=lambda at: at % 4 == 0)
    found = after.agreement("e", before.review("e", 100))
    assert found.outdated == 100 - len(found.outputs) > 10
    assert found.scorers["judge"].corrected_pass_rate is None

    changed = after.review("e", 100, skips=lambda draw: draw.row.position % 4)
    mended = after.agreement("e", before.review("e", 100) | changed)
    assert (mended.sample.labelled, mended.waiting, mended.outdated) == (100, 0, 0)
    assert after.is_within(mended.scorers["judge"].corrected_pass_rate)


def test_one_changed_output_late_in_the_sample_withholds_the_estimate():
    before = lenient(400)
    changed = [at for at in drawing_order(before, "e")[:100] if at % 2 == 0][-1]
    after = lenient(400, broken=lambda at: at == changed)
    assert after.judge("e", before.review("e", 100)).corrected_pass_rate is None


def test_the_short_start_of_a_longer_review_gives_no_estimate():
    run = lenient(400)
    order, labels = drawing_order(run, "e"), run.review("e", 100)
    for gap, has_estimate in [(30, False), (70, True)]:
        rest = {row: label for row, label in labels.items() if row != f"r{order[gap]}"}
        assert bool(run.judge("e", rest).corrected_pass_rate) == has_estimate


def test_hand_picked_labels_count_for_agreement_and_never_for_the_estimate():
    run = lenient(400)
    drawn, picked = run.review("e", 30), run.review("e", 400, random=False)
    alone, both = run.judge("e", drawn), run.judge("e", picked | drawn)
    assert run.judge("e", picked).corrected_pass_rate is None
    assert both.corrected_pass_rate == alone.corrected_pass_rate is not None
    assert (both.true_positive_rate.value, both.true_negative_rate.value) == (1, 0.5)
    assert (both.kappa, len(both.disagreements)) == (0.5, 100)


def test_a_crash_fails_without_a_label_and_an_unscored_output_is_left_out():
    rows = [(True, 1.0, "a"), (False, 1.0, "b"), (False, 0.0, None), (False, None, "c")]
    run = Answers([[each] for each in rows])
    labels = run.review("e", 4)
    judge = run.judge("e", labels)
    assert (len(labels), judge.compared) == (3, 2)
    assert judge.judged_pass_rate.value == pytest.approx(2 / 3)
    assert judge.corrected_pass_rate.value == pytest.approx(1 / 3)


def test_trials_with_one_output_count_as_one_label():
    run = Answers([[(False, 1.0, "same")] * 5])
    assert run.judge("e", run.review("e", 1)).pairs == {("fail", "pass"): 1}


def test_a_judge_that_passes_everything_leaves_the_wilson_interval_of_the_labels():
    sample = {("pass", "pass"): 70, ("fail", "pass"): 30}
    wilson = pytest.approx(tuple(binomtest(70, 100).proportion_ci(method="wilson")))
    assert labelled_pass_rate(sample).interval == wilson
    assert corrected_pass_rate(sample, rate(1000, 1000)).interval == wilson


def test_outputs_of_a_verdict_that_the_sample_lacks_could_be_anything():
    estimate = corrected_pass_rate({("pass", "pass"): 20}, rate(700, 1000))
    assert estimate.interval[0] < 0.7


def test_the_draw_never_changes_since_labels_files_rely_on_it():
    run = Answers([[(True, 1.0, "text")] * 3] * 6)
    drawn = draws(run, "e", drawing_order(run, "e"), {})
    found = [(draw.row.position, draw.trial.number) for draw in drawn]
    assert found == [(4, 0), (1, 1), (3, 2), (0, 1), (2, 0), (5, 0)]
