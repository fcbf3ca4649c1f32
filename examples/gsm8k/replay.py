"""Replays four models' recorded answers to GSM8K (Cobbe et al. 2021, OpenAI; MIT licence).

GSM8K_PATH names example_model_solutions.jsonl from github.com/openai/grade-school-math.
GSM8K_MODEL is 6b_finetuning, 6b_verification, 175b_finetuning or 175b_verification.
"""

import json
import os
from functools import cache
from pathlib import Path

from evaldeco import dataset, eval_case, scorer


@cache
def recordings() -> dict[str, dict]:
    with Path(os.environ["GSM8K_PATH"]).open(encoding="utf-8") as lines:
        return {problem["question"]: problem for problem in map(json.loads, lines)}


def final_answer(solution: str) -> str | None:
    _, marker, answer = solution.rpartition("A:")
    return answer.strip().replace(",", "") if marker else None


@dataset
def problems():
    for question, problem in recordings().items():
        yield {
            "input": {"question": question, "show_work": True},
            "expected": final_answer(problem["ground_truth"]),
            "steps": problem["ground_truth"].count("\n"),
        }


@scorer
def correct(output: str, expected: str) -> bool:
    """The number after the last "A:" is the ground truth's."""
    return final_answer(output) == expected


@eval_case(name="gsm8k")
@dataset(problems)
@scorer(correct)
def solve(question: str, show_work: bool) -> str:
    model = os.environ.get("GSM8K_MODEL", "175b_verification")
    solution = recordings()[question][model]["solution"]
    return solution if show_work else solution.splitlines()[-1]
