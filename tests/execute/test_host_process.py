"""A run leaves the process that hosts it as it was found, and its children as in plain Python."""

import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evaldeco import evaluate
from evaldeco.scorers import exact_match
from tests.evals import PRELUDE, write_eval

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def python(project, program, *args, exit=0):
    """Run a program that hosts `evaluate`, with every warning but that of a fork as an error."""
    project.write("host.py", PRELUDE + textwrap.dedent(program))
    command = [sys.executable, "-W", "error", "-W", "ignore:This process", "host.py", *args]
    done = subprocess.run(
        command, cwd=project.root, env=project.env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == exit, done.stdout + done.stderr
    return done


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # The client keeps its connections for the next run.

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"choices": [{"message": {"content": "yes"}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def model_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_module_level_async_client_serves_one_evaluate_after_another(project, model_url):
    program = """
        import warnings
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=sys.argv[1], api_key="none", max_retries=0)

        async def ask(n):
            reply = await client.chat.completions.create(model="m", messages=[])
            return reply.choices[0].message.content

        def score():
            rows = [(n, "yes") for n in range(5)]
            print(evaluate("ask", task=ask, data=rows, scorers=exact_match, timeout=20).score)

        async def notebook_cell():
            score()

        score()
        score()
        asyncio.run(notebook_cell())
        asyncio.run(notebook_cell())
        warnings.simplefilter("ignore", ResourceWarning)  # The app never closes its client.
        """
    assert python(project, program, model_url).stdout.split() == ["1.0"] * 4


@forks
def test_an_apps_locks_and_background_tasks_last_until_the_process_ends(project):
    program = """
        limit, questions, workers = asyncio.Semaphore(1), asyncio.Queue(), []

        async def answer_for_ever():
            try:
                while True:
                    n, answer = await questions.get()
                    answer.set_result(n)
            finally:
                print("closed")

        async def ask(n):
            if not workers:
                workers.append(asyncio.create_task(answer_for_ever()))
            async with limit:
                questions.put_nowait((n, answer := asyncio.Future()))
                return await answer

        def score(task):
            return evaluate("e", task=task, data=numbers(4), scorers=exact_match, timeout=20).score

        print(score(ask), flush=True)
        if not os.fork():
            sys.exit(score(int) != 1)
        print(os.wait()[1])
        print(score(lambda n: n * score(int)))
        print(score(ask))
        """
    done = python(project, program)
    assert (done.stdout.split(), done.stderr) == (["1.0", "0", "1.0", "1.0", "closed"], "")


@pytest.fixture
def switch_interval():
    usual = sys.getswitchinterval()
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("seconds", [0.05, 0.0001])
def test_the_hosts_settings_are_back_after_runs_that_overlap(
    seconds, switch_interval, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sys.setswitchinterval(seconds)
    found = sys.getswitchinterval(), os._exit, list(sys.meta_path)
    second_began, first_ended = threading.Event(), threading.Event()
    during = []

    def run(task):
        assert evaluate("e", task=task, data=[(1, True)], scorers=exact_match, save=True).score == 1

    def second(n):
        second_began.set()
        first_ended.wait(20)
        during.append(sys.getswitchinterval())
        return True

    other = threading.Thread(target=run, args=[second])
    run(lambda n: other.start() or second_began.wait(20))
    first_ended.set()
    other.join()
    assert during[0] <= min(seconds, 0.0005)
    assert (sys.getswitchinterval(), os._exit, sys.meta_path) == found


@forks
def test_a_forked_child_has_the_settings_and_exit_codes_of_plain_python(project):
    write_eval(
        project,
        """
        import multiprocessing, signal

        fork = multiprocessing.get_context("fork")

        def pool():
            with fork.Pool(2) as workers:
                workers.apply_async(time.sleep, [600])
                return workers.apply(abs, [-1])

        def terminate_at_once():
            child = fork.Process(target=time.sleep, args=[600])
            child.start()
            child.terminate()
            child.join()
            return child.exitcode

        def handlers():
            with fork.Pool(1) as workers:
                return workers.map(signal.getsignal, [signal.SIGINT, signal.SIGTERM])

        def switch_interval():
            with fork.Pool(1) as workers:
                return workers.apply(sys.getswitchinterval)

        def exit_with_0():
            return os.waitpid(os.fork() or os._exit(0), 0)[1]

        rows = [
            ("pool", 1),
            *[("terminate_at_once", -signal.SIGTERM)] * 5,
            ("handlers", [signal.default_int_handler, signal.SIG_DFL]),
            ("switch_interval", sys.getswitchinterval()),
            ("exit_with_0", 0),
        ]

        @eval_case(data=rows, scorers=exact_match, timeout=20, concurrency=1, min_score=1)
        def task(name):
            return globals()[name]()
        """,
    )
    assert project.json("run", "--json")["score"] == 1


EXITING = """
import atexit
from os import _exit

def exit_if(where):
    if flag("WHERE") == where:
        _exit(int(flag("CODE")))

exit_if("import")
atexit.register(exit_if, "exit handler")

@eval_case(data=numbers(3), scorers=exact_match)
def task(n):
    exit_if("task")
    return -1 if flag("WHERE") else n
"""


def test_os_exit_never_passes_for_a_verdict(project):
    write_eval(project, EXITING)
    line = project.lines("app.eval.py").index('        _exit(int(flag("CODE")))') + 1
    project.cli("run", "--note", "base")

    def run(where, code, exit):
        env = {"WHERE": where, "CODE": str(code)}
        return project.cli("run", "--against", "base", env=env, exit=exit).stderr

    assert f"app.eval.py:{line}: os._exit(0) ended the process" in run("task", 0, exit=2)
    assert "os._exit(1) ended the process" in run("import", 1, exit=2)
    assert "os._exit" not in run("exit handler", 0, exit=1)


def test_os_exit_does_not_pass_a_program_that_calls_evaluate(project):
    program = 'evaluate("e", task=lambda n: os._exit(256), data=numbers(1), scorers=exact_match)'
    assert "os._exit(256) ended the process" in python(project, program, exit=2).stderr


GREEN = """
def patch():
    from gevent import monkey
    monkey.patch_all({options})

if not flag("LATE"):
    patch()

@eval_case(data=numbers(3), scorers=exact_match, timeout=20)
def task(n):
    if n == 1 and flag("LATE"):
        patch()
    return n
"""


@pytest.mark.parametrize("options", ["", "thread=False"])
def test_gevents_patching_at_import_gets_one_clear_message(project, options):
    write_eval(project, GREEN.format(options=options))
    assert "gevent has monkey-patched this process" in project.cli("run", exit=2).stderr


def test_gevents_patching_in_a_task_is_that_rows_error(project):
    write_eval(project, GREEN.format(options=""))
    [record] = project.json("run", "--json", env={"LATE": "1"}, exit=1)["evals"]
    assert (record["total_tests"], record["errors"]) == (3, 1)
    assert "cannot be monkey-patched in a run" in record["error_groups"][0]["error"]


def test_evaluate_refuses_a_process_that_gevent_has_patched(project):
    program = """
        from gevent import monkey
        monkey.patch_all(ssl=False)
        evaluate("e", task=int, data=numbers(1), scorers=exact_match)
        """
    assert "gevent has monkey-patched this process" in python(project, program, exit=1).stderr


def test_the_commands_raise_no_warning(project):
    project.cli("init")
    for command in (["run", "--note", "base"], ["show"], ["diff", "base", "latest"]):
        assert "Warning" not in project.cli(*command, env={"PYTHONWARNINGS": "error"}).stderr
