import functools
import itertools
import json
import subprocess
import sys

import pytest

from evaldeco import EvaldecoError, cached, dataset, eval_case, scorer
from evaldeco.dsl.registry import registered
from evaldeco.scorers import exact_match


@pytest.fixture(autouse=True)
def own_registry():
    count = len(registered)
    yield
    del registered[count:]


def users_decorator(function):
    return functools.wraps(function)(lambda *args: function(*args))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_stacking_order_does_not_matter(order):
    rows = dataset([(1, 1)])
    decorators = [eval_case(trials=2), dataset(rows), scorer(exact_match), users_decorator]
    task = original = lambda n: n
    for index in order:
        task = decorators[index](task)
    case = registered[-1]
    assert task.__wrapped__ is original and task(3) == 3
    assert [len(case.datasets), case.scorers[0].name, case.options] == [
        1,
        "exact_match",
        {"trials": 2},
    ]


def test_stacked_datasets_join_top_to_bottom_and_a_call_replaces_them():
    @eval_case(data=[("a", 1)])
    @dataset([("b", 1)])
    @exact_match
    @dataset([("c", 1)])
    def task(text): ...

    assert eval_case(task, name="other", data=[("d", 1)]) is task
    stacked, called = registered[-2:]
    assert [part.source[0][0] for part in stacked.datasets] == ["a", "b", "c"]
    assert [part.source[0][0] for part in called.datasets] == [
        "d"
    ] and called.scorers == stacked.scorers


def test_parts_stay_callable():
    @scorer(threshold=0.5)
    def short(output):
        """Brevity."""
        return len(output) < 3

    @dataset
    def rows():
        yield 1, 2

    renamed = scorer(short, name="brief")
    assert short("ab") and not renamed(output="abc") and list(rows()) == [(1, 2)]
    assert (renamed.name, renamed.threshold, renamed.description) == ("brief", 0.5, "Brevity.")


def test_a_bare_scorer_on_the_task_is_explained():
    with pytest.raises(EvaldecoError, match=r"turned into a scorer.*@scorer\(my_scorer\)"):
        eval_case(scorer(lambda text: text))


def test_cached_does_nothing_outside_a_run():
    counter = cached(itertools.count().__next__)
    assert [counter(), counter()] == [0, 1]


def test_an_eval_takes_six_lines_and_costs_the_app_nothing(project):
    app = project.write(
        "app.py",
        """
        from evaldeco import dataset, eval_case, scorer
        from evaldeco.scorers import exact_match
        @eval_case
        @dataset("rows.jsonl")
        @scorer(exact_match)
        def shout(text): return text.upper()
        """,
    )
    assert len(app.read_text().splitlines()) == 6
    script = """
import json, sys, threading
touched = []
sys.addaudithook(lambda event, args: event in ("open", "os.mkdir") and touched.append(str(args[0])))
import app
files = [name for name in touched if not name.endswith((".py", ".pyc"))]
heavy = sorted({"asyncio", "click", "rich", "flask", "sqlite3", "inspect"} & set(sys.modules))
threads = threading.active_count()
print(json.dumps([app.shout("hi"), type(app.shout).__name__, files, heavy, threads]))
"""
    project.root.chmod(0o555)
    try:
        printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=project.root)
    finally:
        project.root.chmod(0o755)
    assert json.loads(printed) == ["HI", "function", [], [], 1]
    project.write("rows.jsonl", '{"input": "a", "expected": "A"}')
    assert project.json("run", "--json")["score"] == 1


def inputs_of(case):
    return [part.source[0][0] for part in case.datasets]


def test_two_eval_cases_on_one_function_keep_their_own_data():
    @eval_case(name="easy", data=[("a", 1)])
    @eval_case(name="hard", data=[("b", 1)])
    @dataset([("both", 1)])
    def task(text): ...

    assert [inputs_of(case) for case in registered[-2:]] == [["b", "both"], ["a", "both"]]


def test_a_function_that_wraps_a_finished_eval_adds_nothing_to_it():
    source = """
@eval_case
@dataset([("a", 1)])
def first(text): ...

@eval_case(name="second")
@dataset([("b", 1)])
@functools.wraps(first)
def second(text): ...
"""
    exec(source, {"eval_case": eval_case, "dataset": dataset, "functools": functools})
    assert [inputs_of(case) for case in registered[-2:]] == [["a"], ["b", "a"]]


def test_a_name_must_be_text():
    with pytest.raises(EvaldecoError, match=r"test_language.py:\d+: an eval's name must be text"):
        eval_case(abs, name=7)
