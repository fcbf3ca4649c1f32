"""`@cached` never gives a stale answer, and pays once for one that still holds."""

import subprocess
import sys

import pytest

from tests.evals import write_eval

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
        "str(ARRAY[0])",
        "INI['model']['name']",
        "BIG[5000]",
        "SLOTTED.model",
        "OPTIONS and CURRENT['name']",
        'os.environ["MAX_TOKENS"]',
    ],
)
def test_a_cached_call_misses_when_what_it_depends_on_changes(project, model):
    write_eval(
        project,
        f"""
        import configparser, dataclasses, io, jinja2, numpy, string
        CHOSEN = os.environ["MO" + "DEL"]
        SETTINGS = dataclasses.make_dataclass("Settings", ["model"])(CHOSEN)
        TABLE = {{"models": [CHOSEN], "lock": threading.Lock()}}

        TEMPLATE, PAGE = string.Template(CHOSEN), jinja2.Template(CHOSEN)

        ARRAY, BIG, INI = numpy.array([CHOSEN]), [CHOSEN] * 9999, configparser.ConfigParser()
        INI["model"] = {{"name": CHOSEN}}
        OPTIONS = {{name: {{"name": name}} for name in ("small", "large")}}
        CURRENT = OPTIONS[CHOSEN]

        class Slotted:
            __slots__ = ("model",)

        SLOTTED = Slotted()
        SLOTTED.model = CHOSEN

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


STATE = """
import functools, io, logging, openai

class Bot:
    def __init__(self, source=None):
        self.language, self.calls, self.last, self.source = "en", 0, time.time(), source
        self.client, self.lock = openai.OpenAI(api_key="unused"), threading.Lock()

    def set_language(self, language):
        self.language = language

    def reply(self):
        with self.lock:
            self.client.chat
            self.calls, self.last = self.calls + 1, max(self.last, time.time())
        mark("calls", self.calls)
        return self.source.getvalue() if self.source else self.language

    @cached
    def ask(self):
        return self.reply()

bot, history, LOG = Bot(), [], []

@cached
def ask_bot():
    LOG.append("asked")
    return bot.reply()

@cached
def go_on():
    mark("calls", 1)
    history.append(history[-1])
    return history[-1]

def task(language):
    bot.set_language(language)
    history[:] = [language]
    return {call}

for name in ("en fr", "de es"):
    rows = [(language, language) for language in name.split()]
    eval_case(task, name=name, data=rows, scorers=exact_match, concurrency=1)
"""


@pytest.mark.parametrize(
    "call", ["ask_bot()", "bot.ask()", "go_on()", "Bot(io.StringIO(language)).ask()"]
)
def test_state_that_a_row_sets_counts_and_bookkeeping_does_not(project, call):
    write_eval(project, STATE.format(call=call))
    assert [project.json("run", "--json")["score"] for _ in range(2)] == [1, 1]
    assert len(project.lines("calls")) == 4


@pytest.mark.parametrize(
    ("setup", "prompt"),
    [
        ("", "once()"),
        ("once()", "once()"),
        ("", "lazily()"),
        ("", "PAGES.get_template('prompt.txt').render()"),
    ],
)
def test_a_prompt_that_is_read_once_counts_for_every_call_that_uses_it(project, setup, prompt):
    write_eval(
        project,
        f"""
        import functools, jinja2
        KEPT, PAGES = {{}}, jinja2.Environment(loader=jinja2.FileSystemLoader("."))

        @functools.cache
        def once():
            return open("prompt.txt").read()

        def lazily(name="prompt.txt"):
            if name not in KEPT:
                KEPT[name] = open(name).read()
            return KEPT[name]

        {setup}

        @cached
        def first(n):
            return mark("calls", n) or {prompt}

        @cached
        def second(n):
            return mark("calls", n) or {prompt}

        eval_case(lambda n: [first(n), second(n)], name="t", data=numbers(20), scorers=exact_match)
        """,
    )
    for text, calls in [("Be brief.", 40), ("Be brief.", 40), ("Be kind.", 80)]:
        project.write("prompt.txt", text)
        project.cli("run")
        assert [row["output"] for row in project.results()] == [[text, text]] * 20
        assert len(project.lines("calls")) == calls


def test_editing_one_step_s_prompt_keeps_the_other_step_s_results(project):
    write_eval(
        project,
        """
        def load(name):
            return open(name).read()

        find = cached(lambda n: mark("calls", "find") or load("find.txt"))
        write = cached(lambda found: mark("calls", "write") or load("write.txt"))
        eval_case(lambda n: write(find(n)), name="t", data=numbers(1), scorers=exact_match)
        """,
    )
    project.write("find.txt", "Find it.")
    for text in ("Be brief.", "Be kind."):
        project.write("write.txt", text)
        project.cli("run")
    assert project.lines("calls") == ["find", "write", "write"]


def test_a_file_that_the_caller_writes_is_an_input(project):
    script = project.write(
        "script.py",
        """
        from pathlib import Path
        from evaldeco import cached, evaluate
        from evaldeco.scorers import exact_match

        ask = cached(lambda: Path("prompt.txt").read_text() + Path("row.txt").read_text())

        def task(text):
            Path("row.txt").write_text(text)
            return ask()

        for prompt in "xyz":
            Path("prompt.txt").write_text(prompt)
            rows = [(text, prompt + text) for text in "abc"]
            print(evaluate("t", task=task, data=rows, scorers=exact_match, concurrency=1).score)
        """,
    )
    printed = subprocess.check_output([sys.executable, script], cwd=project.root, env=project.env)
    assert printed.split() == [b"1.0"] * 3
