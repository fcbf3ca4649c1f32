"""Limits on cost and latency, a run's budget, and the calls of a simulated user."""

import asyncio
import subprocess
import sys
import time

import pytest

from evaldeco import EvaldecoError, cached, evaluate, record_usage, simulated_user

ROWS = [(n, n) for n in range(400)]


def right(output, expected):
    return output == expected


def judged(output, expected):
    record_usage(model="judge", cost=0.5)
    return output == expected


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("kind", ["instant", "sleeping", "async"])
def test_a_budget_overshoots_by_no_more_than_the_trials_in_flight(kind, concurrency):
    started = []

    def task(n):
        started.append(n)
        record_usage(model="m", cost=0.5)
        if kind == "sleeping":
            time.sleep(0.001)
        return asyncio.sleep(0.001, n) if kind == "async" else n

    summary = evaluate(
        "e", task=task, data=ROWS, scorers=[judged], budget=20, concurrency=concurrency
    )
    assert 20 <= len(started) < 20 + concurrency
    assert (summary.total_tests, summary.ok) == (len(started), False)


def test_a_budget_that_the_last_trial_spends_leaves_the_run_complete():
    assert evaluate("e", task=lambda n: n, data=ROWS[:4], scorers=[judged], budget=2).ok


def test_rechecks_count_against_a_budget():
    before = evaluate("e", task=lambda n: n, data=ROWS[:4], scorers=[judged], trials=5)
    options = {"data": ROWS[:4], "scorers": [judged], "against": before, "concurrency": 1}
    calls = []
    after = evaluate("e", task=lambda n: calls.append(n), budget=3, **options)
    assert (len(calls), after.total_tests, after.ok) == (6, 4, False)
    assert "incomplete" in after.diff.no_verdict[0]


def test_a_budget_that_cannot_be_kept_stops_the_run():
    def task(n):
        record_usage(model="unheard-of", input_tokens=1, output_tokens=1)

    summary = evaluate("e", task=task, data=ROWS, scorers=[right], budget=100, concurrency=1)
    assert (summary.total_tests, summary.ok) == (1, False)
    assert "made a call of unknown cost" in repr(summary)
    for bad in (0, -1, float("nan"), "5"):
        with pytest.raises(EvaldecoError, match="number of dollars"):
            evaluate("e", task=task, data=ROWS, scorers=[right], budget=bad)


@cached(pure=True)
def talk(n):
    with simulated_user():
        record_usage(model="user", cost=9)
    record_usage(model="app", cost=1)
    return n


def test_replayed_calls_are_not_paid_for_but_have_a_price_and_no_latency():
    def quick(duration_ms):
        return duration_ms < 60_000

    options = {"task": talk, "data": ROWS[:3], "concurrency": 1}
    assert evaluate("e", **options, scorers=[right], budget=15).total_tests == 2
    assert evaluate("e", **options, scorers=[right], budget=1).ok
    replayed = evaluate("e", **options, budget=1, max_cost=0.5, max_p95_ms=60_000, scorers=[quick])
    assert (replayed.usage.task.cost, replayed.usage.simulator.cost) == (3, 27)
    assert replayed.missed_limits == ["max_cost", "max_p95_ms"]
    assert "was not timed" in replayed.results[0].error


@pytest.mark.parametrize(
    ("usage", "limits", "missed"),
    [
        ({"cost": 0.1}, {"max_cost": 0.1, "max_p95_ms": 60_000}, None),
        ({"cost": 0.17}, {"max_cost": 0.1}, "$0.1700 a trial is over max_cost 0.1"),
        ({"input_tokens": 5}, {"max_cost": 100}, "max_cost cannot be checked"),
        (None, {"max_cost": 100}, "max_cost cannot be checked"),
        (None, {"max_p95_ms": 1}, "is over max_p95_ms 1"),
    ],
)
def test_limits_pass_only_on_what_was_measured(usage, limits, missed):
    def task(n):
        time.sleep(0.002)
        if usage:
            record_usage(model="unheard-of", **usage)
        return n

    summary = evaluate("e", task=task, data=ROWS[:3], scorers=[judged], trials=2, **limits)
    assert summary.ok == (missed is None)
    assert (missed or "") in repr(summary)


def test_a_simulated_user_is_no_part_of_the_apps_cost_or_latency():
    async def conversation(n):
        with simulated_user():
            await asyncio.sleep(0.3)
            await asyncio.to_thread(record_usage, model="user", cost=9)
        record_usage(model="app", cost=1)

    def seen(trace, duration_ms):
        models = [call.model for call in (*trace.usage, *trace.simulator_usage)]
        return {"score": models == ["app", "user"], "ms": duration_ms}

    began = time.perf_counter()
    summary = evaluate("e", task=conversation, data=ROWS[:4], scorers=[seen], max_cost=1)
    assert (summary.ok, summary.score, list(summary.models)) == (True, 1, ["app"])
    assert (summary.usage.task.cost, summary.usage.simulator.cost) == (4, 36)
    row = summary.results[0]
    assert row.scores["seen"].metadata["ms"] == row.duration_ms
    assert row.duration_ms <= 1000 * (time.perf_counter() - began - 0.3)


APP = """
    from evaldeco import eval_case, record_usage

    def judged(output, expected):
        record_usage(model="judge", cost=0.25)
        return output == expected

    @eval_case(data=[(n, n) for n in range(20)], scorers=[judged], concurrency=1, max_cost=1)
    def first(n):
        record_usage(model="m", cost=0.75)
        return n

    eval_case(first, name="second", data=[(1, 1)], scorers=[judged], max_cost=0.5)
"""


def test_a_run_that_its_budget_stopped_is_resumed_without_paying_twice(project):
    def paid(*arguments, exit=2):
        run = project.json(*arguments, "--json", exit=exit)
        return run["budget"]["paid"], [each["total_tests"] for each in run["evals"]]

    project.write("app.eval.py", APP)
    assert project.json("run", "--dry-run", "--json")["estimated_cost"] is None
    stopped = project.cli("run", "--budget", 5, exit=2).stdout
    assert "Stopped after paying $5.00 of a budget of $5.00" in stopped
    assert "evaldeco run --resume" in stopped
    assert "cost about $20.00, and unknown for 1 eval" in project.cli("run", "--dry-run").stdout

    assert paid("run", "--resume", "latest", "--budget", 15) == (15, [20, 0])
    assert paid("run", "--resume", "latest", "--budget", 15, exit=1) == (1, [20, 1])
    assert 'name="max_cost"' in (junit := project.cli("export", "--format", "junit").stdout)
    assert junit.count("<failure") == 1
    project.cli("note", "latest", "v1")
    estimate = project.json("run", "--dry-run", "--json", "--trials", 3)
    assert (estimate["estimated_cost"], estimate["estimated_seconds"] > 0) == (63, True)
    assert paid("rescore", "v1", "--budget", 1) == (1, [4, 0])
    assert paid("run", "--against", "v1", "--stop-early", "--budget", 3) == (3, [3, 0])

    command = [sys.executable, "-m", "pytest", "--evals", "--evals-budget", "2"]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True)
    assert b"2 failed" in done.stdout
    assert b"Stopped after paying $2.00" in done.stdout


def test_a_git_revisions_run_and_its_rechecks_share_the_budget(project):
    def calls(budget):
        (project.root.parent / log).write_text("")
        done = project.cli("run", "--against", "HEAD", "--budget", budget, exit=2)
        return len(project.lines(f"../{log}")), done.stdout + done.stderr

    log = f"{project.root.name}.log"
    app = f"""
        from evaldeco import record_usage

        def answer(n):
            with open({str(project.root.parent / log)!r}, "a") as file:
                file.write("call\\n")
            record_usage(model="m", cost=1)
            return n
    """
    project.write("app.py", app)
    project.write(
        "app.eval.py",
        """
        from app import answer
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        eval_case(answer, data=[(n, n) for n in range(5)], scorers=[exact_match], concurrency=1)
        """,
    )
    project.git("init", "--quiet")
    project.git("add", ".")
    project.git("commit", "--quiet", "-m", "Start")
    project.write("app.py", app.replace("return n", "return max(n, 2)"))
    made, said = calls(3)
    assert (made, "The run of HEAD did not finish" in said) == (3, True)
    made, said = calls(11)
    assert (made, "Stopped after paying $11.00" in said) == (11, True)
