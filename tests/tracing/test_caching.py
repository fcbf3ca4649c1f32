"""`@cached(pure=True)` pays once for a result, and a hit leaves the same trace as a miss."""

import asyncio
import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaldeco import cached, evaluate, log, record_usage
from evaldeco.scorers import judge
from tests.evals import write_eval

pure = cached(pure=True)
fresh = itertools.count().__next__


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALDECO_DB", str(tmp_path / "runs.db"))


def rows(task, inputs=("q",), **options):
    data = [{"input": each} for each in inputs]
    summary = evaluate("t", task=task, data=data, scorers={"any": lambda: 1}, **options)
    assert summary.errors == 0
    return summary.results


def outputs(*args, **options):
    return [row.output for row in rows(*args, **options)]


CACHED = """
PROMPT = open("prompt.txt").read()

@cached(pure=True)
def plain(question):
    return mark("calls", 1) or PROMPT + os.urandom(4).hex()

@cached(pure=True)
async def awaited(question):
    return mark("calls", 1) or os.urandom(4).hex()

@cached(pure=True)
def stream(question):
    yield mark("calls", 1) or os.urandom(4).hex()

@cached(pure=True)
async def async_stream(question):
    yield mark("calls", 1) or os.urandom(4).hex()

@eval_case(data=[("q", "")], scorers={"any": lambda output: 1}, trials=3)
async def task(q):
    return [plain(q), await awaited(q), *stream(q), *[each async for each in async_stream(q)]]
"""


def test_each_kind_of_function_is_called_once_and_trials_stay_apart(project):
    def answers(*args):
        project.cli("run", *args)
        return [each for trial in project.results()[0]["trials"] for each in trial["output"]]

    project.write("prompt.txt", "one")
    write_eval(project, CACHED)
    first = answers()
    assert "12 cache hits" in project.cli("run").stdout
    assert len(set(first)) == 12 and answers() == first and len(project.lines("calls")) == 12
    assert set(answers("--no-cache")).isdisjoint(first)
    project.write("prompt.txt", "two")
    assert [each[:3] for each in answers() if each not in first] == ["two"] * 3


def test_repeated_inputs_and_repeated_calls_do_not_share_an_answer():
    vote = pure(lambda question: fresh())
    first, second = (outputs(lambda q: [vote(q), vote(q)], ["q", "q"]) for _ in range(2))
    assert first == second and len({*first[0], *first[1]}) == 4


def test_params_are_part_of_the_key_however_they_reach_the_function():
    chosen = {}
    ask = pure(lambda: f"{chosen['model']} {fresh()}")

    def task(question, model):
        chosen["model"] = model
        return ask()

    big, small, again = (outputs(task, params={"model": [m]}) for m in ("big", "small", "big"))
    assert big == again and small[0].startswith("small")


def test_a_hit_replays_its_own_logs_and_usage_from_any_thread_or_nested_call():
    @pure
    def inner(name):
        log(inner=name)
        record_usage(input_tokens=len(name), output_tokens=1, cost=0.5)

    @pure
    async def outer(name):
        await asyncio.sleep(0)  # The other call's entries land in the middle of this one's.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(inner, name).result()
        await asyncio.sleep(0)
        log(outer=name)
        return fresh()

    async def task(question):
        log(start=question)
        return await asyncio.gather(outer("a"), outer("bb"))

    [miss], [hit] = rows(task), rows(task)
    assert hit.output == miss.output and hit.cache_hits == 2
    assert len(miss.trace["logs"]) == 5
    assert sorted(map(str, hit.trace["logs"])) == sorted(map(str, miss.trace["logs"]))
    assert [call["input_tokens"] for call in hit.trace["usage"]] == [1, 2]
    assert all(call["replayed"] for call in hit.trace["usage"])


def test_every_argument_counts_whole():
    class Bot:
        def __init__(self):
            self.language, self.lock = "en", threading.Lock()

        @pure
        def ask(self):
            return f"{self.language} {fresh()}"

    bot, show = Bot(), pure(lambda value: fresh())
    english = outputs(lambda q: bot.ask())
    assert outputs(lambda q: bot.ask()) == english
    bot.language = "fr"
    assert outputs(lambda q: bot.ask())[0].startswith("fr")

    values = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, io.StringIO("a"), io.StringIO("b")]
    values += [[lambda: 1], [lambda: 2]]
    first, second = ([outputs(lambda q, v=v: show(v))[0] for v in values] for _ in range(2))
    assert first == second and len(set(first)) == len(values)


def test_an_argument_that_cannot_be_hashed_is_never_a_hit(capsys):
    read = pure(lambda chunks: "".join(chunks))
    for text in ("one", "two"):
        assert outputs(lambda q, text=text: read(each for each in text)) == [text]
    assert "cannot be hashed" in capsys.readouterr().err


def test_the_answer_to_a_retry_is_found_by_the_next_run():
    attempts = []

    @pure
    def ask():
        attempts.append(1)
        return 1 / (len(attempts) - 1)

    def task(question):
        try:
            return ask()
        except ZeroDivisionError:
            return ask()

    assert outputs(task) == outputs(task) == [1] and len(attempts) == 2


def test_a_bare_cached_function_always_runs():
    ask = cached(lambda question: fresh())
    assert outputs(ask) != outputs(ask)


@pytest.mark.parametrize("decorate", [cached, pure])
def test_a_cached_judge_keeps_its_name_and_options(decorate):
    polite = judge("Polite?", model=lambda messages: '{"verdict": "pass"}', name="polite")
    summary = evaluate("t", task=str, data=[("q", "a")], scorers=[decorate(polite)])
    assert summary.average_scores == {"polite": 1}
    assert summary.scorers[0].description == "Polite?"
