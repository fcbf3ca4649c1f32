import csv
import io
import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from tests.evals import write_eval

APP = """
import json

@scorer(threshold=0.5)
def right(output, expected):
    if output == "unscorable":
        raise ValueError("cannot judge")
    return output == expected

ROWS = json.loads(flag("ROWS")) if flag("ROWS") else [("a", "a"), ("b", "b")]

@eval_case(name=flag("NAME") or "app", data=ROWS, scorers={flag("SCORER") or "right": right})
def app(text):
    return json.loads(flag("ANSWERS") or "{}").get(text, text)
"""


@pytest.fixture
def run(project):
    write_eval(project, APP)

    def run(*args, **env):
        env = {k.upper(): v if isinstance(v, str) else json.dumps(v) for k, v in env.items()}
        return project.json("run", "--json", *args, env=env, exit=None)

    return run


def rows(*pairs):
    return [{"input": text, "expected": expected} for text, expected in pairs]


def test_every_kind_of_ref_finds_its_run(project, run):
    first, second, third = run("--note", "v"), run("--note", "v"), run("--note", "newest")

    def found(ref):
        return project.json("show", ref)["run_id"]

    assert found(first["run_id"]) == found(first["run_id"][:8]) == first["run_id"]
    assert found("v") == found("prev-version") == second["run_id"]
    assert found("latest") == third["run_id"]
    project.cli("note", "v", "")
    assert found("v") == first["run_id"]
    assert [each["note"] for each in project.json("list", "--versions")] == ["newest", "v"]
    assert "Did you mean 'newest'" in project.cli("diff", "newst", exit=2).stderr
    project.cli("show", "%", exit=2)


def test_added_removed_and_edited_rows_are_counted_apart(project, run):
    run("--note", "v", rows=rows("aa", "bb", "cc"))
    run(rows=rows("aa", "bx", "hx", "iy"))
    [change] = project.json("diff", "v", "--allow-missing")["evals"]
    assert change["rows"] == {"paired": 1, "added": 2, "removed": 1, "edited": 1}
    assert (change["delta"], change["changed"]) == (0, ["dataset"])


def test_another_input_under_one_id_is_an_edit(project, run):
    run("--note", "v", rows=[{"id": n, "input": "a", "expected": "a"} for n in (1, 2)])
    run(rows=[{"id": 1, "input": "a", "expected": "a"}, {"id": 2, "input": "b", "expected": "a"}])
    assert project.json("diff", "v")["evals"][0]["rows"]["edited"] == 1


def test_repeats_of_one_input_pair_whatever_their_order(project, run):
    run("--note", "v", rows=rows("aa", "ab", "ac"))
    run(rows=rows("ac", "aa"))
    [change] = project.json("diff", "v")["evals"]
    assert change["rows"] == {"paired": 2, "added": 0, "removed": 1, "edited": 0}
    assert change["scorers"]["right"]["verdict"] == "unchanged"


def test_no_row_in_common_compares_whole_means_and_says_so(project, run):
    run("--note", "v")
    run(rows=rows("xx", "yz"))
    [change] = project.json("diff", "v", exit=1)["evals"]
    assert (change["basis"], change["delta"]) == ("whole means", -0.5)
    assert "no row in common" in project.cli("diff", "v", "--format", "table", exit=1).stdout


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"answers": {"a": "unscorable"}}, "failed on 1 of the rows"),
        ({"name": "renamed"}, "eval app is gone"),
        ({"scorer": "renamed"}, "scorer right of app is gone"),
    ],
)
def test_there_is_no_verdict_without_grounds_for_one(project, run, change, reason):
    run("--note", "v")
    run(**change)
    assert reason in project.json("diff", "v", exit=2)["no_verdict"][0]
    assert project.cli("diff", "v", "--format", "table", exit=2).stdout.startswith("No verdict")


def test_an_eval_that_stopped_loading_does_not_pass_the_gate(project, run):
    other = write_eval(project, "eval_case(abs, data=numbers(1), scorers=exact_match)", "b.eval.py")
    run("--note", "v")
    other.write_text("(")
    run()
    assert project.json("diff", "v", exit=2)["removed"] == ["abs"]


def test_one_row_in_a_thousand_trips_the_threshold_gate(project, run):
    many = rows(*[(str(n), str(n)) for n in range(1000)])
    run("--note", "v", rows=many)
    run(rows=many, answers={"7": "x"})
    [worst] = project.json("diff", "v", exit=1)["evals"][0]["worst"]
    assert (worst["input"], worst["from"]["output"], worst["to"]["output"]) == ("7", "7", "x")
    project.write("evaldeco.config.json", '{"gate": "noise"}')
    assert project.json("diff", "v")["gate"] == "noise"


def test_worst_holds_ten_and_full_holds_all_that_changed(project, run):
    many = rows(*[(str(n), str(n)) for n in range(20)])
    run("--note", "v", rows=many, answers={"19": "x"})
    run(rows=many, answers={str(n): "x" for n in range(12)})
    assert len(project.json("diff", "v", exit=1)["evals"][0]["worst"]) == 10
    changed = project.json("diff", "v", "--full", exit=1)["evals"][0]["worst"]
    assert [row["input"] for row in changed] == [*map(str, range(12)), "19"]


def test_a_changed_scorer_points_to_rescore(project, run):
    run("--note", "v")
    write_eval(project, APP.replace("output == expected", "output.lower() == expected"))
    run()
    assert project.json("diff", "v", exit=2)["evals"][0]["changed"] == ["scorers"]
    assert "evaldeco rescore" in project.cli("diff", "v", "--format", "markdown", exit=2).stdout


def test_a_changed_scorer_is_not_reported_as_a_broken_app(project, run):
    run("--note", "v")
    write_eval(project, APP.replace("output == expected", "0.9 * (output == expected)"))
    rescored = project.cli("rescore").stdout
    table = project.cli("diff", "v", "--format", "table", exit=2).stdout
    gated = project.cli("run", "--against", "v", exit=2).stdout
    for report in (rescored, table, gated):
        assert re.search(r"scorer changed: \d+ fell, 0 rose", report)
        assert not re.search("broke|regressed|not rechecked|--max-rechecks", report, re.IGNORECASE)


def test_against_runs_and_gates_in_one_command(project):
    write_eval(
        project,
        'eval_case(lambda n: flag("X") or n, name="t", data=numbers(3), scorers=exact_match)',
    )
    project.cli("run", "--note", "v")
    assert "No regression" in project.cli("run", "--against", "prev-version").stdout
    assert project.json("run", "--against", "v", "--json", env={"X": "x"}, exit=1)["diff"][
        "has_regression"
    ]
    project.cli("run", "--against", "v", "--gate", "noise", env={"X": "x"}, exit=2)
    assert "vs v" in project.cli("run", env={"X": "x"}).stdout


def test_a_baseline_is_stable_holds_no_text_and_needs_no_database(project, run):
    secret = rows(("a private prompt", "a private prompt"), ("another", "another"))
    run(rows=secret)
    first = project.cli("export", "--format", "baseline").stdout
    run(rows=secret[::-1])
    project.cli("export", "--format", "baseline", "-o", "base.json")
    assert (project.root / "base.json").read_text() == first
    assert "private" not in first and json.loads(first)["evaldeco_baseline"] == 1

    run(rows=secret, answers={"another": "wrong"})
    assert (
        project.json("diff", "base.json", exit=1)["evals"][0]["worst"][0]["to"]["output"] == "wrong"
    )
    (project.root / "shown.json").write_text(project.cli("show", "--full").stdout, "utf-16")
    elsewhere = ("--db", "none/runs.db")
    diff = project.json("diff", "base.json", "shown.json", *elsewhere, exit=1)
    assert (diff["score_delta"], diff["evals"][0]["changed"]) == (-0.5, [])
    assert project.json("show", "shown.json", "--full", *elsewhere) == project.json(
        "show", "--full"
    )
    assert not (project.root / "none").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"evaldeco_baseline": 3}', "newer evaldeco"),
        ("[1]", "is not a file from"),
        ("", "is not a file from"),
    ],
)
def test_a_file_that_is_no_run_is_refused(project, text, message):
    project.write("base.json", text)
    assert message in project.cli("show", "base.json", exit=2).stderr


def test_csv_cells_never_become_formulas(project, run):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    run("--note", "=note", rows=rows(*[(text, text) for text in formulas], ('日本,"語"\n', "x")))
    text = project.cli("export", "--format", "csv").stdout.removeprefix("\ufeff")
    exported = list(csv.DictReader(io.StringIO(text)))
    assert [row["output"] for row in exported] == [
        *(f"'{each}" for each in formulas),
        '日本,"語"\n',
    ]
    assert [row["score:right"] for row in exported] == ["1.0"] * 6 + ["0.0"]


def test_junit_counts_failures_errors_and_load_errors(project, run):
    project.write("bad.eval.py", "(")
    run(rows=rows("aa", ("<b>&\x00\x1b]]>", "x"), ("unscorable", "x")))
    suites = ElementTree.fromstring(project.cli("export", "--format", "junit").stdout)
    counts = [[suite.get(key) for key in ("tests", "failures", "errors")] for suite in suites]
    assert counts == [["3", "1", "1"], ["1", "0", "1"]]
    assert "<b>&\\x00\\x1b]]>" in suites.find(".//failure").text


def test_markdown_shows_users_text_literally(project, run):
    from markdown_it import MarkdownIt

    name, nasty = "*a*_<b>|[x](y)@team", "```\n# title <img src=x>"
    run("--note", "v", name=name)
    run(name=name, answers={"a": nasty})
    html = MarkdownIt().render(project.cli("diff", "v", "--format", "markdown", exit=1).stdout)
    assert "*a*_&lt;b&gt;|[x](y)@\u2060team" in html and "# title &lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<h1", "<img", "<a ", "<em", "<b>"))


def test_a_file_with_other_line_ends_has_the_same_rows_and_typed_answers(project):
    write_eval(
        project,
        """
        @eval_case(data="rows.csv", scorers=exact_match)
        def words(text) -> int:
            return len(text.split())
        """,
    )
    for line_end, args in (("\n", ["--note", "v"]), ("\r\n", [])):
        (project.root / "rows.csv").write_text('input,expected\n"two\nlines",2\n', newline=line_end)
        assert project.json("run", "--json", *args)["score"] == 1
    assert project.json("diff", "v")["evals"][0]["rows"]["paired"] == 1


def test_a_run_that_only_crashed_is_no_baseline_and_a_partial_one_says_so(project, run):
    run("--note", "down", answers="not JSON")
    for command in (["export", "--format", "baseline"], ["run", "--against", "down"]):
        assert "cannot be a baseline" in project.cli(*command, exit=2).stderr
    run("--limit", "1")
    assert "is partial" in project.cli("export", "--format", "baseline", "-o", "b.json").stderr
    assert "is partial" in project.cli("run", "--against", "b.json", exit=2).stdout


def test_the_commands_that_a_report_suggests_keep_its_verdict(project, run):
    def follow(report, start, **options):
        command = re.search(f"evaldeco ({start} [^`\n]*)", report)[1]
        return project.cli(*shlex.split(command), **options)

    run("--note", "v 1")
    write_eval(project, APP.replace("output == expected", "0.9 * (output == expected)"))
    report = project.cli("run", "--against", "v 1", "--gate", "noise", exit=2).stdout
    follow(report, "diff", exit=2)
    follow(report, "rescore")
    assert "changed." not in project.cli("run", "--against", "v 1").stdout


@pytest.mark.parametrize("flag", ["--against", "--resume", "--failed"])
def test_an_empty_ref_does_not_turn_its_option_off(project, run, flag):
    assert "is empty" in project.cli("run", flag, "", exit=2).stderr
    assert project.json("list") == []


def test_a_scorer_that_now_skips_every_row_gives_no_verdict(project):
    write_eval(
        project,
        """
        def polite(output):
            assume(output)
            return 1

        @eval_case(data=numbers(4), scorers={"polite": polite, "any": lambda output: 1})
        def task(n):
            return n >= int(flag("SILENT") or 0)
        """,
    )
    project.cli("run", "--note", "v")
    project.cli("run", env={"SILENT": "3"})
    assert "now skips 3 rows" in project.cli("diff", "v", "--format", "table", exit=2).stdout
    project.cli("run", env={"SILENT": "4"})
    diff = project.json("diff", "v", exit=2)
    assert diff["evals"][0]["scorers"]["polite"]["newly_skipped"] == 4
    assert diff["no_verdict"] == ["scorer polite of task now skips every row that it scored"]


def test_a_baseline_that_could_not_load_an_eval_cannot_pass_it(project, run):
    project.write("b.eval.py", "1 / 0")
    run("--note", "v")
    write_eval(project, "eval_case(abs, data=numbers(1), scorers=exact_match)", "b.eval.py")
    assert "had load errors" in project.cli("run", "--against", "v", exit=2).stderr
    run()
    assert "could not load" in project.cli("diff", "v", exit=2).stderr


def test_a_run_of_only_the_failed_rows_cannot_pass_the_gate(project, run):
    run("--note", "v", answers={"a": "wrong"})
    run("--failed", "v", answers={"b": "wrong"})
    assert "already fallen short" in project.cli("diff", "v", exit=2).stderr


def test_the_noise_gate_says_when_it_had_too_few_rows_to_fail(project, run):
    run("--note", "v")
    run(answers={"a": "", "b": ""})
    report = project.cli("diff", "v", "--gate", "noise", "--format", "table", exit=2).stdout
    assert "too few rows to fail at all" in report


def test_an_improvement_with_many_small_falls_is_not_called_too_few_rows(project):
    write_eval(
        project,
        """
        def score(output):
            return (0.499 if output < 60 else 1) if flag("NEW") else 0.5

        eval_case(abs, data=numbers(100), scorers=score)
        """,
    )
    project.cli("run", "--note", "v")
    project.cli("run", env={"NEW": "1"})
    report = project.cli("diff", "v", "--format", "table").stdout
    assert "improved: 60 broke, 40 fixed" in report and "too few" not in report
