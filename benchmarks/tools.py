"""How each tool runs a workload, and how its scores are checked."""

import compileall
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.environments import own_python, peer_program
from benchmarks.measuring import Contender, Sample, Shell, check, race

PROGRAMS = Path(__file__).parent / "programs"
EZVALS_SCORES = "SELECT key, count(*) AS count, avg(value) AS mean FROM scores GROUP BY key"


@dataclass(frozen=True)
class Workload:
    """See programs/workload.py."""

    rows: int
    task: str = "async"
    concurrency: int = 16
    wrong_every: int = 4
    model_url: str = ""

    @property
    def variables(self) -> dict[str, str]:
        workload = f"{self.rows} {self.task} {self.concurrency} {self.wrong_every}"
        return {"WORKLOAD": workload, "MODEL_URL": self.model_url}

    def check(self, tool: str, scores: dict[str, Any]) -> None:
        """`scores` holds a count and a mean for each scorer."""
        right = 1 - len(range(0, self.rows, self.wrong_every)) / self.rows
        found = {name: (count, round(mean, 4)) for name, (count, mean) in scores.items()}
        check(tool, found, {"exact": (self.rows, round(right, 4)), "same_length": (self.rows, 1)})


@dataclass(frozen=True)
class Bench:
    """What a case is given."""

    scratch: Path
    repeats: int
    scale: float

    def scaled(self, size: int) -> int:
        return max(round(size * self.scale), 3)

    def race(self, contenders: dict[str, Contender]) -> dict[str, Sample]:
        return race(contenders, self.repeats)

    def shell(self, program: str, work: Workload, **variables: str) -> Shell:
        """A new project that holds one of the programs."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for name in ("workload.py", program):
            shutil.copy(PROGRAMS / name, folder)
        (folder / "evaldeco.config.json").write_text("{}")
        compileall.compile_dir(folder, quiet=1)
        return Shell(folder, work.variables | variables)

    def ours(self, work: Workload, *flags: str) -> Contender:
        return partial(run_evaldeco, self.shell("with_evaldeco.py", work), work, *flags)

    def everyone(self, work: Workload) -> dict[str, Contender]:
        def script(program: str, python: Path) -> Contender:
            return partial(_run_script, self.shell(program, work), work, python, program)

        return {
            "evaldeco": self.ours(work),
            "braintrust": script("with_braintrust.py", peer_program("braintrust")),
            "ezvals": partial(run_ezvals, self.shell("with_ezvals.py", work), work),
            "pydantic-evals": script("with_pydantic_evals.py", peer_program("pydantic-evals")),
            "bare loop": script("with_bare_loop.py", own_python()),
        }


def evaldeco(shell: Shell, *arguments: object, exit: int = 0) -> Sample:
    return shell.run(own_python(), "-P", "-m", "evaldeco", *arguments, exit=exit)


def ezvals(shell: Shell, *arguments: object) -> Sample:
    return shell.run(peer_program("ezvals", "ezvals"), *arguments)


def run_evaldeco(shell: Shell, work: Workload, *flags: str) -> Sample:
    shutil.rmtree(shell.folder / ".evaldeco", ignore_errors=True)
    sample = evaldeco(shell, "run", *flags)
    work.check("evaldeco", latest_scores(shell))
    with closing(sqlite3.connect(shell.folder / ".evaldeco" / "runs.db")) as database:
        [(stored,)] = database.execute("SELECT count(*) FROM eval_results")
    check("evaldeco's database", stored, work.rows)
    if work.model_url:
        [shown] = json.loads(shell.output)["evals"]
        check("evaldeco's tokens", shown["usage"]["task"]["output_tokens"], 20 * work.rows)
    return sample


def latest_scores(shell: Shell) -> dict[str, tuple[int, float]]:
    evaldeco(shell, "show")
    return scores_in(json.loads(shell.output))


def scores_in(run: dict[str, Any]) -> dict[str, tuple[int, float]]:
    [shown] = run["evals"]
    means = shown["average_scores"]
    return {name: (shown["stats"][name]["scored"], mean) for name, mean in means.items()}


def run_ezvals(shell: Shell, work: Workload) -> Sample:
    shutil.rmtree(shell.folder / ".ezvals", ignore_errors=True)
    sample = ezvals(shell, "run", "with_ezvals.py", "--quiet", "--concurrency", work.concurrency)
    query_ezvals(shell, work)
    return sample


def query_ezvals(shell: Shell, work: Workload) -> Sample:
    sample = ezvals(shell, "query", EZVALS_SCORES, "--json")
    work.check("ezvals", {s["key"]: (s["count"], s["mean"]) for s in json.loads(shell.output)})
    return sample


def _run_script(shell: Shell, work: Workload, python: Path, program: str) -> Sample:
    (shell.folder / "bare.db").unlink(missing_ok=True)
    sample = shell.run(python, program)
    work.check(program, json.loads(shell.output.splitlines()[-1]))
    return sample
