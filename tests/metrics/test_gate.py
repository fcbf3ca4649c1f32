"""A metric's fall fails the gate, through every way that a run is made and compared."""

import json
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from evaldeco import evaluate, metric
from evaldeco.metrics import macro_f1, recall
from evaldeco.scorers import exact_match
from tests.evals import write_eval

CLASSIFIER = """
from evaldeco.metrics import macro_f1, recall

ROWS = [(n, "fraud" if n < 3 else "ok") for n in range(int(flag("ROWS") or 60))]

@metric(threshold=float(flag("THRESHOLD") or 0))
def caught(outputs, expected):
    hits = [given == wanted for given, wanted in zip(outputs, expected) if wanted == "fraud"]
    return sum(hits) / len(hits)

metrics = [macro_f1, recall("fraud"), caught][: 2 if flag("GONE") else 3]

@eval_case(data=ROWS, scorers=exact_match, metrics=metrics)
def classify(n):
    if n == 5 and os.path.exists("outage"):
        raise ConnectionError
    return "fraud" if n < 9 and not flag("BROKEN") else "ok"
"""
BROKEN = {"BROKEN": "1"}


def regressed(diff):
    [change] = diff["evals"]
    return [name for name, each in change["metrics"].items() if each["regressed"]]


def test_a_rare_class_that_breaks_fails_though_accuracy_rose(project):
    write_eval(project, CLASSIFIER)
    project.cli("run", "--note", "v1")
    project.write("v1.json", project.cli("export", "v1", "--format", "baseline").stdout)
    assert project.json("run", "--against", "v1.json", "--json")["diff"]["rechecks"]["trials"] == 0

    printed = project.cli("run", "--against", "v1.json", env=BROKEN, exit=1).stdout
    assert "Regression: metrics macro_f1, recall[fraud], caught failed the auto gate." in printed
    project.write("shown.json", project.cli("show", "latest", "--full").stdout)
    # The stored run, its baseline file and its JSON all give the verdict that `run` gave.
    diffs = [
        project.json("diff", *refs, exit=1)
        for refs in (("v1", "latest"), ("v1.json", "shown.json"))
    ]
    assert diffs[0]["evals"][0]["metrics"] == diffs[1]["evals"][0]["metrics"]
    [change] = diffs[0]["evals"]
    assert change["scorers"]["exact_match"]["delta"] > 0
    assert change["metrics"]["caught"].keys() == change["scorers"]["exact_match"].keys()
    found = change["metrics"]["recall[fraud]"]
    assert [found[key] for key in ("from", "to", "broke", "fixed")] == [1, 0, 3, 0]
    assert found["verdict"] == "regressed"

    capped = ("run", "--against", "v1", "--max-rechecks", "1")
    assert "fall in metric macro_f1" in project.cli(*capped, env=BROKEN, exit=2).stdout


def test_a_plain_diff_compares_paired_rows_and_a_pass_is_earned(project):
    write_eval(project, CLASSIFIER)
    project.cli("run", "--note", "v1")
    project.cli("run", env=BROKEN)
    assert len(regressed(project.json("diff", "v1", "latest", exit=1))) == 3
    noise = project.json("diff", "v1", "latest", "--gate", "noise", exit=2)
    for name in ("recall[fraud]", "caught"):  # Three rows are three coin flips.
        assert noise["evals"][0]["metrics"][name]["p_value"] == pytest.approx(1 / 8, abs=0.04)

    project.cli("run", env={"ROWS": "200"})
    wider = project.json("diff", "v1", "latest", exit=2)
    assert wider["evals"][0]["metrics"]["macro_f1"]["delta"] == 0
    assert wider["no_verdict"] == [
        "the runs have different rows, so comparing metric caught of classify takes its code"
    ]
    project.cli("run", "--against", "v1", env={"ROWS": "200"})

    gone = project.cli("run", "--against", "v1", env={"GONE": "1"}, exit=2).stdout
    assert "metric caught of classify is gone" in gone
    project.cli("diff", "v1", "latest", "--allow-missing")
    write_eval(project, CLASSIFIER.replace("sum(hits) / len(hits)", "1"))
    assert "code of metric caught" in project.cli("run", "--against", "v1", exit=2).stdout


def test_metrics_are_resumed_rescored_exported_and_run_under_pytest(project):
    def values(run):
        return {name: each["value"] for name, each in run["evals"][0]["metrics"].items()}

    write_eval(project, CLASSIFIER)
    whole = values(project.json("run", "--json", "--note", "v1"))
    outage = project.write("outage", "")
    assert values(project.json("run", "--json", exit=1)) != whole
    outage.unlink()
    assert values(project.json("run", "--resume", "latest", "--json")) == whole
    assert values(project.json("rescore", "--json")) == whole

    env = project.env | BROKEN | {"THRESHOLD": "0.5"}
    command = [sys.executable, "-m", "pytest", "--evals", "--evals-against", "v1"]
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert "metric caught is under its threshold" in done.stdout and "2 failed" in done.stdout
    suite = ElementTree.fromstring(project.cli("export", "latest", "--format", "junit").stdout)[0]
    assert [case.get("name") for case in suite if len(case)] == ["metric caught"]
    assert (suite.get("tests"), suite.get("failures")) == ("63", "1")
    assert "recall" in project.cli("diff", "v1", "latest", "--format", "markdown", exit=1).stdout


def test_a_baseline_without_metrics_keeps_its_format_and_holds_no_outputs(project):
    write_eval(project, "eval_case(str, data=[('private', 'private')], scorers=exact_match)")
    project.cli("run")
    text = project.cli("export", "latest", "--format", "baseline").stdout
    baseline = json.loads(text)
    assert baseline["evaldeco_baseline"] == 1 and len(baseline["evals"][0]["rows"][0]) == 3
    assert "private" not in text and "metric" not in text


BUILT_IN = macro_f1, recall("fraud")


@metric
def caught(outputs, expected):
    return list(zip(outputs, expected, strict=True)).count(("fraud",) * 2) / expected.count("fraud")


def gated(old, new, rare=4, metrics=BUILT_IN, scorers=exact_match, **options):
    """Return the diff of two versions of a classifier, each a function of the right class."""
    data = [({"n": n, "truth": c}, c) for n, c in enumerate(["fraud"] * rare + ["a", "b"] * 25)]
    options |= {"data": data, "scorers": scorers, "metrics": metrics, "concurrency": 1}
    before = evaluate("t", task=lambda n, truth: old(n, truth), **options)
    return evaluate("t", task=lambda n, truth: new(n, truth), against=before, **options).diff


def flaky(draw, rate=0.1):
    return lambda n, truth: draw.choice(["fraud", "a", "b"]) if draw.random() < rate else truth


def test_a_flaky_classifier_s_broken_rare_class_is_found_by_repeating_its_rows():
    old = flaky(random.Random(1))
    diff = gated(old, lambda n, truth: old(n, truth).replace("fraud", "a"), metrics=[caught])
    assert regressed(diff) == ["caught"] and diff.rechecks.trials < 50


def test_an_unchanged_flaky_classifier_seldom_fails():
    draw = random.Random(0)
    diffs = [gated(flaky(draw), flaky(draw)) for _ in range(20)]
    assert sum(bool(diff.has_regression or diff.no_verdict) for diff in diffs) <= 1


def test_a_passing_crash_is_no_fall_and_hides_none():
    def crashes_once(rest):
        errors = [ConnectionError()]

        def classify(n, truth):
            if n == 0 and errors:
                raise errors.pop()
            return rest(n, truth)

        return classify

    def right(n, truth):
        return truth

    assert not gated(right, crashes_once(right), max_errors=0.1).has_regression
    broken = crashes_once(lambda n, truth: "a" if n == 1 else truth)
    # No scorer sees the class, so the metrics ask for their own rechecks.
    diff = gated(right, broken, scorers={"any": lambda: 1}, max_errors=0.1)
    assert regressed(diff) == ["macro_f1", "recall[fraud]"]
