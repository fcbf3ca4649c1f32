"""How fast the UI answers with 1,000 runs stored, the latest of 100,000 rows.

Run `python -m benchmarks.web`. Each page gets a newly started server, so that its first request
finds nothing cached. "Whole" adds the request with which a large page fills itself in.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter
from urllib.request import Request, urlopen

from evaldeco import evaluate
from evaldeco.scorers import contains

REPEATS = 5
SMALL_ROWS = 50
WORDS = [f"{stem}{end}" for stem in ("sum", "cost", "pay", "hour", "week") for end in range(400)]


def store_run(rows: int, seed: int, note: str | None = None) -> None:
    """Inputs of about 200 characters and outputs of about 400, of which 3 in 10 are wrong."""

    def data() -> Iterator[dict[str, object]]:
        random = Random(0)
        for number in range(rows):
            question = f"Question {number}: {' '.join(random.choices(WORDS, k=25))}"
            yield {"input": question, "expected": f"A: {number}.", "topic": f"topic {number % 12}"}

    def task(question: str) -> str:
        random = Random(f"{seed} {question}")
        answer = question.split()[1].rstrip(":") if random.random() < 0.7 else "unknown"
        return f"{' '.join(random.choices(WORDS, k=50))}\nA: {answer}."

    evaluate("qa", data=data, task=task, scorers=[contains], save=True, note=note)


def fill(folder: Path, runs: int, rows: int) -> None:
    with chdir(folder):
        for seed in range(runs - 2):
            store_run(SMALL_ROWS, seed, "small" if seed == 0 else None if seed % 20 else f"v{seed}")
        store_run(rows, -1, "large")
        store_run(rows, -2)


@contextmanager
def server(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "evaldeco", "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http://[^/]+", process.stderr.readline())[0]
        finally:
            process.terminate()


def fetch(url: str, *, as_the_page: bool = False) -> tuple[float, bool]:
    """Milliseconds, and whether the page came whole."""
    began = perf_counter()
    with urlopen(Request(url, headers={"HX-Request": "true"} if as_the_page else {})) as response:
        html = response.read()
    return (perf_counter() - began) * 1000, b'data-revision=""' not in html


def report(name: str, url: str) -> None:
    first, whole = fetch(url)
    rest = 0 if whole else fetch(url, as_the_page=True)[0]
    again = median(fetch(url)[0] for _ in range(REPEATS))
    print(f"| {name} | {first:.0f} | {first + rest:.0f} | {again:.0f} |", flush=True)


def measure(folder: Path, rows: int, baseline: str) -> None:
    run = f"/runs/latest?against={baseline}"
    pages = {
        "Home": f"/?against={baseline}",
        "Eval": "/eval?name=qa",
        "Run": run,
        "Row": f"/runs/latest/rows/{rows // 2}?against={baseline}",
        "Compare": f"/compare?from={baseline}",
    }
    from_the_run_page = {
        "Broke tab": "tab=broke",
        "Last page": f"page={rows}",
        "Sort by change": "sort=delta",
        "Search, one hit": f"q=Question+{rows - 1}:",
        "Search, no hit": "q=zebra",
        "Search, in many outputs": "q=unknown",
        "Search, beyond ASCII": "q=%C3%A9cole",
    }
    print(
        f"\n| Against the {baseline} baseline (ms) | First | Whole | Repeated |\n|---|---|---|---|"
    )
    for name, path in pages.items():
        with server(folder) as address:
            report(name, address + path)
            if path == run:
                for action, query in from_the_run_page.items():
                    report(f"Run, then: {action}", f"{address}{run}&{query}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EVALDECO_DB"] = str(folder / "runs.db")
        fill(folder, options.runs, options.rows)
        print(f"Baselines: small has {SMALL_ROWS} rows, large has {options.rows:,}.")
        for baseline in ("small", "large"):
            measure(folder, options.rows, baseline)


if __name__ == "__main__":
    main()
