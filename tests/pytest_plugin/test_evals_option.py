import signal
import subprocess
import sys
import time

import pytest

HEAD = """
import asyncio, pathlib, time
from evaldeco import eval_case, scorer
from evaldeco.scorers import exact_match

ROWS, STRICT = [("a", "a"), ("b", "b")], [scorer(exact_match, threshold=1)]

def echo(text):
    return text
"""


def evals(project, *lines, file="evals/qa.eval.py"):
    project.write(file, HEAD + "\n".join(lines))


def case(name, task="echo", options=""):
    return f"eval_case({task}, name={name!r}, data=ROWS, scorers=STRICT, {options})"


def start(project, *args):
    # Of the installed plugins, only those under test: the others are slow to start.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "pytest", "-p", "evaldeco", "-p", "xdist", *args],
        cwd=project.root,
        env={**project.env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    project.started.append(process)
    return process


def run_pytest(project, *args, exit=0):
    process = start(project, *args)
    out, _ = process.communicate(timeout=120)
    assert process.returncode == exit, out
    return out


def only_run(project):
    [run] = project.json("list")
    shown = project.json("show", run["run_id"])
    return shown | {"rows": {each["name"]: each["total_tests"] for each in shown["evals"]}}


def test_plain_pytest_leaves_evals_alone_and_loads_no_runner(project):
    project.write("test_x.eval.py", "raise SystemExit('imported')")
    evals(project, case("a"), file="app.py")
    project.write(
        "test_app.py",
        """
        import sys, app
        def test_it():
            assert app.echo("x") == "x"
            assert not {"evaldeco.execute", "evaldeco.pytest_plugin.hooks"} & set(sys.modules)
        """,
    )
    assert "1 passed" in run_pytest(project, "--doctest-modules")
    assert "Add --evals" in run_pytest(project, "test_x.eval.py", exit=4)
    assert not project.db.exists()


def test_each_eval_is_an_item_and_all_are_one_run(project):
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = -n 2")
    evals(project, case("toy"), "def test_it(): pass", file="tests/test_app.py")
    evals(
        project,
        case("good"),
        case("wrong", "lambda text: 0"),
        case("crash", "lambda text: 1 / 0"),
        "eval_case(lambda text: 0, name='low', data=ROWS, scorers=[exact_match], min_score=0.5)",
        "eval_case(echo, name='no_rows', data='gone.csv', scorers=STRICT)",
    )
    out = run_pytest(project, "--evals", "-v", exit=1)
    assert "evals/qa.eval.py::good PASSED" in out
    assert "::wrong - Failed: 2 failed and 0 errors in 2 rows" in out
    assert "::crash - Failed: 0 failed and 2 errors in 2 rows" in out
    assert "::low - Failed: the score is under min_score 0.5" in out
    assert "ZeroDivisionError" in out and "there is no file evals/gone.csv" in out
    assert "4 failed, 2 passed" in out
    run = only_run(project)
    assert run["status"] == "complete"
    assert run["rows"] == {"good": 2, "wrong": 2, "crash": 2, "low": 2, "no_rows": 0}


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        (["-k", "one or smoke"], ["one", "two"]),
        (["evals/qa.eval.py::two", "app.py"], ["two", "three"]),
        (["--ignore", "evals"], ["three"]),
    ],
)
def test_only_the_chosen_evals_run_and_resume(project, arguments, chosen):
    evals(project, case("one"), case("two", options="tags=['smoke']"))
    evals(project, case("three"), file="app.py")
    run_pytest(project, "--evals", *arguments)
    assert list(only_run(project)["rows"]) == chosen
    resumed = project.json("run", "--resume", "latest", "--json")
    assert {each["name"] for each in resumed["evals"]} == set(chosen)


def test_a_file_that_fails_to_import_fails_whatever_the_filter(project):
    evals(project, case("good"), "eval_case(echo, name='bare')")
    project.write("evals/broken.eval.py", "x = (")
    out = run_pytest(project, "--evals", "-k", "good", exit=1)
    assert "1 failed, 1 passed, 1 deselected" in out
    assert "evals/broken.eval.py:1: SyntaxError" in out
    assert not only_run(project)["ok"]


def test_collecting_and_mistakes_store_nothing(project):
    assert "No evals found" in run_pytest(project, "--evals", exit=4)
    evals(project, case("good"))
    assert "evals/qa.eval.py::good" in run_pytest(project, "--evals", "--collect-only", "-q")
    out = run_pytest(project, "--evals", "evals/qa.eval.py::goood", exit=4)
    assert "Did you mean 'good'?" in out
    assert not project.db.exists()


def test_exit_first_spends_nothing_on_later_evals(project):
    evals(project, case("wrong", "lambda text: 0"), case("later"))
    assert "evaldeco run --resume" in run_pytest(project, "--evals", "-x", exit=1)
    run = only_run(project)
    assert (run["status"], run["rows"]) == ("incomplete", {"wrong": 2, "later": 0})


def test_evals_share_one_event_loop_in_any_order(project):
    project.write("conftest.py", "def pytest_collection_modifyitems(items): items.reverse()")
    evals(
        project,
        "loops = set()",
        "async def task(text):",
        "    loops.add(asyncio.get_running_loop())",
        "    return text * len(loops)",
        case("one", "task"),
        case("two", "task"),
    )
    run_pytest(project, "--evals")
    assert only_run(project)["ok"]


def test_a_blocked_event_loop_fails_instead_of_hanging(project):
    evals(project, "async def task(text): time.sleep(600)", case("stuck", "task", "timeout=0.1"))
    assert "blocked the event loop" in run_pytest(project, "--evals", exit=1)


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
def test_ctrl_c_saves_the_finished_rows(project):
    evals(
        project,
        "def task(text):",
        "    if text == 'b':",
        "        pathlib.Path('reached').write_text('yes')",
        "        time.sleep(600)",
        "    return text",
        case("slow", "task", "concurrency=1"),
    )
    process = start(project, "--evals")
    while not project.lines("reached") and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=60)
    assert process.returncode == 2 and "evaldeco run --resume" in out
    run = only_run(project)
    assert (run["status"], run["rows"]) == ("incomplete", {"slow": 1})


def test_evals_against_gates_the_run_with_rechecks(project):
    body = "eval_case({}, name='t', data=ROWS, scorers=exact_match)"
    evals(project, body.format("echo"))
    project.cli("run", "--note", "v")
    assert "No regression" in run_pytest(project, "--evals-against", "v")
    evals(project, body.format("lambda text: 'a'"))
    out = run_pytest(project, "--evals-against", "v", exit=1)
    assert "verdict - Failed: Regression" in out and "passed 1 of 1, now 0 of 11" in out
    project.cli("diff", "v", exit=1)
    assert "Unknown ref" in run_pytest(project, "--evals-against", "w", exit=4)


def test_the_flags_that_a_verdict_advises_are_those_of_pytest(project):
    body = "eval_case({}, name='t', data=ROWS, scorers=exact_match)"
    evals(project, body.format("echo") + "; eval_case(echo, data=ROWS, scorers=exact_match)")
    project.cli("run", "--note", "v")
    evals(project, body.format("lambda text: 'a'"))
    out = run_pytest(project, "--evals-against", "v", "--evals-max-rechecks", "0", exit=1)
    assert "add --evals-allow-missing" in out and "with --evals-max-rechecks" in out
    assert "Set baseline" not in out
    evals(project, body.format("echo"))
    run_pytest(project, "--evals-against", "v", "--evals-allow-missing")
