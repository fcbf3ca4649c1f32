"""Evals behave on workers as they do in one process."""

import shutil
from itertools import accumulate
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "gsm8k" / "replay.py"


def repeatable(value):
    if isinstance(value, dict):
        return {k: repeatable(v) for k, v in value.items() if k not in ("duration_ms", "attempts")}
    return [repeatable(each) for each in value] if isinstance(value, list) else value


def evals_of(project):
    evals = project.json("show", "--full")["evals"]
    return [
        {key: repeatable(e[key]) for key in ("name", "score", "stats", "results")} for e in evals
    ]


def test_gsm8k_gives_the_local_rows_and_scores_though_a_worker_is_killed(
    project, empty_cluster, shared_data, until
):
    data = {"GSM8K_PATH": str(shared_data / "gsm8k" / "example_model_solutions.jsonl")}
    doomed, _ = empty_cluster.add_workers(2, **data)
    shutil.copy(EXAMPLE, project.root)
    project.cli("run", "--trials", 3, env=data)
    local = evals_of(project)
    assert len(local[0]["results"]) == 1319

    # The doomed worker stalls in mid-run, until it is killed.
    with (project.root / "replay.py").open("a") as source:
        source.write(
            f"""
import time
_answer, _calls = final_answer, iter(range(10**6))
def final_answer(solution):
    if os.getppid() == {doomed.pid} and next(_calls) > 500:
        Path({str(project.root / "stalled")!r}).touch()
        time.sleep(600)
    return _answer(solution)
"""
        )
    run = project.start("run", "--trials", 3, "--dask", empty_cluster.address, env=data)
    until((project.root / "stalled").exists)
    doomed.kill()
    _, errors = run.communicate(timeout=60)
    assert run.returncode == 0, errors
    assert "rows will run again" in errors
    assert any(trial.get("attempts") == 2 for row in project.results() for trial in row["trials"])
    assert evals_of(project) == local


def test_every_feature_gives_the_local_result(project, cluster):
    project.write("pyproject.toml", "[tool.evaldeco]\ntimeout = 0.4\n")
    project.write("src/app/__init__.py", "GREETING = 'hello'")
    project.write("evals/one/helper.py", "NAME = 'one'")
    project.write("evals/two/helper.py", "NAME = 'two'")
    project.write(
        "evals/one/rich.eval.py",
        """
        import sys, time
        from dataclasses import dataclass
        from app import GREETING
        from evaldeco import eval_case, log, record_usage, trial_number
        from evaldeco.scorers import exact_match

        @dataclass
        class Question:
            text: str

        def logged(trace):
            return {"score": len(trace.logs) == 1, "metadata": {"nan": float("nan")}}

        @eval_case(
            data=[(Question(text), Question(text + "!")) for text in ("a", "б\\n", "\\ud800")],
            scorers=[exact_match, logged], params={"mark": ["!", "?"]}, trials=2,
        )
        def rich(question: Question, mark):
            print("noise", flush=True)
            log(greeting=GREETING, trial=trial_number())
            record_usage(model="m", input_tokens=3, output_tokens=4)
            return Question(question.text + mark)

        @eval_case(data=[{"input": n} for n in ("hang", "raise", "exit")], scorers=[logged])
        def troubled(how):
            if how == "hang":
                time.sleep(600)
            sys.exit(3) if how == "exit" else 1 / 0
        """,
    )
    for name in ("one", "two"):
        project.write(
            f"evals/{name}/late.eval.py",
            f"""
            from evaldeco import eval_case
            from evaldeco.scorers import exact_match

            @eval_case(name="late_{name}", data=[("x", "{name}")], scorers=[exact_match])
            async def late(text):
                import helper
                yield helper.NAME
            """,
        )
    project.cli("run", exit=1, cwd="evals")
    local = evals_of(project)
    assert {each["name"]: each["score"] for each in local} == {
        "late_one": 1,
        "late_two": 1,
        "rich[mark=!]": 1,
        "rich[mark=?]": 0.5,
        "troubled": 0,
    }
    for flags in (["--workers", 2], ["--dask", cluster.address]):
        project.json("run", "--json", *flags, exit=1, cwd="evals")
        assert evals_of(project) == local


def test_concurrency_and_rate_limit_hold_for_the_whole_run(project):
    project.write(
        "limits.eval.py",
        """
        import asyncio, os, time
        from evaldeco import eval_case

        options = {"data": [(n, n) for n in range(12)], "scorers": {"any": lambda output: 1}}

        @eval_case(concurrency=3, **options)
        async def crowded(number):
            began = time.time()
            await asyncio.sleep(0.1)
            return [os.getpid(), began, time.time()]

        calls = {}

        @eval_case(concurrency=12, rate_limit=1200, retries=1, **options)
        def paced(number):
            calls.setdefault(number, []).append(time.time())
            assert len(calls[number]) == 2
            return calls[number]
        """,
    )
    project.cli("run", "--workers", 2)
    crowded, paced = (
        [row["output"] for row in each["results"]]
        for each in project.json("show", "--full")["evals"]
    )
    assert len({pid for pid, _, _ in crowded}) == 2
    events = sorted(step for _, began, ended in crowded for step in ((began, 1), (ended, -1)))
    assert max(accumulate(change for _, change in events)) == 3
    starts = sorted(start for both in paced for start in both)
    assert len(starts) == 24
    # A limit for each worker, or one without the retries, would take half of this.
    assert starts[-1] - starts[0] > 23 * 0.05 * 0.8


def test_cached_calls_are_shared_with_local_runs(project, cluster):
    project.write(
        "cached.eval.py",
        """
        import os
        from evaldeco import cached, eval_case

        @cached(pure=True)
        def model(number):
            return os.urandom(8).hex()

        @eval_case(data=[(n, n) for n in range(4)], scorers={"any": lambda output: 1})
        def task(number):
            return model(number)
        """,
    )

    def outputs(*flags):
        project.cli("run", *flags)
        return [row["output"] for row in project.results()]

    local = outputs("--limit", 2)
    remote = outputs("--dask", cluster.address)
    assert remote[:2] == local
    assert outputs() == remote
    assert not set(outputs("--dask", cluster.address, "--no-cache")) & set(remote)


def test_resume_refuses_a_file_or_a_variable_that_a_worker_read(project, cluster):
    project.write("prompt.txt", "Be brief.")
    project.write(
        "reads.eval.py",
        """
        import os
        from evaldeco import eval_case

        @eval_case(data=[(1, 1)], scorers={"any": lambda output: 1})
        def task(number):
            return open("prompt.txt").read(), os.environ.get("STYLE")
        """,
    )
    resume = ("run", "--resume", "latest")
    project.cli("run", "--dask", cluster.address)
    project.cli(*resume)
    assert "variable STYLE" in project.cli(*resume, env={"STYLE": "kind"}, exit=2).stderr
    project.write("prompt.txt", "Be thorough.")
    assert "prompt.txt, which task" in project.cli(*resume, exit=2).stderr


def test_metrics_are_taken_and_rechecked_on_workers(project, cluster):
    source = """
    from evaldeco import eval_case
    from evaldeco.metrics import recall

    def flagged(outputs):
        return outputs.count(True) / len(outputs)

    rows, metrics = [(n, n < 2) for n in range(8)], [recall(True), flagged]
    eval_case(lambda n: n < {}, name="t", data=rows, scorers=dict(any=lambda: 1), metrics=metrics)
    """
    project.write("classes.eval.py", source.format(2))
    project.cli("run", "--note", "v1")
    project.write("classes.eval.py", source.format(1))
    run = project.json("run", "--dask", cluster.address, "--against", "v1", "--json", exit=1)
    assert [each["value"] for each in run["evals"][0]["metrics"].values()] == [0.5, 0.125]
    assert [each["regressed"] for each in run["diff"]["evals"][0]["metrics"].values()] == [True] * 2


def test_a_second_run_on_the_cluster_runs_the_edited_code_and_can_stop_early(project, cluster):
    project.write("app.py", "SHIFT = 0")
    project.write(
        "sums.eval.py",
        """
        import app
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        @eval_case(data=[(n, n) for n in range(500)], scorers=[exact_match])
        def task(number):
            return number + app.SHIFT
        """,
    )
    on_cluster = ["run", "--json", "--dask", cluster.address]
    assert project.json(*on_cluster, "--note", "good")["score"] == 1
    project.write("app.py", "SHIFT = 1")
    run = project.json(*on_cluster, "--against", "good", "--stop-early", exit=1)
    assert (run["score"], run["stopped_early"]) == (0, True)
    assert run["evals"][0]["total_tests"] < 100
