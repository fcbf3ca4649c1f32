"""`run --against REVISION`, through the real command line and real repositories."""

import json
import os
import shutil
import signal
import time

import pytest

from tests.revisions.conftest import EVAL


def standings(diff):
    return {row["id"]: row["standing"] for each in diff["evals"] for row in each["worst"]}


def test_a_branch_is_gated_without_any_earlier_run_and_git_is_left_alone(simple):
    simple.write("stashed.txt", "x")
    simple.git("stash", "--include-untracked")
    simple.git("switch", "--quiet", "--create", "change")
    simple.app(3)
    simple.git("add", "app.py")
    state = simple.state()
    assert "`evaldeco run --against main` makes one" in simple.cli("diff", "main", exit=2).stderr
    assert simple.json("run", "--against", "main", "--dry-run", "--json")["base_calls"] == 12

    first = simple.cli("run", "--against", "main", "--json", exit=1)
    assert "adds 12 task calls" in first.stderr
    run = json.loads(first.stdout)
    assert standings(run["diff"]) == {"r3": "confirmed"}
    assert run["diff"]["evals"][0]["worst"][0]["evidence"]["from"] == [1] * 5
    assert run["diff"]["rechecks"]["trials"] == 8
    assert simple.state() == state

    shown = simple.cli("show", "--full").stdout
    (file := simple.temporary / "shown.json").write_text(shown, encoding="utf-8")
    assert simple.json("diff", "main", exit=1) == run["diff"]
    assert standings(simple.json("diff", "main", file, exit=1)) == {"r3": "confirmed"}

    simple.app()
    again = simple.cli("run", "--against", "main")
    assert "task calls" not in again.stderr
    assert "cannot resume" in simple.cli("run", "--resume", "main", exit=2).stderr


def test_the_task_is_the_revisions_and_the_rows_scorers_and_ignored_files_are_todays(repo):
    source = """
        import dataclasses, os, pathlib
        from evaldeco import eval_case

        os.environ.setdefault("STYLE", {style!r})

        @dataclasses.dataclass
        class Reply:
            text: str

        def matches(output, expected):
            return {check}

        def has_rows(db):
            return bool(db)

        def fresh_db():
            yield []

        @eval_case(data={rows}, scorers=[matches, has_rows], fixtures={{"db": fresh_db}})
        def greet(name, db):
            db.append(name)
            parts = [pathlib.Path(each).read_text() for each in ("prompt.txt", ".env")]
            return Reply(" ".join([*parts, os.environ["STYLE"], name]))
    """
    repo.write(".env", "key")
    repo.write("prompt.txt", "Hello")
    repo.write("greet.eval.py", source.format(style="dear", check="False", rows='["Al"]'))
    repo.commit("Start")
    repo.write("prompt.txt", "Bye")
    rows = '[("Bo", Reply("Hello key dear Bo"))]'
    repo.write("greet.eval.py", source.format(style="old", check="output == expected", rows=rows))

    [change] = repo.json("run", "--against", "main", "--json", exit=1)["diff"]["evals"]
    means = {name: (each["from"], each["to"]) for name, each in change["scorers"].items()}
    assert means == {"matches": (1, 0), "has_rows": (1, 1)}

    file = repo.root / "greet.eval.py"
    file.write_text(file.read_text().replace("bool(db)", "len(db) == 1"))
    assert (
        "'has_rows' of 'greet' takes a fixture"
        in repo.cli("run", "--against", "main", exit=2).stderr
    )


def test_what_a_provider_changed_is_not_blamed_on_the_change(simple, tmp_path_factory):
    provider = tmp_path_factory.mktemp("provider") / "worst"
    provider.write_text("0")
    app = f"def answer(n):\n    return n if n >= int(open({str(provider)!r}).read()) else -1\n"
    simple.write("app.py", app)
    simple.commit("Call a provider")
    stored = simple.json("run", "--json")["run_id"]
    simple.write("app.py", f"{app}# A harmless change.\n")

    provider.write_text("1")
    diff = simple.json("run", "--against", "main", "--json")["diff"]
    assert (diff["from"]["run_id"], standings(diff)) == (stored, {"r0": "flaky"})

    provider.write_text("9")
    found = simple.json("bisect", "main", "--json", "--max-rows", 2, exit=2)
    assert [row["id"] for row in found["failing_at_good"]] == ["r0", "r1"]
    simple.write("app.py", app.replace("n >=", "n != 11 and n >="))
    done = simple.cli("run", "--against", "main", "--json", exit=1)
    assert "Running it again adds 12 task calls" in done.stderr
    diff = json.loads(done.stdout)["diff"]
    assert standings(diff) == {"r11": "confirmed"}
    assert simple.json("diff", "main", exit=1) == diff

    # The provider recovers, and a row that it had failed in the stored run now breaks.
    provider.write_text("0")
    simple.write("app.py", app.replace("n >=", "n != 2 and n >="))
    diff = simple.json("run", "--against", "main", "--json", exit=1)["diff"]
    assert standings(diff) == {"r2": "confirmed"}


FINDER = """
    import importlib.util, sys

    class Finder:
        def find_spec(self, name, path=None, target=None):
            if name == "app":
                return importlib.util.spec_from_file_location(name, {file!r})

    sys.meta_path.append(Finder())
"""


@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_an_installed_app_in_a_monorepo_is_the_revisions_or_is_refused(
    repo, tmp_path_factory, install
):
    source, site = repo.root / "libs/core/src", tmp_path_factory.mktemp("venv") / "site-packages"
    file = source / "app/__init__.py"
    repo.app(file=file)
    repo.write("service/pyproject.toml", "")
    repo.write("service/answer.eval.py", EVAL)
    repo.commit("Start")
    repo.app(3, file=file)
    # These are the two ways in which `pip install -e` works, and what `pip install` does.
    hook = {
        "path": f"import sys; sys.path.append({str(source)!r})",
        "finder": FINDER.format(file=str(file)),
    }
    repo.write(site / "sitecustomize.py", hook.get(install, ""))
    if install == "copy":
        shutil.copytree(file.parent, site / "app")
    path = os.pathsep.join([str(site), repo.env.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    done = repo.cli("run", "--against", "main", cwd="service", env={"PYTHONPATH": path}, exit=None)
    if install == "copy":
        assert (done.returncode, "a copy of libs/core/src/app" in done.stderr) == (2, True)
    else:
        assert (done.returncode, "1 row confirmed broken" in done.stdout) == (1, True)


def test_todays_files_are_read_only_where_a_row_names_them(repo):
    source = """
        from pathlib import Path
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        rows = [(Path(__file__).parent / "case.txt", "ok")]
        eval_case(lambda file: {read}, name="read", data=rows, scorers=[exact_match])
    """
    repo.write("read.eval.py", source.format(read="file.read_text()"))
    repo.commit("Read the row's file")
    prompt = repo.write("prompt.txt", "ok")
    repo.write("read.eval.py", source.format(read=f"open({str(prompt)!r}).read()"))
    repo.commit("Read a prompt")
    repo.write("case.txt", "ok")
    repo.cli("run", "--against", "main~")
    repo.write("prompt.txt", "worse")
    assert "today's version of the file" in repo.cli("run", "--against", "main", exit=2).stderr
    assert not list(repo.temporary.iterdir())


def test_a_submodule_is_at_the_commit_that_the_revision_names(repo):
    repo.git("init", "--quiet", "lib")
    repo.write("answer.eval.py", EVAL.replace("from app", "from lib.app"))
    for broken in ([], [3]):
        repo.app(*broken, file="lib/app.py")
        repo.git("-C", "lib", "add", "app.py")
        repo.git("-C", "lib", "commit", "--quiet", "-m", "Change")
        repo.commit("Pin the library")
    assert "1 row confirmed broken" in repo.cli("run", "--against", "main~", exit=1).stdout


def test_evals_that_one_side_lacks_and_revisions_that_cannot_run(simple):
    simple.git("tag", "start")
    simple.write("other.eval.py", EVAL.replace("(answer,", "(answer, name='other',"))
    assert simple.json("run", "--against", "main", "--json")["diff"]["added"] == ["other"]
    assert (
        "none of the evals other" in simple.cli("run", "other", "--against", "main", exit=2).stderr
    )

    simple.commit("Add an eval")
    (simple.root / "other.eval.py").unlink()
    assert "eval other is gone" in simple.cli("run", "--against", "main", exit=2).stdout

    simple.write("app.py", "import no_such_module")
    simple.commit("Break the import")
    simple.app()
    assert "no_such_module" in simple.cli("run", "--against", "main", exit=2).stderr


def test_a_shallow_clone_is_told_what_to_fetch(simple):
    simple.commit("Go on")
    simple.git("clone", "--quiet", "--depth=1", simple.root.as_uri(), "clone")
    assert "shallow" in simple.cli("run", "--against", "HEAD~", cwd="clone", exit=2).stderr


@pytest.mark.parametrize(
    ("command", "sleeper", "stop"),
    [
        ("run --against main", "import", signal.SIGTERM),
        ("run --against main", "base", signal.SIGINT),
        ("run --against main", "recheck", signal.SIGINT),
        ("bisect main", "recheck", signal.SIGINT),
    ],
)
def test_an_interruption_leaves_nothing_behind(simple, command, sleeper, stop):
    log = simple.write("started.log", "")
    app = f"""
        import os, time
        from evaldeco import trial_number

        def sleep(where):
            if where == {sleeper!r}:
                print(os.getpid(), file=open({str(log)!r}, "a"), flush=True)
                time.sleep(60)

        sleep("import")

        def answer(n):
            sleep("recheck" if trial_number() else "base")
            return n
    """
    simple.write("app.py", app)
    simple.commit("Take a while")
    simple.app(3)
    state = simple.state()
    process = simple.start(*command.split())
    while not simple.lines("started.log"):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    process.send_signal(stop)
    process.communicate(timeout=30)  # The revision's process holds stderr for as long as it lives.
    assert process.returncode == 130
    assert simple.state() == state


def test_a_run_that_an_untracked_file_broke_does_not_pass_for_the_revisions(simple):
    simple.write(
        "app.py",
        """
        from pathlib import Path

        def answer(n):
            return -1 if n == 3 and Path(__file__).with_name("rule.txt").exists() else n
        """,
    )
    simple.commit("Read a rule")
    simple.write("rule.txt", "")
    run = simple.json("run", "--against", "main", "--json", exit=1)
    assert simple.json("show", "main")["score"] == 1
    simple.cli("run")  # This is now the newest run on a clean tree at main.
    assert simple.json("diff", "main", run["run_id"], exit=1) == run["diff"]


def test_a_resumed_run_is_gated_against_the_same_commit_on_both_sides(simple):
    simple.app(3)
    simple.cli("run", "--against", "main", "--max-rechecks", 0, exit=2)
    simple.commit("Move main")
    run = simple.json("run", "--resume", "latest", "--max-rechecks", 50, "--json", exit=1)
    assert run["diff"]["evals"][0]["worst"][0]["evidence"]["from"] == [1] * 5


def test_a_revisions_run_that_was_cut_short_is_not_paid_for_twice(simple):
    simple.write(
        "app.py",
        """
        import os
        from evaldeco import record_usage

        def answer(n):
            record_usage(model="m", cost=1)
            with open(os.environ["CALLS"], "a") as calls:
                print(n, file=calls)
            return n
        """,
    )
    simple.commit("Pay")
    simple.project.env["CALLS"] = str(simple.root / "calls.log")
    for _ in range(2):
        simple.cli("run", "--against", "main", "--budget", 4, "--concurrency", 1, exit=2)
    simple.cli("run", "--against", "main")
    assert sorted(map(int, simple.lines("calls.log"))) == sorted(2 * [*range(12)])


def test_a_revision_that_crashes_is_not_advised_to_be_resumed(simple):
    simple.write("app.py", "def answer(n): raise OSError")
    simple.commit("Crash")
    simple.app()
    refusal = simple.cli("run", "--against", "main", exit=2).stderr
    assert "Name another revision" in refusal and "--resume" not in refusal
