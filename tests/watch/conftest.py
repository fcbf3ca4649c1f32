import os
import time

import pytest

from evaldeco.watch import Watcher, changes, watcher

EVAL = """
import os, pathlib, subprocess, sys, time
from evaldeco import eval_case
from evaldeco.scorers import exact_match
import helper

GATE = pathlib.Path(os.environ["GATE"])

def shell(code):
    return subprocess.check_output([sys.executable, "-S", "-c", code], text=True)

def task(text):
    answer = helper.WORD
    {body}
    (GATE / "reached").write_text(str(os.getpid()))
    while (GATE / "closed").exists():
        time.sleep(0.01)
    return answer

eval_case(task, data={data!r}, scorers=[exact_match])
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


class Bench:
    """A project whose task can be held in mid-run, and a watcher on it."""

    until = staticmethod(until)

    def __init__(self, project, gate):
        self.project, self.gate, self.watcher = project, gate, None
        self.write = project.write
        self.write("helper.py", "WORD = 'one'\n")
        self.write("rows.csv", "input,expected\nq,one\n")
        self.task()

    def task(self, *body, data="rows.csv"):
        self.write("qa.eval.py", EVAL.format(body="\n    ".join(body), data=data))

    def start(self, *arguments, database=None):
        self.watcher = Watcher(list(arguments), database).__enter__()
        return self.watcher

    def hold(self):
        (self.gate / "reached").unlink(missing_ok=True)
        (self.gate / "closed").touch()

    def held(self):
        until(lambda: (self.gate / "reached").exists() and (self.gate / "reached").read_text())
        return int((self.gate / "reached").read_text())

    def release(self):
        (self.gate / "closed").unlink()

    def rests_at(self, runs):
        """The watcher gets to this many runs, and then scans several times without another."""
        until(lambda: self.watcher.state.runs >= runs and not self.watcher.state.running)
        time.sleep(5 * watcher.QUIET_SECONDS)
        assert (self.watcher.state.runs, self.watcher.state.running) == (runs, False)
        return self.watcher.state

    def output(self):
        return self.project.results()[0]["output"]


@pytest.fixture
def bench(project, tmp_path_factory, monkeypatch):
    gate = tmp_path_factory.mktemp("gate") / ".hidden"
    gate.mkdir()
    project.env["GATE"] = str(gate)
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("GATE", str(gate))
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(watcher, "QUIET_SECONDS", 0.06)
    monkeypatch.setattr(watcher, "RESCAN_SECONDS", 0.1)
    monkeypatch.setattr(changes, "ECHO_SECONDS", 0.1)
    bench = Bench(project, gate)
    yield bench
    if bench.watcher:
        bench.watcher.__exit__()
