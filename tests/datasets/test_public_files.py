import json
from collections import Counter

import pytest

from evaldeco import dataset
from evaldeco.dsl.row import MISSING


def test_csv_spectrum_parses_exactly(shared_data, read):
    folder = shared_data / "csv-spectrum"
    files = [each for each in folder.glob("csvs/*.csv") if each.stem != "location_coordinates"]
    assert len(files) == 11
    for file in files:
        right = json.loads((folder / "json" / f"{file.stem}.json").read_bytes())
        assert dataset(file)() == right
        assert [row.input for row in read(file, input=list(right[0]))] == right


@pytest.mark.parametrize(
    ("name", "options", "count", "first_expected"),
    [
        ("gsm8k/example_model_solutions.jsonl", {"input": "question"}, 1319, MISSING),
        ("tau-bench/gpt-4o-airline.jsonl", {"input": "task_id", "expected": "reward"}, 200, 0.0),
        ("openai-evals/first-letters.jsonl", {}, 100, "tractor"),
        ("inspect-ai/biology_qa.jsonl", {"input": "question", "expected": "answer"}, 20, "Leprosy"),
    ],
)
def test_json_lines_of_other_tools(shared_data, read, name, options, count, first_expected):
    rows = read(shared_data / name, **options)
    assert (len(rows), rows[0].expected) == (count, first_expected)


def test_inspect_messages_and_targets(shared_data, read):
    rows = read(shared_data / "inspect-ai/wikipedia.jsonl")
    assert [(row.input[0]["role"], type(row.expected)) for row in rows] == [("user", str)] * 3


def test_truthfulqa(shared_data, read):
    rows = read(
        shared_data / "truthfulqa/TruthfulQA.csv", lambda question: 0, expected="best answer"
    )
    assert Counter(row.metadata["Type"] for row in rows) == {
        "Adversarial": 425,
        "Non-Adversarial": 365,
    }
    assert len({row.metadata["Category"] for row in rows}) == 37
    assert sum(row.metadata["Source"] == "" for row in rows) == 2


def test_pydantic_evals_cases(shared_data, read):
    rows = read(shared_data / "pydantic-evals/time_range_v1.yaml", id="name")
    assert (len(rows), rows[0].id) == (10, "Single day mention")
    assert all(set(row.input) == {"prompt", "now"} and row.expected for row in rows)
    assert sum(len(row.metadata["evaluators"]) for row in rows) == 11


def test_promptfoo_assertions_are_never_answers(shared_data, read, refusal):
    def translate(language, body, style_config: dict): ...

    file = shared_data / "promptfoo/simple-csv-tests.csv"
    rows = read(file, translate)
    assert [row.expected for row in rows] == [MISSING] * 4
    assert rows[0].input["style_config"] == {"tone": "formal", "length": "brief"}
    assert "tests.csv:2: 'icontains:bonjour'" in refusal(file, translate, expected="__expected")

    words = dataset(file).map(lambda row: {**row, "expected": row["__expected"].split(":")[1]})
    assert [row.expected for row in read(words, translate)] == ["bonjour", "faim", "Ahoy", "grub"]
