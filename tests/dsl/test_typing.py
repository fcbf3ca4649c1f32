"""A user's file with every decorator form, under both type checkers."""

import json
import subprocess
import sys

import pytest

from tests.conftest import REPO

USERS_FILE = """
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, assert_type

from evaldeco import EvalSummary, Score, Trace, aevaluate, cached, dataset, define_config
from evaldeco import compare, eval_case, evaluate, load_run, metric, scorer
from evaldeco.metrics import macro_f1, recall
from evaldeco.scorers import exact_match, judge, numeric, regex

config = define_config(trials=2, db_path=Path("runs.db"), gate="noise")

@dataset
def bare() -> Iterator[dict[str, str]]:
    yield {"input": "a"}

@dataset(input=["a", "b"], expected="label")
async def with_options() -> AsyncIterator[dict[str, str]]:
    yield {"a": "a"}

@scorer
def short(output: str) -> bool:
    return len(output) < 9

@scorer(threshold=0.5, scale=(1, 5))
async def rated(output: str, trace: Trace) -> Score:
    return Score(3, {"steps": len(trace.logs)})

@scorer(scores=["accuracy", "tone"])
def graded(output: str) -> dict[str, float | Score]:
    return {"accuracy": 1, "tone": Score(0)}

def asserts(output: str, db: list[str]) -> None:
    assert output in db

def fresh_db() -> Iterator[list[str]]:
    yield []

quality = judge(criteria={"polite": "Is it polite?"}, model="m", threshold=1)

@cached
async def model(prompt: str, *, heat: float = 0) -> str:
    return prompt

@eval_case
@dataset(bare)
@scorer(short)
def plain(text: str, times: int = 1) -> str:
    return text * times

@scorer(rated, name="stars")
@eval_case(trials=3, tags=["slow"], params={"tone": ["dry", "warm"]})
@dataset("rows.csv", input="text")
@dataset([("a", "b")])
@with_options
@exact_match
@numeric(tolerance=0.1)
async def stacked(text: str, tone: str) -> int:
    return len(await model(text + tone, heat=1))

@metric(threshold=0.5)
def flagged(outputs: list[str]) -> float:
    return outputs.count("fraud") / len(outputs)

assert_type(flagged(["fraud"]), float)
eval_case(plain, name="classes", metrics=[macro_f1, recall("fraud", threshold=1), flagged])

class Bot:
    def answer(self, text: str) -> list[str]:
        return [text]

bound = eval_case(Bot().answer, data=bare.sample(3), scorers=[short, numeric, regex("a")])
eval_case(plain, name="named", data=[bare, "more.jsonl"], scorers={"brief": short})
eval_case(plain, scorers=[graded, asserts, quality], fixtures={"db": fresh_db})

async def main() -> None:
    assert_type(plain("a", times=2), str)
    assert_type(await stacked("a", tone="dry"), int)
    assert_type(bound("a"), list[str])
    assert_type(quality(output="a"), dict[str, Score])
    assert_type(short("a"), bool)
    assert_type(await rated("a", Trace()), Score)
    assert_type(evaluate("e", data=bare, task=plain, scorers=short, trials=2).score, float | None)
    assert_type(await aevaluate("e", data=bare, task=stacked, scorers=[rated]), EvalSummary)
    records: list[dict[str, Any]] = evaluate("e", task=plain).records()
    print(records)

    summary = evaluate("e", task=plain)
    row = summary.results[0]
    assert_type(row.duration_ms, float)
    assert_type(row.scores["short"].score, float | None)
    assert_type(load_run().evals[0].stats["short"].scored, int)
    assert_type(compare("v1").evals[0].worst[0].from_.error, str | None)
    print(row.output.upper(), row["output"], row.get("trace"), summary.stats["short"]["mean"])

    print(row.ouput)  # wrong
    eval_case(plain, fixtures={"db": fresh_db()})  # wrong
    plain(1)  # wrong
    await stacked("a")  # wrong
    await model("a", hot=1)  # wrong
    eval_case(plain, trials="3")  # wrong
"""
WRONG = {
    n for n, line in enumerate(USERS_FILE.lstrip().splitlines(), 1) if line.endswith("# wrong")
}


@pytest.fixture
def check(project):
    project.write("app.py", USERS_FILE)

    def check(*command):
        env = project.env | {"MYPYPATH": str(REPO)}
        command = [sys.executable, "-m", *command, "app.py"]
        return subprocess.run(
            command, cwd=project.root, env=env, capture_output=True, text=True
        ).stdout

    return check


def test_strict_mypy_finds_only_the_planted_mistakes(check):
    report = check("mypy", "--strict", "--follow-imports=silent", "--output=json")
    found = [json.loads(line) for line in report.splitlines()]
    assert {each["line"] for each in found if each["severity"] == "error"} == WRONG, report


def test_strict_pyright_finds_only_the_planted_mistakes(project, check):
    config = {"typeCheckingMode": "strict", "extraPaths": [str(REPO)]}
    project.write("pyrightconfig.json", json.dumps(config))
    report = check("pyright", "--outputjson", "--pythonpath", sys.executable)
    found = json.loads(report)["generalDiagnostics"]
    assert {each["range"]["start"]["line"] + 1 for each in found} == WRONG, report
