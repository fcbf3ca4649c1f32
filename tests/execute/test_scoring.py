"""Several scores from one call, further keys beside a score, and scorers that assert."""

import json
from dataclasses import dataclass

import pytest

from evaldeco import EvaldecoError, Score, assume, evaluate, scorer
from evaldeco.scorers import exact_match
from tests.evals import write_eval

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run(scorers, rows=1, **options):
    return evaluate("t", task=abs, data=[(n, n) for n in range(rows)], scorers=scorers, **options)


@dataclass
class Graded:
    score: float
    reason: str


@pytest.mark.parametrize(
    ("answer", "metadata"),
    [
        ({"score": 1}, None),
        ({"score": 1, "reason": "rude"}, {"reason": "rude"}),
        ({"score": 1, "reason": "rude", "metadata": {"n": 2}}, {"reason": "rude", "n": 2}),
        ({"score": 1, "reason": "rude", "metadata": "x"}, {"reason": "rude", "metadata": "x"}),
        (Graded(1, "rude"), {"reason": "rude"}),
    ],
)
def test_keys_beside_the_score_are_its_metadata(answer, metadata):
    assert run({"s": lambda: answer}).results[0].scores["s"] == {"score": 1, "metadata": metadata}


def test_one_call_gives_several_scores():
    calls = []

    @scorer(scores=["accuracy", "tone"], scale=(0, 4), threshold=0.5)
    def graded(output):
        calls.append(output)
        assume(output < 2)
        return {"accuracy": 4, "tone": Score(3 * output, {"reason": "curt"}), "model": "m"}

    summary = run([graded, exact_match], rows=3)
    assert sorted(calls) == [0, 1, 2]
    assert summary.average_scores == {"accuracy": 1, "tone": 0.375, "exact_match": 1}
    assert [row.status for row in summary.results] == ["failed", "ok", "ok"]
    assert summary.results[0].scores["tone"].metadata == {"model": "m", "reason": "curt"}
    assert summary.stats["tone"].scored == 2


@pytest.mark.parametrize(
    ("answer", "scores", "error"),
    [
        (lambda: {"a": 1, "tones": 1}, [1, None], "no score 'tone'. Did you mean 'tones'"),
        (lambda: {"a": 1, "tone": 7}, [1, None], "returned 7"),
        (lambda: 1, [None, None], "not a mapping with a, tone"),
        (lambda: 1 / 0, [None, None], "ZeroDivisionError"),
    ],
)
def test_a_bad_score_among_several_is_an_error(answer, scores, error):
    [row] = run(scorer(answer, scores=["a", "tone"])).results
    assert [each.score for each in row.scores.values()] == scores and error in row.error


@pytest.mark.parametrize("names", ["ab", [], ["a", "a"], [1], {"a", "b"}, ["exact_match", "b"]])
def test_the_names_of_scores_are_checked_before_any_call(names):
    with pytest.raises(EvaldecoError, match=r"list of different names|2 scorers named"):
        run([scorer(lambda output: {}, scores=names), exact_match])


def test_a_failed_assertion_is_a_zero_with_its_reason():
    calls = []

    def only_asserts(output) -> None:
        calls.append(output)
        if output:
            raise AssertionError(f"{output} is wrong")

    async def then_returns(output):
        assert output == 0
        return 0

    summary = run([only_asserts, scorer(then_returns, scale=(5, 0))], rows=10, retries=2)
    assert summary.average_scores == {"only_asserts": 0.1, "then_returns": 0.1}
    assert (summary.errors, len(calls)) == (0, 10)
    assert summary.results[3].scores["only_asserts"].metadata == {"reason": "3 is wrong"}


def test_returning_nothing_passes_only_where_it_is_declared():
    def forgot_to_return(output):
        output == 0  # noqa: B015

    assert "mark it `-> None`" in run(forgot_to_return).results[0].error


SEVERAL = """
@scorer(scores=["small", "even"])
def graded(output):
    mark("graded", output)
    return {"small": output < 10, "even": None if output == 1 and flag("FLAKY") else True}

def right(output, expected) -> "None":
    assert output == expected

@eval_case(data=numbers(3), scorers=[graded, right])
def task(n):
    return n + 10 * bool(flag("BROKEN"))
"""


def test_they_are_resumed_compared_and_exported(project):
    write_eval(project, SEVERAL)
    project.cli("run", env={"FLAKY": "1"}, exit=1)
    project.cli("run", "--resume", "latest")
    assert sorted(project.lines("graded")) == ["0", "1", "1", "2"]
    project.cli("export", "--format", "baseline", "--output", "base.json")

    run = ["run", "--against", "base.json", "--json"]
    [change] = project.json(*run, env={"BROKEN": "1"}, exit=1)["diff"]["evals"]
    falls = {name: each["delta"] for name, each in change["scorers"].items()}
    assert falls == {"small": -1, "even": 0, "right": -1}
    assert "assert output == expected" in json.dumps(change["worst"][0]["to"])
    table = project.cli("diff", "base.json", "--format", "table", exit=1).stdout
    assert "right: assert output == expected" in table

    refusal = project.cli("run", env={"PYTHONOPTIMIZE": "1"}, exit=None)
    assert refusal.returncode and "could never fail" in refusal.stdout + refusal.stderr
