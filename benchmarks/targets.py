"""The cases that have a target. Each yields its lines of the table."""

import json
import math
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from benchmarks.environments import PEERS, own_python, peer_program
from benchmarks.measuring import Sample, Shell, check
from benchmarks.programs.workload import DELAY
from benchmarks.table import Line, speedup
from benchmarks.tools import (
    PROGRAMS,
    Bench,
    Workload,
    evaldeco,
    ezvals,
    query_ezvals,
    run_evaldeco,
    run_ezvals,
    scores_in,
)

DECORATE = """
from evaldeco import dataset, eval_case, scorer

@eval_case
@dataset([("a", "A")])
@scorer(lambda output, expected: output == expected, name="same")
def shout(text): return text.upper()
"""
STORE_RUNS = """
import sys
from evaldeco import evaluate
from workload import answer, exact, pairs

for _ in range(int(sys.argv[1])):
    evaluate("bench", task=answer, data=[next(pairs())], scorers=[exact], save=True)
"""


def run_async(bench: Bench) -> Iterator[Line]:
    yield _throughput(bench, Workload(bench.scaled(10_000)), 5)


def run_async_large(bench: Bench) -> Iterator[Line]:
    yield _throughput(bench, Workload(bench.scaled(100_000)), 5)


def run_sync(bench: Bench) -> Iterator[Line]:
    yield _throughput(bench, Workload(bench.scaled(10_000), "sync"), 8)


def run_sdk(bench: Bench) -> Iterator[Line]:
    command = [own_python(), "-B", PROGRAMS / "instant_model.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            work = Workload(bench.scaled(2000), "sdk", model_url=server.stdout.readline().strip())
            times = bench.race(bench.everyone(work))
        finally:
            server.kill()
    title = f"`run`, {work.rows:,} rows through `AsyncOpenAI`, with tokens recorded"
    yield speedup(title, times, _fastest_peer(times), 1)
    yield speedup(title, times, "bare loop", 0.91)


def memory(bench: Bench) -> Iterator[Line]:
    limits = {bench.scaled(100_000): 100, bench.scaled(1_000_000): 250}
    times = bench.race({f"{rows:,} rows": bench.ours(Workload(rows)) for rows in limits})
    for (size, ours), limit in zip(times.items(), limits.values(), strict=True):
        result, met = f"{ours.megabytes:.0f} MB", ours.megabytes < limit
        yield Line(f"Peak memory, {size}", ours, {}, result, f"under {limit} MB", met)
    (fewer, small), (more, large) = times.items()
    growth = large.seconds / small.seconds
    result = f"{growth:.1f}x the time"
    yield Line(f"Growth to {more}", large, {fewer: small}, result, "linear: 11x", growth <= 11)


def latency(bench: Bench) -> Iterator[Line]:
    for task, concurrency in (("waiting", 200), ("blocking", 64)):
        work = Workload(bench.scaled(2000), task, concurrency)
        times = bench.race(bench.everyone(work) | {"start-up": bench.ours(Workload(3))})
        title = f"{work.rows:,} rows of 50 ms, {task}, at concurrency {concurrency}"
        ideal = math.ceil(work.rows / concurrency) * DELAY
        start_up, ours = times.pop("start-up"), times["evaldeco"]
        excess = (ours.seconds - start_up.seconds) / ideal - 1
        result = f"{excess:+.1%} on the ideal {ideal:.2f} s"
        yield Line(title, ours, {"start-up": start_up}, result, "within 10%", excess <= 0.1)
        yield speedup(title, times, _fastest_peer(times), 1)


def run_tiny(bench: Bench) -> Iterator[Line]:
    yield speedup("`run`, 3 rows", bench.race(bench.everyone(Workload(3))), "ezvals", 1)


def importing(bench: Bench) -> Iterator[Line]:
    run = Shell(bench.scratch).run
    contenders = {
        "evaldeco": partial(run, own_python(), "-c", DECORATE),
        "ezvals": partial(run, peer_program("ezvals"), "-c", "import ezvals"),
        "Python alone": partial(run, own_python(), "-c", "pass"),
    }
    yield speedup("`import evaldeco` and decorate", bench.race(contenders), "ezvals", 2)


def history(bench: Bench) -> Iterator[Line]:
    work, runs = Workload(bench.scaled(10_000)), bench.scaled(1000)
    one, many = (bench.shell("with_evaldeco.py", work) for _ in range(2))
    theirs = bench.shell("with_ezvals.py", work)
    many.run(own_python(), "-c", STORE_RUNS, runs - 1)
    for shell in (one, many):
        evaldeco(shell, "run")
    run_ezvals(theirs, work)

    def read(shell: Shell, command: str, stored: int) -> Sample:
        sample = evaldeco(shell, command)
        if command == "list":
            check("list", len(json.loads(shell.output)), min(stored, 20))
        else:
            work.check("show", scores_in(json.loads(shell.output)))
        return sample

    for command in ("list", "show"):
        times = bench.race(
            {
                "evaldeco": partial(read, many, command, runs),
                "with one run": partial(read, one, command, 1),
                "ezvals query": partial(query_ezvals, theirs, work),
            }
        )
        yield speedup(f"`{command}`, {runs:,} stored runs", times, "with one run", 0.9)
        yield speedup(f"`{command}`, {runs:,} stored runs", times, "ezvals query", 3)


def show_full(bench: Bench) -> Iterator[Line]:
    work, more = Workload(bench.scaled(10_000)), Workload(bench.scaled(100_000))
    small, large = (bench.shell("with_evaldeco.py", each) for each in (work, more))
    theirs = bench.shell("with_ezvals.py", work)
    run_evaldeco(small, work)
    run_evaldeco(large, more)
    run_ezvals(theirs, work)
    [saved] = theirs.folder.glob(".ezvals/sessions/*/*.jsonl")

    def show(shell: Shell, work: Workload) -> Sample:
        sample = evaldeco(shell, "show", "--full")
        run = json.loads(shell.output)
        work.check("show --full", scores_in(run))
        check("show --full", len(run["evals"][0]["results"]), work.rows)
        return sample

    def export() -> Sample:
        sample = ezvals(theirs, "export", saved, "--format", "json", "--output", "run.json")
        exported = json.loads((theirs.folder / "run.json").read_bytes())
        check("ezvals export", len(exported["results"]), work.rows)
        return sample

    times = bench.race(
        {
            "evaldeco": partial(show, small, work),
            "ezvals export": export,
            "large": partial(show, large, more),
        }
    )
    ours, fewer = times.pop("large"), times["evaldeco"]
    yield speedup(f"`show --full`, {work.rows:,} rows", times, "ezvals export", 2)
    growth, beside = ours.megabytes / fewer.megabytes, {f"{work.rows:,} rows": fewer}
    title, result = f"`show --full`, {more.rows:,} rows", f"{growth:.2f}x the memory"
    yield Line(title, ours, beside, result, "flat: 1.2x", growth <= 1.2)


def diff(bench: Bench) -> Iterator[Line]:
    work = Workload(bench.scaled(100_000))
    shell = bench.shell("with_evaldeco.py", work)
    run_evaldeco(shell, work, "--note", "before")
    evaldeco(replace(shell, variables=replace(work, wrong_every=2).variables), "run")

    def compare() -> Sample:
        sample = evaldeco(shell, "diff", "before", exit=1)
        broke = json.loads(shell.output)["evals"][0]["scorers"]["exact"]["broke"]
        check("diff", broke, len(range(2, work.rows, 4)))
        return sample

    peers = {name: each for name, each in bench.everyone(work).items() if name in PEERS}
    times = bench.race({"evaldeco": compare, **peers})
    title = f"`diff`, two runs of {work.rows:,} rows, beside running them once"
    yield speedup(title, times, _fastest_peer(times), 4)


def collection(bench: Bench) -> Iterator[Line]:
    shell, files = bench.shell("with_evaldeco.py", Workload(3)), bench.scaled(10_000)
    for number in range(files):
        module = shell.folder / "app" / f"package_{number // 20}" / f"module_{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(f"def function_{number}(value):\n    return value + 1\n\n\n" * 100)
    shell.run("git", "init")
    shell.run("git", "add", ".")
    shell.run("git", "-c", "user.name=b", "-c", "user.email=b@example.com", "commit", "-qm", "b")

    def collect() -> Sample:
        sample = evaldeco(shell, "run", "--dry-run", "--json")
        check("--dry-run", [each["name"] for each in json.loads(shell.output)["evals"]], ["bench"])
        return sample

    [ours] = bench.race({"evaldeco": collect}).values()
    title = f"`run --dry-run` in a repo of {files:,} Python files"
    yield Line(title, ours, {}, f"{ours.seconds:.2f} s", "under 0.5 s", ours.seconds < 0.5)


def workers(bench: Bench) -> Iterator[Line]:
    for rows, wanted in ((100, None), (600, 1.6)):
        work = Workload(bench.scaled(rows), "computing")
        contenders = {"evaldeco": bench.ours(work, "--workers", "2"), "1 process": bench.ours(work)}
        title = f"`run --workers 2`, {work.rows:,} CPU-bound rows"
        yield speedup(title, bench.race(contenders), "1 process", wanted)


def _throughput(bench: Bench, work: Workload, wanted: float) -> Line:
    times = bench.race(bench.everyone(work))
    title = f"`run`, {work.task} task, {work.rows:,} rows"
    return speedup(title, times, _fastest_peer(times), wanted)


def _fastest_peer(times: Mapping[str, Sample]) -> str:
    return min(PEERS, key=lambda peer: times[peer].seconds)


CASES = [
    run_async,
    run_async_large,
    run_sync,
    run_sdk,
    memory,
    latency,
    run_tiny,
    importing,
    history,
    show_full,
    diff,
    collection,
    workers,
]
