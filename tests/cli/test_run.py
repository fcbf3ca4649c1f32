import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.evals import write_eval

ECHO = """
@eval_case(data=numbers(4), scorers=exact_match)
def echo(n):
    return n
"""


def test_json_is_alone_on_stdout_whatever_user_code_prints(project):
    write_eval(
        project,
        """
        import atexit, subprocess
        print("on import")
        atexit.register(print, "at exit")

        @eval_case(data=numbers(2), scorers=exact_match)
        def noisy(n):
            print("from the task")
            os.write(1, b"from a library\\n")
            subprocess.run([sys.executable, "-c", "print('from a subprocess')"])
            return n
        """,
    )
    done = project.cli("run", "--json")
    assert json.loads(done.stdout)["score"] == 1
    for text in ("on import", "from the task", "from a library", "from a subprocess", "at exit"):
        assert text in done.stderr


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_jq_reads_the_output(project):
    write_eval(project, ECHO)

    def jq(query, *args):
        text = project.cli(*args).stdout
        return subprocess.check_output(["jq", "-c", query], input=text, text=True).split()

    assert [float(each) for each in jq(".score", "run", "--json")] == [1]
    assert jq(".evals[].results[].output", "show", "latest", "--full") == ["0", "1", "2", "3"]


def test_a_crash_on_half_the_rows_scores_a_half_and_fails(project):
    write_eval(
        project,
        """
        import json

        def parse(n):
            return json.loads("{" if n % 2 else str(n))

        @eval_case(data=numbers(10), scorers=exact_match)
        def half(n):
            return parse(n)
        """,
    )
    report = project.cli("run", exit=1).stdout
    assert report.count("5 x JSONDecodeError") == 1
    assert 'File "app.eval.py"' in report and "in parse" in report
    assert "decoder.py" not in report and "lanes.py" not in report and "\x1b" not in report
    run = project.json("show")
    assert (run["score"], run["ok"], run["evals"][0]["errors"]) == (0.5, False, 5)
    assert [
        row["id"]
        for row in project.json("show", "--status", "error", "--limit", "2")["evals"][0]["results"]
    ] == ["1", "3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1\ndef broken(:\n", "SyntaxError"),
        ("x = 1\nimport no_such\n", "no_such"),
        ("import sys\nsys.exit(0)\n", "sys.exit(0)"),
    ],
)
def test_a_broken_file_fails_the_run_and_the_good_one_still_runs(project, text, cause):
    write_eval(project, ECHO)
    project.write("bad.eval.py", text)
    report = project.cli("run", exit=1).stdout
    assert "bad.eval.py:2" in report and cause in report
    run = project.json("show")
    assert (run["ok"], run["score"], len(run["load_errors"])) == (False, 1, 1)


def test_no_evals_says_where_it_looked_and_stores_nothing(project):
    assert str(project.root) in project.cli("run", exit=2).stderr
    assert project.json("list") == []
    assert "no runs" in project.cli("show", "nope", exit=2).stderr
    assert list(project.root.iterdir()) == []


def test_threshold_applies_to_the_mean_of_trials_and_min_score_to_the_eval(project):
    write_eval(
        project,
        """
        @eval_case(data=numbers(2), trials=4, min_score=float(flag("FLOOR") or 0))
        @scorer(exact_match, threshold=float(flag("THRESHOLD") or 0.5))
        def shaky(n):
            return -1 if n and trial_number() % 2 else n
        """,
    )
    assert project.json("run", "--json")["evals"][0]["flaky"] == 1
    row = project.results()[1]
    assert row["scores"]["exact_match"]["score"] == 0.5
    assert [trial["output"] for trial in row["trials"]] == [1, -1, 1, -1]
    assert (
        project.json("run", "--json", env={"THRESHOLD": "0.6"}, exit=1)["evals"][0]["failed"] == 1
    )
    assert "under min_score 0.8" in project.cli("run", env={"FLOOR": "0.8"}, exit=1).stdout


def test_patterns_paths_and_tags_choose_evals(project):
    for folder, name, tags in (("a", "alpha", ["fast"]), ("b", "beta", [])):
        body = f"eval_case(abs, name={name!r}, data=numbers(1), scorers=exact_match, tags={tags})"
        write_eval(project, body, f"{folder}/x.eval.py")

    def names(*args):
        return [each["name"] for each in project.json("run", "--json", *args)["evals"]]

    assert names() == ["alpha", "beta"]
    assert names("^b") == names("b/") == names("b/x.eval.py") == ["beta"]
    assert names("--tag", "fast") == ["alpha"]
    assert "Did you mean 'alpha'" in project.cli("run", "alpah", exit=2).stderr
    assert "not a regex" in project.cli("run", "(", exit=2).stderr
    assert "no file or folder" in project.cli("run", "c/", exit=2).stderr


def test_row_filters_mark_the_run_partial_everywhere(project):
    write_eval(
        project,
        """
        ROWS = [{"id": n, "input": n, "expected": n, "odd": bool(n % 2)} for n in range(10)]

        @eval_case(data=ROWS, scorers=exact_match)
        def task(n):
            return {3: None}.get(n, n) if n != 4 else 1 / 0
        """,
    )
    project.cli("run", "--note", "full", exit=1)
    project.cli("run", "--failed", "latest", exit=1)
    assert [row["id"] for row in project.results()] == ["3", "4"]
    report = project.cli("run", "--where", "odd=true", "--limit", "2", "--note", "some").stdout
    assert [row["id"] for row in project.results()] == ["1", "3"]
    partial = "--where odd=true --limit 2"
    assert partial in report and project.json("list")[0]["partial"] == partial
    assert project.json("diff", "full")["to"]["partial"] == partial
    assert "no row matches" in project.cli("run", "--where", "odd=maybe", exit=2).stderr
    assert project.json("show")["note"] == "some"
    assert project.json("show", "prev-version")["note"] == "full"


def test_a_dry_run_counts_calls_and_makes_none(project):
    write_eval(
        project,
        'eval_case(lambda n: mark("calls", n), name="t", data=numbers(4), scorers=exact_match)',
    )
    assert project.json("run", "--dry-run", "--json", "--trials", "3")["calls"] == 12
    assert "4 task calls" in project.cli("run", "--dry-run").stdout
    assert not project.lines("calls") and not project.db.exists()


def test_a_dry_run_that_loads_nothing_shows_only_the_error(project):
    write_eval(project, "import no_such_module")
    report = project.cli("run", "--dry-run", exit=1).stdout
    assert report.startswith("Load error") and "--limit" not in report


def test_params_make_an_eval_each_shown_best_first(project):
    write_eval(
        project,
        """
        @eval_case(data=numbers(8), scorers=exact_match, params={"model": ["a", "b"]})
        def answer(model, n):
            return n if model == "a" else 0
        """,
    )
    lines = [line.split() for line in project.cli("run").stdout.splitlines()]
    ranked = [(words[0], words[1], words[-1]) for words in lines[2:4]]
    assert ranked == [("a", "1.000", "best"), ("b", "0.125", "worse")]
    diff = project.json(
        "diff", "latest", "latest", "--evals", "answer[model=a]", "answer[model=b]", exit=1
    )
    assert diff["evals"][0]["scorers"]["exact_match"]["broke"] == 7
    assert project.json("run", "--json", "answer[model=b]")["eval_count"] == 1


@pytest.mark.parametrize(
    "args",
    [
        ["--trials", "0"],
        ["--timeout", "nan"],
        ["--stop-early"],
        ["--where", "x"],
        ["--note", "latest"],
        ["--against", "nope"],
    ],
)
def test_bad_usage_exits_2_before_any_call(project, args):
    write_eval(project, ECHO)
    assert "Traceback" not in project.cli("run", *args, exit=2).stderr
    assert not project.db.exists()


def test_the_run_records_its_git_state(project):
    file = write_eval(project, ECHO)
    assert project.json("run", "--json")["git"] is None
    project.git("init", "-b", "trunk")
    project.git("add", file.name)
    project.git("commit", "-m", "first")
    clean = {"commit": project.git("rev-parse", "HEAD"), "branch": "trunk", "dirty": False}
    assert project.json("run", "--json")["git"] == clean
    assert ".evaldeco" not in project.git("status", "--short")
    file.write_text(file.read_text() + "\n")
    assert project.json("run", "--json")["git"]["dirty"]


def test_a_closed_pipe_ends_quietly(project):
    write_eval(project, "eval_case(abs, data=numbers(3000), scorers=exact_match)")
    project.cli("run")
    process = project.start("show", "--full")
    process.stdout.read(10)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_shows_live_progress_unless_no_color(project, no_color):
    write_eval(
        project,
        """
        @eval_case(name="[/bold]slow", data=numbers(30), scorers=exact_match, concurrency=1)
        def slow(n):
            time.sleep(0.08)
            return 1 // n
        """,
    )
    reader, terminal = os.openpty()
    env = {"TERM": "xterm", "NO_COLOR": no_color, "COLUMNS": "120"}
    project.start("run", env=env, stdout=terminal, stderr=terminal)
    os.close(terminal)
    screen = b""
    with open(reader, "rb", buffering=0) as screen_file, pytest.raises(OSError):
        while chunk := screen_file.read(4096):
            screen += chunk
        raise OSError
    assert b"[/bold]slow" in screen
    assert (
        (b"\x1b[" in screen)
        == (b"/30, score" in screen)
        == (b"1 error, " in screen)
        == (not no_color)
    )


def test_the_eval_is_of_the_function_with_all_its_decorators(project):
    write_eval(
        project,
        """
        import functools

        def doubled(function):
            return functools.wraps(function)(lambda n: 2 * function(n))

        @doubled
        @eval_case(data=[(1, 2)], scorers=exact_match)
        def task(n):
            return n

        eval_case(task.__wrapped__, name="bare", data=[(1, 1)], scorers=exact_match)
        """,
    )
    assert project.json("run", "--json")["score"] == 1
