"""The runner's rules, through `evaluate`."""

import asyncio
import contextvars
import functools
import itertools
import sqlite3
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pandas
import pytest

from evaldeco import EvaldecoError, Score, aevaluate, assume, compare, evaluate, load_run, scorer
from evaldeco.execute import retrying
from evaldeco.scorers import exact_match, regex

NUMBERS = [(n, n) for n in range(12)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVALDECO_DB", raising=False)


def run(task=abs, data=NUMBERS, scorers=exact_match, **options):
    return evaluate("t", task=task, data=data, scorers=scorers, **options)


def output_of(task, input):
    [row] = run(task, [(input, "")]).results
    assert row.error is None
    return row.output


def test_nothing_is_stored_unless_asked(tmp_path):
    summary = run()
    assert (summary.score, summary.total_tests, summary.ok) == (1, 12, True)
    assert list(tmp_path.iterdir()) == []
    saved = run(note="v")
    assert load_run("v").run_id == saved.run_id
    assert load_run("v").eval("t").results == saved.results


def test_summaries_display_compare_and_fill_a_frame():
    before, after = run(note="v"), run(lambda n: n % 6, save=True)
    assert "exact_match  0.500" in repr(after) and "<td>0.500</td>" in after._repr_html_()
    assert pandas.DataFrame(after.records())["scores.exact_match"].mean() == 0.5
    for diff in (compare(before, after), compare("v")):
        assert diff.has_regression and diff.evals[0].scorers["exact_match"].broke == 6
        assert "t / exact_match: 1.000 -> 0.500, regressed" in repr(diff)


def test_results_hold_the_users_own_types():
    @dataclass
    class Point:
        at: tuple

    assert output_of(lambda n: Point((n, 2)), 1) == Point((1, 2))


def test_evaluate_works_in_a_running_loop_and_aevaluate_shares_it():
    async def main():
        loop = asyncio.get_running_loop()

        async def task(n):
            return n if asyncio.get_running_loop() is loop else None

        return run(task).score, (
            await aevaluate("t", task=task, data=NUMBERS, scorers=exact_match)
        ).score

    assert asyncio.run(main()) == (0, 1)


def test_cancelling_aevaluate_saves_what_finished():
    async def main():
        reached = asyncio.Event()

        async def task(n):
            if n == 5:
                reached.set()
                await asyncio.sleep(600)
            return n

        options = {"data": NUMBERS, "scorers": exact_match, "save": True, "concurrency": 1}
        running = asyncio.create_task(aevaluate("t", task=task, **options))
        await reached.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(main())
    assert (load_run().status, load_run().evals[0].total_tests) == ("incomplete", 5)


def test_a_dataset_that_fails_midway_raises_with_the_finished_rows():
    def rows():
        yield from NUMBERS[:3]
        raise OSError("gone")

    with pytest.raises(OSError, match="gone") as raised:
        run(data=rows)
    assert raised.value.summary.total_tests == 3


class Bot:
    def answer(self, question, tone="dry"):
        return [question, tone]

    async def __call__(self, question):
        return question


async def chunks_async(text):
    for chunk in text:
        yield chunk


@pytest.mark.parametrize(
    ("task", "input", "output"),
    [
        (lambda a, b: [a, b], {"b": 2, "a": 1}, [1, 2]),
        (lambda a, b=5: [a, b], {"a": 1}, [1, 5]),
        (lambda a: a, {"a": 1, "other": 2}, {"a": 1, "other": 2}),
        (lambda a, b=5: a, {"b": 1}, {"b": 1}),
        (lambda *, a: a, "x", "x"),
        (lambda a, **more: more, {"a": 1, "b": 2}, {"b": 2}),
        (lambda pair: pair, (1, 2), (1, 2)),
        (Bot().answer, {"question": "q"}, ["q", "dry"]),
        (functools.partial(Bot().answer, tone="warm"), "q", ["q", "warm"]),
        (Bot(), "q", "q"),
        (str, 7, "7"),
        (str.upper, "q", "Q"),
        (lambda text: Bot()(text), "q", "q"),
        (lambda text: (yield from text), "abc", "abc"),
        (chunks_async, "abc", "abc"),
        (lambda text: (yield {"step": text}), "a", [{"step": "a"}]),
    ],
)
def test_inputs_bind_by_signature(task, input, output):
    assert output_of(task, input) == output


def typo(ouput):
    return 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": lambda: 1}, "no parameter"),
        ({"task": lambda a, b: 1}, r"takes \(a, b\), but the row's input is one int"),
        ({"task": lambda text, b: 1, "data": [({"txt": 1, "b": 2}, 1)]}, "Did you mean 'text'"),
        ({"task": Bot.answer}, "method without an instance"),
        ({"scorers": typo}, "asks for 'ouput'. Did you mean 'output'"),
        ({"scorers": lambda output: 1}, "lambda needs a name"),
        ({"scorers": [exact_match, exact_match]}, "2 scorers named"),
        ({"scorers": scorer(exact_match, threshold=4)}, "threshold is from 0 to 1"),
        ({"scorers": scorer(exact_match, scale=(1, 1))}, "two different numbers"),
        ({"scorers": regex}, "builds a scorer, so call it"),
        ({"scorers": []}, "has no scorer"),
        ({"trails": 2}, "Did you mean 'trials'"),
        ({"concurrency": 0}, "concurrency must be a whole number"),
        ({"params": {"model": ["a"]}}, "no parameter 'model'"),
        ({"data": [{"input": 1, "expectd": 1}]}, "'expectd' and no 'expected'"),
        ({"dataset": []}, "Did you mean 'data'"),
        ({"data": []}, "no rows"),
    ],
)
def test_a_mistake_is_one_early_message_with_its_place(arguments, message):
    with pytest.raises(EvaldecoError, match=rf"test_evaluate\.py:\d+: .*{message}"):
        run(**arguments)


def test_one_row_that_does_not_bind_is_that_rows_error():
    summary = run(lambda a, b: a, [({"a": 1, "b": 1}, 1), ({"a": 1}, 1), ({"a": 2, "b": 1}, 2)])
    assert [row.status for row in summary.results] == ["ok", "error", "ok"]


@pytest.mark.parametrize(
    ("answer", "scale", "score"),
    [
        (True, None, 1),
        (1 + 1e-9, None, 1),
        (-1e-9, None, 0),
        (4, (1, 5), 0.75),
        (500, (2000, 0), 0.75),
        (Score(0.5), None, 0.5),
        ({"score": 0.5}, None, 0.5),
        (SimpleNamespace(score=0.5), None, 0.5),
        (6, (1, 5), None),
        (10**400, None, None),
    ],
)
def test_what_a_scorer_may_return(answer, scale, score):
    assert run(scorers=scorer(lambda: answer, name="s", scale=scale)).score == score


def test_assume_skips_a_row_without_failing_it():
    def even_only(output):
        assume(output % 2 == 0)
        return Score(output < 4, {"seen": output})

    summary = run(scorers=[even_only, exact_match])
    assert summary.ok and summary.stats["even_only"].scored == 6
    assert summary.score == pytest.approx((2 / 6 + 1) / 2)
    assert summary.results[2].scores["even_only"] == {"score": 1, "metadata": {"seen": 2}}


def test_sync_code_runs_off_the_loop_as_many_at_once_as_concurrency():
    tasks, scorers = threading.Barrier(12), threading.Barrier(12)

    def task(n):
        tasks.wait(20)
        return asyncio.run(asyncio.sleep(0, n))

    def together(output, expected):
        scorers.wait(20)
        return asyncio.run(asyncio.sleep(0, output == expected))

    summary = run(task, scorers=together, concurrency=12)
    assert summary.ok and summary.score == 1


@pytest.mark.parametrize(("options", "limit"), [({}, 8), ({"concurrency": 3}, 3)])
def test_concurrency_bounds_trials_and_results_keep_dataset_order(options, limit):
    active, seen = set(), []

    async def task(n):
        active.add(n)
        seen.append(len(active))
        await asyncio.sleep(0.2 if n < limit else 0.001 * (n % 5))
        return n

    def done(output):
        active.remove(output)
        return 1

    summary = run(task, [(n, n) for n in range(60)], done, **options)
    assert max(seen) == limit
    assert [row.output for row in summary.results] == list(range(60))


def test_concurrency_1_runs_in_order_on_one_thread():
    connection, events = functools.cache(lambda: sqlite3.connect(":memory:")), []

    def task(n):
        events.append(("task", n))
        return connection().execute("SELECT ?", [n]).fetchone()[0]

    async def between(output):
        return 1

    def check(output):
        events.append(("score", connection().execute("SELECT ?", [output]).fetchone()[0]))
        return 1

    assert run(task, scorers=[between, check], concurrency=1).ok
    assert events == [(step, n) for n in range(12) for step in ("task", "score")]


def test_rows_are_streamed_and_a_reused_object_is_not_shared():
    read, lead = itertools.count(1), []

    def rows():
        shared = {}
        for n in range(6000):
            shared["n"], rows.count = n, next(read)
            yield shared, n

    def task(n):
        lead.append(rows.count - n)
        return n

    assert run(task, rows, concurrency=1).score == 1
    assert max(lead) < 3000


def test_a_trial_does_not_inherit_anothers_context():
    variable = contextvars.ContextVar("user", default=None)

    async def task(n):
        inherited = variable.get()
        variable.set(n)
        return inherited

    assert {row.output for row in run(task, concurrency=1).results} == {None}


def test_retries_are_off_by_default_and_recorded_when_on(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_DELAY", 0.001)
    calls = []

    def task(n):
        calls.append(n)
        return n if calls.count(n) > 2 else 1 / 0

    assert run(task).errors == len(calls) == 12
    calls.clear()
    summary = run(task, retries=5)
    assert (summary.score, summary.retries, summary.results[0].attempts) == (1, 24, 3)


def test_a_retry_waits_as_long_as_the_server_asks():
    starts = []

    def task(n):
        starts.append(time.monotonic())
        error = ConnectionError()
        error.response = SimpleNamespace(headers={"Retry-After": "0.7"})
        raise error

    assert run(task, NUMBERS[:1], retries=1).errors == 1
    assert starts[1] - starts[0] >= 0.69


def test_backoff_doubles_with_jitter_up_to_a_cap():
    for attempt, longest in ((1, 0.5), (3, 2), (20, 30)):
        delays = {retrying.retry_delay(attempt, ValueError()) for _ in range(50)}
        assert len(delays) > 1 and longest / 2 <= min(delays) and max(delays) <= longest


def test_the_rate_limit_spaces_calls_and_waiting_is_no_timeout():
    began, starts = time.monotonic(), []
    summary = run(lambda n: starts.append(time.monotonic()) or n, rate_limit=600, timeout=0.5)
    assert summary.ok
    assert all(start - began >= 0.099 * index for index, start in enumerate(sorted(starts)))


def test_an_object_that_equals_only_itself_still_matches():
    handler = Bot()
    assert (
        run(
            lambda n: [handler],
            [(1, [handler])],
            {"same": lambda output, expected: output == expected},
        ).score
        == 1
    )


def test_a_notebooks_relative_path_starts_at_the_working_directory(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"input": 1, "expected": 1}')
    names = {"evaluate": evaluate, "exact_match": exact_match}
    cell = "summary = evaluate('t', task=lambda n: n, data='rows.jsonl', scorers=exact_match)"
    exec(compile(cell, "/no/such/kernel/123.py", "exec"), names)
    assert names["summary"].score == 1


def test_a_call_that_blocks_after_many_quick_ones_holds_up_no_other():
    together = threading.Barrier(8)

    async def task(n):
        return n

    def sometimes_slow(output):
        return output < 2000 or together.wait(20) >= 0

    summary = run(task, [(n, n) for n in range(2008)], sometimes_slow)
    assert summary.ok and summary.score == 1


def test_tasks_that_never_wait_do_not_starve_one_that_does():
    ended = []

    async def task(n):
        for _ in range(3 * (n == 0)):
            await asyncio.sleep(0)
        ended.append(n)

    async def always(output):
        return 1

    run(task, [(n, n) for n in range(900)], always)
    assert ended.index(0) < 100


def test_against_rechecks_and_gates_a_summary_or_a_ref():
    evaluate("other", task=abs, data=NUMBERS, scorers=exact_match, note="unrelated")
    before = run(note="v")
    for against in (before, "v"):
        assert run(against=against).ok
        after = run(lambda n: n or -1, against=against)
        assert not after.ok and len(after.results[0].rechecks) == 10
        assert after.diff.evals[0].worst[0].standing == "confirmed"
        assert compare(against, after).rechecks.confirmed == 1
    with pytest.raises(EvaldecoError, match="has no eval 't'"):
        run(against="unrelated")
