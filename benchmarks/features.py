"""The cases without a target: each feature, small and large, beside a plain run."""

import csv
import json
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from secrets import token_hex

import openpyxl
import pyarrow
import yaml
from pyarrow import parquet

from benchmarks.environments import own_python
from benchmarks.measuring import Contender, Sample, Shell, check, watching_memory
from benchmarks.programs.workload import FILLER
from benchmarks.table import Line
from benchmarks.tools import Bench, Workload, evaldeco, latest_scores

SMALL, LARGE = 100, 10_000
SCORERS = (
    "exact_match contains levenshtein token_f1 regex one_of numeric valid_json json_match "
    "json_schema recall_at_k mrr ndcg tool_calls similarity judge"
)
WATCH_PATIENCE_SECONDS = 120

Prepare = Callable[[int], Contender]
"""Sets a feature up for so many rows."""


def evaluate(bench: Bench) -> Iterator[Line]:
    def prepare(rows: int) -> Contender:
        shell = _project(bench, "plain", rows)

        def run() -> Sample:
            sample = shell.run(own_python(), "features.py")
            check("evaluate", json.loads(shell.output), [rows, 1])
            return sample

        return run

    return _beside_plain(bench, {"`evaluate`, and reading its results": prepare})


def shapes(bench: Bench) -> Iterator[Line]:
    yield from _runs(bench, ["3 trials", "dict inputs", "dataclass inputs"])
    yield from _runs(bench, ["outputs of 100 kB", "images of 20 kB"], large=2000)


def language(bench: Bench) -> Iterator[Line]:
    features = ["3 scores from one scorer", "row checks", "a fixture", "credentials in .env"]
    return _runs(bench, [*features, "built-in metrics", "a user's metric"])


def gate(bench: Bench) -> Iterator[Line]:
    """Time `run --against` on an app whose rows move, from its start to its verdict."""

    def prepare(feature: str, rows: int) -> Contender:
        shell = _project(bench, feature, rows)
        baseline = Shell(shell.folder, {**shell.variables, "SIDE": "baseline"})
        evaldeco(baseline, "run", "--note", "first")

        def run() -> Sample:
            sample = evaldeco(shell, "run", "--against", "first")
            check(f"the rechecks of {feature}", "Rechecked" in shell.output, True)
            return sample

        return run

    kinds = ("scores of 0 or 1", "continuous scores", "built-in metrics", "a user's metric")
    return _beside_plain(
        bench, {f"`run --against`, {kind}": partial(prepare, f"flaky, {kind}") for kind in kinds}
    )


def scorers(bench: Bench) -> Iterator[Line]:
    return _runs(bench, SCORERS.split())


def formats(bench: Bench) -> Iterator[Line]:
    kinds = ("jsonl", "json", "csv", "tsv", "yaml", "xlsx", "parquet")
    return _runs(bench, [f"rows.{kind}" for kind in kinds])


def reuse(bench: Bench) -> Iterator[Line]:
    def prepare(command: str, rows: int) -> Contender:
        shell = _stored(bench, rows)
        return partial(_checked, shell, rows, *command.split(), "first")

    commands = ("rescore", "run --resume")
    return _beside_plain(bench, {f"`{each}`": partial(prepare, each) for each in commands})


def export(bench: Bench) -> Iterator[Line]:
    def prepare(format: str, rows: int) -> Contender:
        shell = _stored(bench, rows)
        evaldeco(shell, "show", "--full", "--limit", 1)
        row_id = json.loads(shell.output)["evals"][0]["results"][0]["id"]

        def run() -> Sample:
            sample = evaldeco(shell, "export", "--format", format)
            mark = f"{rows:,} rows" if format == "html" else row_id
            check(f"export {format}", mark in shell.output, True)
            return sample

        return run

    kinds = ("baseline", "csv", "junit", "html")
    return _beside_plain(bench, {f"`export --format {k}`": partial(prepare, k) for k in kinds})


def watch(bench: Bench) -> Iterator[Line]:
    def save_to_result(rows: int) -> Sample:
        shell = _project(bench, "plain", rows)
        with shell.start(own_python(), "-P", "-m", "evaldeco", "run", "--watch") as watcher:
            try:
                _await_complete_runs(shell, 1)
                time.sleep(1)  # Nobody saves the moment that a result appears.
                with watching_memory(watcher.pid) as readings:
                    began = time.perf_counter()
                    with (shell.folder / "workload.py").open("a") as source:
                        source.write("# edited\n")
                    _await_complete_runs(shell, 2)
                    seconds = time.perf_counter() - began
            finally:
                watcher.terminate()
        _check_perfect(shell, rows)
        return Sample(seconds, max(readings))

    title = "Save to result under `run --watch`"
    return _beside_plain(bench, {title: lambda rows: partial(save_to_result, rows)})


def _beside_plain(
    bench: Bench, features: Mapping[str, Prepare], large: int = LARGE
) -> Iterator[Line]:
    for rows in (bench.scaled(SMALL), bench.scaled(large)):
        contenders = {title: prepare(rows) for title, prepare in features.items()}
        times = bench.race({"plain": _running(bench, "plain", rows), **contenders})
        plain = times.pop("plain")
        for title, ours in times.items():
            result = f"{ours.seconds / plain.seconds:.2f}x the time"
            yield Line(f"{title}, {rows:,} rows", ours, {"a plain run": plain}, result)


def _runs(bench: Bench, features: Iterable[str], large: int = LARGE) -> Iterator[Line]:
    prepared = {f"`run`, {each}": partial(_running, bench, each) for each in features}
    return _beside_plain(bench, prepared, large)


def _running(bench: Bench, feature: str, rows: int) -> Contender:
    shell = _project(bench, feature, rows)

    def run() -> Sample:
        shutil.rmtree(shell.folder / ".evaldeco", ignore_errors=True)
        return _checked(shell, rows, "run")

    return run


def _project(bench: Bench, feature: str, rows: int) -> Shell:
    shell = bench.shell("features.py", Workload(rows), FEATURE=feature)
    if feature.startswith("rows."):
        _write_rows(shell.folder / feature, rows)
    elif feature == "credentials in .env":
        names = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DATABASE_PASSWORD")
        (shell.folder / ".env").write_text("".join(f"{name}={token_hex(24)}\n" for name in names))
    return shell


def _stored(bench: Bench, rows: int) -> Shell:
    shell = _project(bench, "plain", rows)
    _checked(shell, rows, "run", "--note", "first")
    return shell


def _checked(shell: Shell, rows: int, *arguments: str) -> Sample:
    sample = evaldeco(shell, *arguments)
    _check_perfect(shell, rows)
    return sample


def _check_perfect(shell: Shell, rows: int) -> None:
    found = {(count, round(mean, 4)) for count, mean in latest_scores(shell).values()}
    check(shell.variables["FEATURE"], found, {(rows, 1)})


def _write_rows(path: Path, count: int) -> None:
    texts = (f"{number:010} {FILLER}" for number in range(count))
    table = [("input", "expected"), *((text, text.upper()) for text in texts)]
    records = [dict(zip(table[0], row, strict=True)) for row in table[1:]]
    match path.suffix:
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, records)))
        case ".json":
            path.write_text(json.dumps(records))
        case ".yaml":
            path.write_text(yaml.safe_dump(records))
        case ".csv" | ".tsv":
            with path.open("w", newline="") as file:
                csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab").writerows(table)
        case ".xlsx":
            book = openpyxl.Workbook()
            for row in table:
                book.active.append(row)
            book.save(path)
        case ".parquet":
            parquet.write_table(pyarrow.Table.from_pylist(records), path)


def _await_complete_runs(shell: Shell, count: int) -> None:
    database = shell.folder / ".evaldeco" / "runs.db"
    deadline = time.monotonic() + WATCH_PATIENCE_SECONDS
    while _complete_runs(database) < count:
        if time.monotonic() > deadline:
            sys.exit(f"`run --watch` stored no run:\n{(shell.folder / '.stderr').read_text()}")
        time.sleep(0.005)


def _complete_runs(database: Path) -> int:
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            [(count,)] = connection.execute("SELECT count(*) FROM runs WHERE status = 'complete'")
    except sqlite3.OperationalError:  # The first run has not made it yet.
        return 0
    return int(count)


CASES = [evaluate, shapes, language, scorers, formats, gate, reuse, export, watch]
