"""The checks that a row carries under `scorers`."""

import json

import pytest

from evaldeco import EvaldecoError, assume, compare, dataset, evaluate, load_run, scorer
from evaldeco.scorers import exact_match, json_schema, numeric, one_of, regex
from tests.evals import write_eval

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run(*checks, scorers=exact_match, task=str, **options):
    rows = [{"input": n, "expected": str(n), "scorers": each} for n, each in enumerate(checks)]
    return evaluate("t", task=task, data=rows, scorers=scorers, **options)


def test_a_rows_checks_are_run_named_and_scored_together():
    def skips():
        assume(False)

    half = scorer(lambda: 0.5, name="half", threshold=0.5)
    run([], [regex("^NEVER$"), lambda output: output == "1", skips], {"named": half}, save=True)
    summary = load_run().evals[0]
    assert summary.average_scores == {"exact_match": 1, "checks": 0.75}
    assert [row.scores["checks"].score for row in summary.results] == [None, 0.5, 1]
    row = summary.results[1]
    told = row.scores["checks"].metadata
    assert told["reason"] == "regex: no match for ^NEVER$" and row.metadata == {}
    named = [(each["name"], each["score"]) for each in told["checks"]]
    assert named == [("regex", 0), ("check 2", 1), ("skips", None)]


def test_checks_alone_make_an_eval_and_a_crash_fails_them():
    summary = run(regex("."), regex("."), scorers=[], task=lambda n: 1 / n, trials=2)
    assert (summary.average_scores, summary.errors) == ({"checks": 0.5}, 1)


def test_a_check_that_raises_is_not_averaged_away():
    [row] = run([regex("0"), lambda: 1 / 0]).results
    assert row.scores["checks"].score is None and "check 2: division by zero" in row.error


@pytest.mark.parametrize(
    ("checks", "scorers", "message"),
    [
        ([regex("a"), "b"], exact_match, "row 2 .* has 'b' among its 'scorers'"),
        ([lambda ouput: 1], exact_match, "row 2 .*\n.*Did you mean 'output'"),
        ([regex("a")], {"checks": exact_match}, "Rename the eval's scorer"),
        ([regex("a")], [], "has no scorer"),
    ],
)
def test_a_mistake_in_checks_names_its_row(checks, scorers, message):
    with pytest.raises(EvaldecoError, match=message):
        run([], checks, scorers=scorers)


def equals(wanted):
    return lambda output: output == wanted


@pytest.mark.parametrize("build", [regex, equals, lambda text: one_of([text])])
def test_an_edited_check_is_an_edited_row_and_a_broken_app_a_regression(build):
    before = run(*([build(str(n)), regex(".")] for n in range(20)))
    edited = run([build("x"), regex(".")], *([regex("."), build(str(n))] for n in range(1, 20)))
    diff = compare(before, edited)
    assert not diff.has_regression and diff.evals[0].changed == ["dataset"]
    assert (diff.evals[0].rows.edited, diff.evals[0].rows.paired) == (1, 19)

    broken = run(*([build(str(n)), regex(".")] for n in range(20)), task=lambda n: "?")
    assert compare(before, broken).evals[0].scorers["checks"].regressed


def test_a_check_that_every_row_shares_is_edited_without_blaming_the_app():
    diff = compare(run(*[regex(".")] * 20), run(*[regex("never")] * 20))
    assert "the code of scorer checks of t changed" in diff.no_verdict[0]


def test_the_options_of_a_built_in_are_part_of_its_check():
    checks = [numeric(tolerance=0.1), numeric(tolerance=0.2)]
    checks += [json_schema({"type": "string"}), json_schema({"type": "number"})]
    assert len({run([check]).results[0].digest for check in checks}) == 4


def test_another_tools_checks_are_mentioned_once(tmp_path, capsys):
    row = {"input": "a", "assert": [{"type": "is-json"}], "evaluators": ["A"], "scorers": ["Kane"]}
    document = {"cases": [row] * 3, "evaluators": ["B"], "defaultTest": {"assert": []}}
    (tmp_path / "rows.json").write_text(json.dumps(document))
    summary = evaluate("t", task=str, data=dataset(tmp_path / "rows.json"), scorers=regex("a"))
    assert summary.results[0].metadata["scorers"] == ["Kane"]
    told = capsys.readouterr().err
    for key in ("assert", "evaluators", "defaultTest"):
        assert told.count(f"rows.json: the checks under {key!r} are not run") == 1


CHECKED = """
from evaldeco.scorers import regex

LOCK, SEEN = threading.Lock(), []

def was_seen(input) -> None:
    with LOCK:
        assert input in SEEN

def rows():
    for n in range(4):
        also = lambda n=n: n in SEEN
        yield {{"input": n, "scorers": [regex({pattern!r} if n == 0 else "."), was_seen, also]}}

@eval_case(data=rows)
def task(n):
    mark("calls", n)
    SEEN.append(n)
    return "" if flag("BROKEN") else str(n)
"""


def test_checks_on_workers_and_against_a_baseline(project):
    write_eval(project, CHECKED.format(pattern="0"))
    assert project.json("run", "--workers", "1", "--json")["score"] == 1
    project.cli("export", "--format", "baseline", "--output", "base.json")
    project.cli("run", "--against", "base.json", "--stop-early")
    run = ["run", "--against", "base.json", "--json"]
    diff = project.json(*run, env={"BROKEN": "1"}, exit=1)["diff"]
    assert diff["gate"] == "auto" and diff["evals"][0]["scorers"]["checks"]["broke"] == 4
    assert len(project.lines("calls")) > 12  # The rows that fell were rechecked.


def test_a_filter_may_leave_out_every_row_with_checks(project):
    rows = '[(1, 1), {"input": 2, "expected": 2, "scorers": [exact_match]}]'
    write_eval(project, f"eval_case(abs, data={rows}, scorers=exact_match)")
    project.cli("run", "--note", "v1")
    project.cli("run", "--against", "v1", "--limit", "1")


def test_rescore_and_resume_run_todays_checks_on_stored_outputs(project):
    source = CHECKED.replace(", was_seen, also", "")
    write_eval(project, source.format(pattern="0"))
    project.cli("run", "--note", "v1")
    write_eval(project, source.format(pattern="never"))
    digests = []
    for command in (["rescore", "v1"], ["run", "--resume", "v1"]):
        assert project.json(*command, "--json")["score"] == 0.75
        digests.append([row["digest"] for row in project.results()])
    assert len(project.lines("calls")) == 4 and digests[0] == digests[1]
