"""The promises of docs/reliability.md, each through the real command line."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.evals import wait_until, write_eval

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

STALLING = """
@eval_case(data=numbers(30), scorers=exact_match, trials=2, concurrency={concurrency})
{kind}def task(n):
    if flag("STALL") and (n, trial_number()) >= (10, 1):
        mark("stalled", n)
        {stall}
    mark("calls", (n, trial_number()))
    return n if n % 3 else -1
"""
STALLS = {
    "sync": {"kind": "", "stall": "time.sleep(600)", "concurrency": 4},
    "async": {"kind": "async ", "stall": "await asyncio.sleep(600)", "concurrency": 4},
    "blocked loop": {"kind": "async ", "stall": "time.sleep(600)", "concurrency": 1},
}


def stalled_run(project, how, *args):
    write_eval(project, STALLING.format(**STALLS[how]))
    process = project.start("run", *args, env={"STALL": "1"})
    wait_until(lambda: len(project.lines("stalled")) == STALLS[how]["concurrency"])
    return process


def stored_trials(project):
    return sum(len(row.get("trials", [row])) for row in project.results())


def assert_resume_calls_only_the_rest(project):
    assert project.json("show")["status"] == "incomplete"
    resumed = project.json("run", "--resume", "latest", "--json")
    assert len(project.lines("calls")) == len(set(project.lines("calls"))) == 60
    fresh = project.json("run", "--json")
    assert resumed["status"] == "complete" and resumed["evals"][0]["reused"] == 21
    assert resumed["evals"][0]["stats"] == fresh["evals"][0]["stats"]


@pytest.mark.parametrize("how", STALLS)
def test_a_killed_run_keeps_its_finished_trials(project, how):
    process = stalled_run(project, how)
    wait_until(lambda: stored_trials(project) == 21)
    assert project.json("list")[0]["status"] == "running"
    assert "still running" in project.cli("run", "--resume", "latest", exit=2).stderr
    process.kill()
    process.wait()
    assert project.json("show")["evals"][0]["total_tests"] == 11
    project.cli("diff", "latest", "latest", exit=2)
    project.cli("export", "--format", "baseline", exit=2)
    assert_resume_calls_only_the_rest(project)


def test_an_output_survives_a_kill_while_its_judge_is_thinking(project):
    write_eval(
        project,
        """
        def judge(output):
            time.sleep(600 if flag("STALL") else 0)
            return 1

        def first(output):
            mark("scored", output)
            return 1

        eval_case(lambda n: mark("calls", n), name="t", data=numbers(3), scorers=[first, judge])
        """,
    )
    process = project.start("run", env={"STALL": "1"})

    def saved():
        with closing(sqlite3.connect(project.db)) as db:
            return db.execute(
                "SELECT count(*) FROM unscored_trials WHERE result LIKE '%first%'"
            ).fetchone() == (3,)

    wait_until(lambda: len(project.lines("scored")) == 3 and saved())
    process.kill()
    process.wait()
    assert project.json("run", "--resume", "latest", "--json")["score"] == 1
    assert len(project.lines("calls")) == len(project.lines("scored")) == 3


@posix
@pytest.mark.parametrize("how", STALLS)
@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_prints_how_to_resume(project, how, interrupt):
    process = stalled_run(project, how)
    process.send_signal(interrupt)
    out, err = process.communicate(timeout=20)
    assert process.returncode == 130 and "Traceback" not in err
    assert f"evaldeco run --resume {project.json('show')['run_id']}" in out
    assert_resume_calls_only_the_rest(project)


@pytest.mark.parametrize(
    ("kind", "hang"),
    [
        ("", "threading.Event().wait()"),
        ("", "ThreadPoolExecutor().submit(time.sleep, 600).result()"),
        ("async ", "await asyncio.to_thread(time.sleep, 600)"),
        ("async ", "await stubborn()"),
    ],
)
def test_a_hung_task_times_out_and_costs_no_concurrency(project, kind, hang):
    meet = "await asyncio.to_thread(together.wait)" if kind else "together.wait()"
    write_eval(
        project,
        f"""
        from concurrent.futures import ThreadPoolExecutor
        together = threading.Barrier(4)

        async def stubborn():
            while True:
                try:
                    await asyncio.sleep(600)
                except asyncio.CancelledError:
                    pass

        @eval_case(data=numbers(12), scorers=exact_match, concurrency=4, timeout=1.5)
        {kind}def task(n):
            if n < 4:
                {hang}
            {meet}
            return n
        """,
    )
    report = project.cli("run", exit=1).stdout
    assert "4 x TimeoutError" in report and hang in report
    assert [row["status"] for row in project.results()] == ["error"] * 4 + ["ok"] * 8


def test_an_async_task_that_blocks_the_loop_for_good_ends_the_run(project):
    write_eval(project, STALLING.format(**STALLS["blocked loop"]))
    done = project.cli("run", "--timeout", "0.5", env={"STALL": "1"}, exit=130)
    assert done.stderr.startswith("app.eval.py:")
    assert "blocked the event loop" in done.stderr and "--resume" in done.stdout


@pytest.mark.parametrize("kind", ["", "async "])
def test_an_exit_or_cancellation_in_a_task_is_that_rows_error(project, kind):
    write_eval(
        project,
        f"""
        RAISED = [SystemExit(0), asyncio.CancelledError(), KeyboardInterrupt(), GeneratorExit()]

        @eval_case(data=numbers(8), scorers=exact_match)
        {kind}def task(n):
            if n < 4:
                raise RAISED[n]
            return n
        """,
    )
    assert project.json("run", "--json", exit=1)["score"] == 0.5
    errors = [row["error"].partition(":")[0] for row in project.results()[:4]]
    assert errors == ["SystemExit", "CancelledError", "KeyboardInterrupt", "GeneratorExit"]


def test_an_exit_in_a_tasks_own_subtask_is_that_rows_error(project):
    write_eval(
        project,
        """
        async def part(n):
            return n or sys.exit(0)

        @eval_case(data=numbers(4), scorers=exact_match)
        async def task(n):
            return (await asyncio.gather(part(n)))[0]
        """,
    )
    assert project.json("run", "--json", exit=1)["score"] == 0.75


@pytest.mark.parametrize(
    "bad",
    [
        "1 / 0",
        "None",
        "float('nan')",
        "'good'",
        "'0.5'",
        "7.5",
        "[1]",
        "{'score': None}",
        "time.sleep(600)",
    ],
)
def test_a_bad_scorer_loses_only_its_own_scores(project, bad):
    write_eval(
        project,
        f"""
        def shaky(output):
            return ({bad}) if output % 2 else 0.8

        eval_case(abs, data=numbers(10), scorers=[shaky, exact_match], timeout=2)
        """,
    )
    assert "5 of 10 scored" in project.cli("run", exit=1).stdout
    [summary] = project.json("show", "--full")["evals"]
    assert summary["average_scores"] == {"shaky": 0.8, "exact_match": 1}
    assert [row["status"] for row in summary["results"]] == ["ok", "error"] * 5


def test_numpy_numbers_and_bools_are_scores(project):
    write_eval(
        project,
        """
        import numpy
        SCORES = [numpy.True_, numpy.False_, numpy.float32(0.5), numpy.int64(1), numpy.array(0.25)]
        eval_case(abs, data=numbers(5), scorers={"np": lambda output: SCORES[output]})
        """,
    )
    project.cli("run")
    assert [row["scores"]["np"]["score"] for row in project.results()] == [1, 0, 0.5, 1, 0.25]


def test_each_trial_and_scorer_sees_the_original_values(project):
    write_eval(
        project,
        """
        def greedy(input, output, expected):
            untouched = input == [{"said": ["hi"]}] and output == expected == [2]
            input.clear(), output.clear(), expected.clear()
            return untouched

        @eval_case(data=[([{"said": ["hi"]}], [2])], scorers={"a": greedy, "b": greedy}, trials=3)
        def chat(messages):
            messages[0]["said"].append("more")
            return [len(messages[0]["said"])]
        """,
    )
    assert project.json("run", "--json")["score"] == 1
    [row] = project.results()
    assert (row["input"], row["expected"], row["output"]) == ([{"said": ["hi"]}], [2], [2])


def test_eight_runs_at_once_share_a_new_database(project):
    write_eval(project, "eval_case(abs, data=numbers(500), scorers=exact_match)")
    runs = [project.start("run", "--json") for _ in range(8)]
    while any(process.poll() is None for process in runs):
        assert all(run["status"] != "incomplete" for run in project.json("list"))
    assert [(process.returncode, process.stderr.read()) for process in runs] == [(0, "")] * 8
    listed = project.json("list")
    assert [(run["status"], run["score"]) for run in listed] == [("complete", 1)] * 8
    assert all(len(project.results(run["run_id"])) == 500 for run in listed)


COUNTED = """
@eval_case(data=numbers(int(flag("ROWS") or 3)), scorers={"any": lambda output: 1})
def task(n):
    mark("calls", n)
    return "x" * 50_000
"""


def assert_one_message(done, cause):
    assert cause in done.stderr and done.stderr.count("Cannot use the database") == 1
    assert "Traceback" not in done.stderr


@posix
def test_a_full_disk_stops_the_run_and_keeps_earlier_ones(project):
    import resource

    def with_room_for(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    write_eval(project, COUNTED)
    project.cli("run", "--note", "earlier")
    assert_one_message(project.cli("run", exit=2, preexec_fn=with_room_for(1000)), "disk is full")
    assert len(project.lines("calls")) == 3
    midway = project.cli("run", env={"ROWS": "5000"}, exit=2, preexec_fn=with_room_for(2_000_000))
    assert_one_message(midway, "disk is full")
    assert len(project.lines("calls")) < 2000
    assert project.json("show")["status"] == "incomplete"
    assert len(project.results("earlier")) == 3


@posix
def test_a_read_only_folder_refuses_a_run_but_can_be_read(project):
    write_eval(project, COUNTED)
    project.cli("run")
    command = [sys.executable, "-m", "evaldeco"]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, since root may write anywhere")
        command = ["setpriv", "--bounding-set=-dac_override", *command]

    def cli(*args):
        return subprocess.run(
            [*command, *args], cwd=project.root, env=project.env, capture_output=True, text=True
        )

    project.db.parent.chmod(0o555)
    try:
        for args in (["run"], ["run", "--db", ".evaldeco/new/runs.db"], ["note", "latest", "v"]):
            assert_one_message(done := cli(*args), "cannot be written to")
            assert done.returncode == 2
        assert len(json.loads(cli("list").stdout)) == 1
    finally:
        project.db.parent.chmod(0o755)
    assert len(project.lines("calls")) == 3


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (None, "damaged"),
        ("PRAGMA user_version = 99", "newer evaldeco"),
        ("PRAGMA application_id = 7", "another program"),
    ],
)
def test_a_database_that_is_not_ours_to_write_is_left_untouched(project, statement, cause):
    write_eval(project, COUNTED)
    project.cli("run")
    if statement:
        with closing(sqlite3.connect(project.db)) as db:
            db.execute(statement)
    else:
        project.db.write_bytes(b"not a database " * 500)
    before = project.db.read_bytes()
    for command in ("run", "list"):
        assert_one_message(project.cli(command, exit=2), cause)
    assert project.db.read_bytes() == before and len(project.lines("calls")) == 3


def test_markup_and_escapes_print_as_text_in_any_locale(project):
    text = "[/bold]\x1b[31m日本語"
    write_eval(
        project,
        f"""
        TEXT = {text!a}

        @eval_case(name=TEXT, data=[(TEXT, TEXT), ("b", "b")], scorers={{TEXT: exact_match}})
        def task(text):
            print(TEXT[-3:])
            if flag("BREAK") and text == "b":
                raise ValueError(TEXT)
            return text + (flag("BREAK") or "")
        """,
    )
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    project.cli("run", "--note", text, env=env)
    printed = project.cli("run", env={**env, "BREAK": "!"}, exit=1).stdout
    printed += project.cli("diff", text, "--format", "table", env=env, exit=1).stdout
    assert "\x1b" not in printed
    for start in ("vs ", "ValueError: ", "after     ", "Broke "):
        assert f"{start}[/bold]\\x1b[31m日本語" in printed
    shown = project.cli("show", text, "--full", env=env).stdout
    assert "日本語" in shown and json.loads(shown)["note"] == text


def test_keys_and_locals_are_not_stored(project):
    write_eval(
        project,
        """
        @eval_case(data=numbers(1), scorers=exact_match)
        def task(n):
            hidden = "a local " + "value"
            raise PermissionError(f"bad key {os.environ['VENDOR_API_KEY']}")
        """,
    )
    project.cli("run", env={"VENDOR_API_KEY": "abcd1234abcd1234abcd"}, exit=1)
    stored = project.db.read_bytes()
    assert b"bad key" in stored and b"abcd1234" not in stored and b"a local value" not in stored


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_large_rows_run_show_and_diff_in_little_memory(project):
    write_eval(
        project,
        """
        def rows():
            return ({"input": f"{n:05}" * 20_000} for n in range(5000))

        eval_case(lambda text: text, name="t", data=rows, scorers={"s": lambda: not flag("BAD")})
        """,
    )
    # Not the child's rusage, which starts from the size of the process that forked it.
    measured = (
        "import atexit, runpy, sys;"
        "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()));"
        "runpy.run_module('evaldeco', run_name='__main__')"
    )

    def peak_mb(*args, exit=0, **env):
        done = subprocess.run(
            [sys.executable, "-c", measured, *args],
            cwd=project.root,
            env=project.env | env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert done.returncode == exit, done.stderr
        return int(done.stderr.partition("VmHWM:")[2].split()[0]) / 1024

    peaks = [peak_mb("run", "--note", "v"), peak_mb("run", BAD="1")]
    peaks += [peak_mb("show", "--full"), peak_mb("diff", "v", "--full", exit=1)]
    shutil.rmtree(project.db.parent)
    assert max(peaks) < 200


def test_a_task_that_cancels_every_asyncio_task_stops_the_run_and_loses_nothing(project):
    write_eval(
        project,
        """
        @eval_case(data=numbers(5), scorers=exact_match, concurrency=1)
        async def task(n):
            if n == 3:
                for each in asyncio.all_tasks():
                    each.cancel()
                await asyncio.sleep(60)
            return n
        """,
    )
    message = project.cli("run", exit=2).stderr
    assert "cancelled all asyncio tasks" in message and "--resume" in message
    assert [row["output"] for row in project.results()[:3]] == [0, 1, 2]


def test_a_key_in_a_param_or_a_private_attribute_is_not_stored(project):
    write_eval(
        project,
        """
        import dataclasses

        @dataclasses.dataclass
        class Server:
            api_key: str

        @dataclasses.dataclass
        class Reply:
            text: str

        @eval_case(data=numbers(1), scorers=exact_match, params={"on": [Server("hun" + "ter2")]})
        def task(n, on):
            reply = Reply("hi")
            reply._api_key = on.api_key
            return reply
        """,
    )
    project.cli("run")
    shown = project.cli("show", "--full").stdout
    assert "hunter2" not in shown and "Server(api_key='[redacted]')" in shown
    assert project.results()[0]["output"]["_api_key"] == {"$type": "secret"}
