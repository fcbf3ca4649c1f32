"""What counts as a change to a task, seen through `--resume`."""

import os

import pytest

from tests.evals import write_eval


def test_a_change_at_the_end_of_a_long_chain_of_calls_is_noticed(project):
    chain = "".join(f"def step{n}(x): return x and step{n + 1}(x)\n" for n in range(2000))
    project.write("chain.py", chain + "def step2000(x): return 1")
    write_eval(
        project, "import chain\neval_case(chain.step0, data=numbers(1), scorers=exact_match)"
    )
    project.cli("run")
    project.write("chain.py", chain + "def step2000(x): return 2")
    assert "has changed" in project.cli("run", "--resume", "latest", exit=2).stderr


def test_resume_refuses_a_prompt_file_that_changed(project):
    project.write("prompt.txt", "Be brief.")
    write_eval(
        project,
        """
        PROMPT = open("prompt.txt").read()
        eval_case(lambda n: PROMPT, name="t", data=numbers(1), scorers=exact_match)
        """,
    )
    project.cli("run")
    project.write("prompt.txt", "Be thorough.")
    assert "has changed" in project.cli("run", "--resume", "latest", exit=2).stderr


def test_resume_refuses_when_a_file_that_the_task_reads_has_changed(project):
    project.write("prompts/main.txt", "Be brief.")
    write_eval(
        project,
        """
        @eval_case(data=numbers(2), scorers=exact_match)
        def task(n):
            mark("log", len(open("prompts/main.txt").read()))
            return len(open("log").read())
        """,
    )
    project.cli("run")
    project.write("log", "The task writes this one, so it is no part of its code.")
    project.cli("run", "--resume", "latest")
    project.write("prompts/main.txt", "Be thorough.")
    message = project.cli("run", "--resume", "latest", exit=2).stderr
    assert "prompts/main.txt, which task 'task' reads, has changed" in message


@pytest.mark.parametrize(
    "task",
    [
        "Bot(CHOSEN, KEY).answer",
        "functools.partial(answer, {'model': [CHOSEN], 'key': KEY, 'folder': FOLDER})",
        "make([CHOSEN, KEY])",
        "late",
    ],
)
def test_resume_refuses_a_task_bound_to_other_settings_but_not_to_another_key(project, task):
    def run(model, key, *args, exit=0):
        project.write("models.py", f"NAME = {model!r}")
        project.cli("run", *args, env={"MODEL": model, "MY_API_KEY": key * 20}, exit=exit)

    write_eval(
        project,
        f"""
        import functools
        CHOSEN, KEY = flag("MODEL"), flag("MY_API_KEY")
        FOLDER = f"/checkouts/{{KEY}}/app"

        class Bot:
            def __init__(self, model, key):
                self.model, self.key, self.last_call = model, key, time.time()

            def answer(self, n):
                self.last_call = time.time()

        def answer(settings, n): ...

        def make(settings):
            return lambda n: settings

        def late(n):
            import models

        eval_case({task}, name="t", data=numbers(1), scorers=exact_match)
        """,
    )
    run("small", "a")
    run("small", "b", "--resume", "latest")
    run("large", "b", "--resume", "latest", exit=2)


GLOBALS = """
import functools, json, uuid

class Bot:
    __slots__ = ("id", "prompt")

    def __init__(self, prompt):
        self.id, self.prompt = uuid.uuid4().hex, prompt

class Proxy:
    __slots__ = ("target",)

    def __getattr__(self, name):
        raise RuntimeError("not ready")

TOOLS, EXAMPLES, PROXY = {{}}, [], Proxy()
SETTINGS = json.load(open("settings.json"))
BOT = Bot(open("prompt.txt").read())
EXAMPLES.append({example})

def tool(function):
    TOOLS[function.__name__] = function

@tool
def search():
    return {tool}

def task(n):
    return len([{used}, PROXY])

eval_case(task, data=numbers(1), scorers={{"any": lambda: 1}})
"""


@pytest.mark.parametrize("used", ["SETTINGS", "BOT", "EXAMPLES", "TOOLS"])
def test_a_global_counts_however_it_was_filled_and_only_if_the_task_uses_it(project, used):
    def write(*edited):
        project.write("settings.json", f'{{"temperature": {int("SETTINGS" in edited)}}}')
        project.write("prompt.txt", f"Be brief. {'BOT' in edited}")
        source = GLOBALS.format(used=used, example="EXAMPLES" in edited, tool="TOOLS" in edited)
        write_eval(project, source)

    def fingerprint(*edited):
        write(*edited)
        return project.json("run", "--json")["evals"][0]["task_fingerprint"]

    others = {"SETTINGS", "BOT", "EXAMPLES", "TOOLS"} - {used}
    assert fingerprint() == fingerprint(*others) != fingerprint(used)


def test_a_global_from_a_nested_assignment_counts(project):
    source = """
    NAME, (MODEL, *REST) = "t", ({!r}, 1)
    eval_case(lambda n: MODEL, name=NAME, data=numbers(1), scorers=exact_match)
    """
    write_eval(project, source.format("small"))
    project.cli("run")
    write_eval(project, source.format("large"))
    assert "has changed" in project.cli("run", "--resume", "latest", exit=2).stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot delete the working folder")
def test_noting_a_task_s_files_never_fails_the_task(project):
    write_eval(
        project,
        """
        import shutil, tempfile

        @eval_case(data=numbers(1), scorers=exact_match)
        def task(n):
            home = os.getcwd()
            os.makedirs("scratch/inner")
            with tempfile.TemporaryDirectory() as gone:
                os.chdir(gone)
            shutil.rmtree(os.path.join(home, "scratch"))
            os.chdir(home)
            return n
        """,
    )
    assert project.json("run", "--json")["score"] == 1
