"""`--resume` never mixes two apps, and observing an app leaves the host process as it was."""

import subprocess
import sys

from tests.evals import write_eval

VARIABLES = """
import functools, subprocess
from pydantic_settings import BaseSettings, SettingsConfigDict

MODEL = os.environ["MODEL"]

class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="app_")
    temperature: float = 0

def judge(output):
    return bool(os.environ.get("JUDGE", "any"))

@eval_case(data=numbers(2), scorers=judge)
def task(n):
    for_a_child = {**os.environ, "MORE": "1"}
    os.environ["MY_API_KEY"], os.environ["DATABASE_URL"]
    return [MODEL, os.getenv(f"STYLE_{n}"), Settings().temperature]
"""


def test_resume_refuses_a_changed_variable_that_the_app_read_and_no_other(project):
    write_eval(project, VARIABLES)
    env = {"MODEL": "small-model", "MY_API_KEY": "a", "DATABASE_URL": "db://me:one@host/app"}
    project.cli("run", env=env)
    harmless = {"MY_API_KEY": "b", "DATABASE_URL": "db://me:two@host/app", "JUDGE": "b", "TTY": "2"}
    resumed = project.json("run", "--resume", "latest", "--json", env=env | harmless)
    assert resumed["evals"][0]["reused"] == 2 and not resumed["origin"]["mixed"]
    for name in ("MODEL", "STYLE_1", "APP_TEMPERATURE"):
        refusal = project.cli("run", "--resume", "latest", env=env | {name: "1"}, exit=2).stderr
        assert f"The environment variable {name} has changed" in refusal


def test_resume_refuses_an_edited_params_object_and_a_forced_one_is_mixed(project):
    source = """
    class Config:
        def __init__(self, temperature):
            self.temperature = temperature

    def task(n, config):
        return 1 / (n or os.path.exists("mended"))

    eval_case(task, data=numbers(2), scorers=exact_match, params={{"config": [Config({})]}})
    """
    write_eval(project, source.format(0))
    project.cli("run", "--note", "v1", exit=1)
    unchanged = project.json("run", "--resume", "latest", "--force", "--json", exit=1)
    assert unchanged["note"] == "v1" and not unchanged["origin"]["mixed"]

    write_eval(project, source.format(1))
    assert "the params of task" in project.cli("run", "--resume", "latest", exit=2).stderr
    forced = ("run", "--resume", "latest", "--force")
    assert "takes no note" in project.cli(*forced, "--note", "v2", exit=2).stderr
    assert "[mixed" in project.cli(*forced, exit=1).stdout
    project.write("mended", "")
    for command in (("run", "--resume", "latest"), ("rescore",)):
        run = project.json(*command, "--json")
        assert run["note"] is None and run["origin"]["mixed"]


def test_resume_refuses_a_file_that_a_loader_kept_from_the_import(project):
    project.write("prompt.txt", "Be brief.")
    project.write("memo.txt", "")
    write_eval(
        project,
        """
        import functools
        prompt = functools.cache(lambda: open("prompt.txt").read())
        prompt(), open("memo.txt").read()

        @eval_case(data=numbers(1), scorers=exact_match)
        def task(n):
            return mark("memo.txt", "The task writes this one.") or prompt()
        """,
    )
    project.cli("run")
    project.cli("run", "--resume", "latest")
    project.write("prompt.txt", "Be thorough.")
    assert "prompt.txt, which" in project.cli("run", "--resume", "latest", exit=2).stderr


HOST = """
import os, sys
from pathlib import Path

hooks, add = [], sys.addaudithook
sys.addaudithook = lambda hook: hooks.append(hook) or add(hook)
from evaldeco import cached, evaluate
from evaldeco.collect.collection import collect
from evaldeco.records.runs import Selection

def calls_for_an_open():
    calls = []
    for hook in hooks:
        hook.__cantrace__ = True
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    open(__file__, "rb").close()
    sys.setprofile(None)
    return sorted(set(calls))

task = cached(pure=True)(lambda name: open(name).read())
evaluate("t", task=task, data=[{"input": __file__}], scorers={"any": lambda: 1}, save=True)
print(len(hooks), calls_for_an_open())
for _ in range(2):
    collect(Path.cwd(), [Path("app.eval.py").resolve()], {}, Selection())
print(len(hooks), calls_for_an_open(), type(os.environ).__name__)
"""


def test_afterwards_the_host_s_opens_cost_one_early_return_at_most(project):
    write_eval(project, "eval_case(str, data=numbers(1), scorers=exact_match)")
    command = [sys.executable, project.write("host.py", HOST)]
    printed = subprocess.check_output(command, cwd=project.root, env=project.env, text=True)
    assert printed.splitlines() == ["0 []", "1 ['_hook'] _Environ"]
