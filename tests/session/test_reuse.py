"""Never pay twice: resume, rescore, `@cached` and prune."""

import pytest

from tests.evals import wait_until, write_eval

FLAKY = """
from prompts import PROMPT

def judge(output):
    mark("judged", output)
    if flag("JUDGE_DOWN") and output == 1:
        raise ConnectionError
    return 1

@eval_case(data=numbers(4), scorers=[judge, exact_match])
def task(n):
    mark("calls", n)
    if flag("MODEL_DOWN") and n == 2:
        raise ConnectionError(PROMPT)
    return n
"""


@pytest.fixture
def flaky(project):
    project.write("prompts.py", 'PROMPT = "Be brief."')
    write_eval(project, FLAKY)
    return project.json("run", "--json", env={"JUDGE_DOWN": "1", "MODEL_DOWN": "1"}, exit=1)


def test_resume_repeats_only_the_calls_that_failed(project, flaky):
    before = project.json("show", "--full")
    resumed = project.json("run", "--resume", "latest", "--json")
    assert (resumed["score"], resumed["origin"]) == (
        1,
        {"kind": "resume", "run_id": flaky["run_id"]},
    )
    assert project.lines("calls")[4:] == ["2"]
    assert sorted(project.lines("judged")[3:]) == ["1", "2"]
    assert project.json("show", flaky["run_id"], "--full") == before


def test_resume_refuses_a_changed_task_but_not_a_comment_or_new_scorer(project, flaky):
    edited = FLAKY.replace("    return n", "    return (n)  # as is").replace(
        "return 1", "return 0.5"
    )
    write_eval(project, edited)
    resumed = project.json("run", "--resume", "latest", "--json")
    assert (
        resumed["evals"][0]["average_scores"]["judge"] == 0.5 and len(project.lines("calls")) == 5
    )
    project.write("prompts.py", 'PROMPT = "Be thorough."')
    assert "--force" in project.cli("run", "--resume", flaky["run_id"], exit=2).stderr
    project.cli("run", "--resume", flaky["run_id"], "--force")


def test_resume_keeps_the_filters_and_follows_the_dataset(project):
    source = """
    ROWS = [{{"id": 1, "input": {0}, "expected": 1}}, {{"id": 2, "input": 2, "expected": {1}}}]
    ROWS += numbers(9)[3:]
    eval_case(lambda n: mark("calls", n) or n, name="t", data=ROWS, scorers=exact_match)
    """
    write_eval(project, source.format(1, 2))
    project.cli("run", "--limit", "3", "--trials", "2")
    write_eval(project, source.format(7, 5))
    assert project.json("run", "--resume", "latest", "--json")["partial"] == "--limit 3"
    assert project.lines("calls")[6:] == ["7", "7"]
    assert [row["scores"]["exact_match"]["score"] for row in project.results()] == [0, 0, 1]


def test_a_resume_that_is_killed_loses_nothing_of_the_first_run(project):
    write_eval(
        project,
        """
        def rows():
            if flag("STALL"):
                mark("stalled", 1)
                time.sleep(600)
            return numbers(3)

        eval_case(lambda n: mark("calls", n), name="t", data=rows, scorers=exact_match)
        """,
    )
    project.cli("run")
    process = project.start("run", "--resume", "latest", env={"STALL": "1"})
    wait_until(lambda: project.lines("stalled"))
    process.kill()
    process.wait()
    project.cli("run", "--resume", "latest")
    assert len(project.lines("calls")) == 3


def test_rescore_calls_no_task_and_keeps_crashes_at_zero(project, flaky):
    write_eval(
        project, FLAKY.replace("[judge, exact_match]", "{'small': lambda output: output < 3}")
    )
    rescored = project.json("rescore", "--json", exit=1)
    assert len(project.lines("calls")) == 4
    assert rescored["evals"][0]["average_scores"] == {"small": 0.5}
    assert [row["status"] for row in project.results()] == ["ok", "ok", "error", "ok"]


TYPED = """
import dataclasses, enum, pydantic

class Mood(enum.Enum):
    GLAD = "glad"

class Source(pydantic.BaseModel):
    pages: tuple[int, ...]

@dataclasses.dataclass
class Answer:
    mood: Mood
    sources: list[Source]
    score: int

    def __post_init__(self):
        self.score *= 2

def make(n):
    return Answer(Mood.GLAD, [Source(pages=(n, 2))], n)

def same(output, expected, trace):
    return output == expected and trace.logs == [{{"step": (1, 2)}}]

@eval_case(data=[(1, make(1))], scorers=same)
def task(n){returns}:
    log(step=(1, 2))
    return {output}
"""


def test_rescore_rebuilds_outputs_from_the_return_annotation(project):
    write_eval(project, TYPED.format(returns=" -> 'Answer | None'", output="make(n)"))
    assert project.json("run", "--json")["score"] == 1
    assert project.json("rescore", "--json")["score"] == 1


@pytest.mark.parametrize(
    ("returns", "output", "reason"),
    [
        ("", "make(n)", "do not name"),
        (" -> Answer", "object()", "only the repr"),
        (" -> Answer", "'x' * 17_000_000", "excerpt"),
    ],
)
def test_an_output_that_cannot_be_restored_is_an_error_and_no_score(
    project, returns, output, reason
):
    write_eval(project, TYPED.format(returns=returns, output=output))
    project.cli("run")
    assert project.json("rescore", "--json", exit=1)["score"] is None
    assert reason in project.results()[0]["error"]


CACHED = """
PROMPT = open("prompt.txt").read()

@cached
{kind}def model(question):
    mark("calls", question)
    {give} PROMPT + os.urandom(4).hex()

@eval_case(data=[("q", "")], scorers={{"any": lambda output: 1}}, trials=3)
{kind}def task(question):
    return {wait}model(question)
"""


@pytest.mark.parametrize(
    ("kind", "give", "wait"),
    [
        ("", "return", ""),
        ("async ", "return", "await "),
        ("", "yield", ""),
        ("async ", "yield", ""),
    ],
)
def test_cached_calls_are_made_once_and_trials_stay_apart(project, kind, give, wait):
    def outputs(*args):
        project.cli("run", *args)
        return [trial["output"] for trial in project.results()[0]["trials"]]

    project.write("prompt.txt", "one")
    write_eval(project, CACHED.format(kind=kind, give=give, wait=wait))
    first = outputs()
    assert len(set(first)) == 3 and outputs() == first and len(project.lines("calls")) == 3
    assert "3 cache hits" in project.cli("run").stdout
    assert set(outputs("--no-cache")).isdisjoint(first)
    project.write("prompt.txt", "two")
    assert all(output.startswith("two") for output in outputs())


def test_a_trial_that_asks_twice_gets_two_answers(project):
    write_eval(
        project,
        """
        vote = cached(lambda question: os.urandom(4).hex())
        eval_case(lambda q: [vote(q), vote(q)], name="t", data=[("q", "")], scorers=exact_match)
        """,
    )
    outputs = [project.cli("run") and project.results()[0]["output"] for _ in range(2)]
    assert outputs[0] == outputs[1] and len(set(outputs[0])) == 2


def test_prune_keeps_the_newest_and_every_version(project):
    write_eval(project, "eval_case(abs, data=numbers(2000), scorers=exact_match)")
    ids = [project.json("run", "--json", *args)["run_id"] for args in (["--note", "v"], [], [], [])]
    size = project.db.stat().st_size
    assert "Deleted 2 runs" in project.cli("prune", "--keep", "1").stderr
    assert [run["run_id"] for run in project.json("list")] == [ids[3], ids[0]]
    assert len(project.results("v")) == 2000 and project.db.stat().st_size < size * 0.6


@pytest.mark.parametrize(
    "model",
    [
        'os.environ["MODEL"]',
        "SETTINGS.model",
        "TABLE['models'][0]",
        "helper()",
        "pick()",
        "file.read()",
        "open('model.txt').read()",
        "inner()",
        "TEMPLATE.substitute()",
        "PAGE.render()",
        "Config.model",
        "late()",
        'os.environ["MAX_TOKENS"]',
    ],
)
def test_a_cached_call_misses_when_what_it_depends_on_changes(project, model):
    write_eval(
        project,
        f"""
        import dataclasses, io, jinja2, string
        CHOSEN = os.environ["MO" + "DEL"]
        SETTINGS = dataclasses.make_dataclass("Settings", ["model"])(CHOSEN)
        TABLE = {{"models": [CHOSEN], "lock": threading.Lock()}}

        TEMPLATE, PAGE = string.Template(CHOSEN), jinja2.Template(CHOSEN)

        class Config:
            pass

        Config.model = CHOSEN

        def late():
            from models import NAME
            return NAME

        def helper():
            return CHOSEN

        inner = cached()(lambda: open("model.txt").read())

        @cached
        def ask(pick, file):
            return {model}

        @eval_case(data=numbers(1), scorers=exact_match)
        def task(n):
            pick = (lambda: CHOSEN) if {model!r} == "pick()" else None
            return ask(pick, io.StringIO(CHOSEN) if {model!r} == "file.read()" else None)
        """,
    )
    for name in ("small", "large"):
        project.write("model.txt", name)
        project.write("models/__init__.py", "from .names import NAME")
        project.write("models/names.py", f"NAME = {name!r}")
        project.cli("run", env={"MODEL": name, "MAX_TOKENS": name})
        assert project.results()[0]["output"] == name


def test_a_change_at_the_end_of_a_long_chain_of_calls_is_noticed(project):
    chain = "".join(f"def step{n}(x): return x and step{n + 1}(x)\n" for n in range(2000))
    project.write("chain.py", chain + "def step2000(x): return 1")
    write_eval(
        project, "import chain\neval_case(chain.step0, data=numbers(1), scorers=exact_match)"
    )
    project.cli("run")
    project.write("chain.py", chain + "def step2000(x): return 2")
    assert "has changed" in project.cli("run", "--resume", "latest", exit=2).stderr


def test_a_cached_call_hits_while_the_files_that_it_reads_are_the_same(project):
    write_eval(
        project,
        """
        @cached
        def ask(n):
            mark("calls", n)
            return [open("prompt.txt").read(), len(open("calls").read())]

        eval_case(ask, data=numbers(3), scorers=exact_match)
        """,
    )
    for _ in range(2):
        project.write("prompt.txt", "saved again, unchanged")
        project.cli("run")
    assert len(project.lines("calls")) == 3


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
        project.cli("run", *args, env={"MODEL": model, "MY_API_KEY": key * 10}, exit=exit)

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


def test_a_cached_call_sees_a_global_set_for_each_row_and_the_order_of_a_dict(project):
    write_eval(
        project,
        """
        USER, STATS, client = None, {"calls": 0}, None

        @cached
        def greet(fields):
            global client
            client = client or threading.Lock()
            STATS["calls"] += 1
            mark("calls", USER)
            return f"{USER} {list(fields)[0]}"

        @eval_case(data=[(["ann", "ab"], "ann a"), (["bob", "ab"], "bob a"),
                         (["bob", "ba"], "bob b")], scorers=exact_match, concurrency=1)
        def task(row):
            global USER
            USER = row[0]
            return greet(dict.fromkeys(row[1]))
        """,
    )
    assert [project.json("run", "--json")["score"] for _ in range(2)] == [1, 1]
    assert len(project.lines("calls")) == 3


def test_the_answer_to_a_retry_is_found_by_the_next_run(project):
    write_eval(
        project,
        """
        @cached
        def ask(n):
            first = not os.path.exists("calls")
            mark("calls", n)
            return 1 / 0 if first else n

        eval_case(ask, data=numbers(1), scorers=exact_match, retries=1)
        """,
    )
    for _ in range(2):
        project.cli("run")
    assert len(project.lines("calls")) == 2
