import datetime
import enum
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

import pydantic
import pytest

from evaldeco.dsl.row import MISSING, Row


@pytest.mark.parametrize(
    ("record", "task", "options", "row"),
    [
        ({"Inputs": 1, " IDEAL": 2, "x": 3}, lambda q: 0, {}, Row(1, 2, None, {"x": 3})),
        ({"input": 1, "q": 2}, lambda q: 0, {}, Row(1, MISSING, None, {"q": 2})),
        ({"Q": 1, "Expected Output": None}, lambda q, k=1: 0, {}, Row(1, None, None, {})),
        ({"Q": 1, "K": 2}, lambda q, k=1: 0, {}, Row({"q": 1, "k": 2}, MISSING, None, {})),
        ({"k": 2}, lambda q=0, k=1: 0, {}, Row({"k": 2}, MISSING, None, {})),
        (
            {"input": 1, "k": 2},
            lambda input, k: 0,
            {},
            Row({"input": 1, "k": 2}, MISSING, None, {}),
        ),
        ({"id": 1, "q": 2}, lambda id, q: 0, {}, Row({"id": 1, "q": 2}, MISSING, 1, {})),
        ({"q": 1, "expected": 2}, lambda q, expected=0: 0, {}, Row(1, 2, None, {})),
        ({"input": 1, "metadata": {"a": 2}}, lambda q: 0, {}, Row(1, MISSING, None, {"a": 2})),
        (
            {"TEXT": 1, "Target": 2, "Key": "k"},
            lambda text, target: 0,
            {"input": ["Text", "target"], "id": "key"},
            Row({"text": 1, "target": 2}, MISSING, "k", {}),
        ),
        (
            {"input": 1, "target": 2, "label": 3},
            lambda q: 0,
            {"expected": "Label", "id": "input"},
            Row(1, 3, 1, {"target": 2}),
        ),
    ],
)
def test_columns_come_from_options_then_usual_names_then_the_task(record, task, options, row, read):
    before = dict(record)
    assert read([record], task, **options) == [row]
    assert record == before


def test_a_missing_column_names_the_row_and_what_was_found(refusal):
    message = refusal(
        [{"text": 1, "label": 2}, {"text": 1, "lable": 2}], input="text", expected="label"
    )
    assert "conftest.py:" in message and "row 2: expected= names the column 'label'" in message
    assert "Did you mean 'lable'?\nColumns found: 'text', 'lable'." in message


def test_the_task_never_gets_the_expected_column(refusal):
    assert "'target' is the expected" in refusal([{"text": 1, "target": 2}], lambda text, target: 0)


@pytest.mark.parametrize(
    "text", ["icontains:a", "not-contains: a", "similar(0.8):a", "is-json", "llm-rubric: is kind"]
)
def test_assertion_syntax_is_refused_unless_it_is_meant(text, read, refusal):
    for expected in (text, [text]):
        assert "promptfoo assertion" in refusal([("q", expected)])
        assert read([("q", expected)], literal_expected=True)[0].expected == expected


@pytest.mark.parametrize("text", ["Answer: 4", "python", "12:30", "https://a.example", "is-a"])
def test_ordinary_answers_are_not_assertions(text, read):
    assert read([("q", text)])[0].expected == text


class Tone(enum.Enum):
    CALM = "calm"


@dataclass
class Point:
    x: int


class Order(pydantic.BaseModel):
    due: datetime.date


def taking(annotation):
    def task(value: annotation): ...

    return task


def one_cell(text):
    return 'value,expected\n"{}",1\n'.format(text.replace('"', '""'))


@pytest.mark.parametrize(
    ("annotation", "cell", "value"),
    [
        *[(kind, "007", "007") for kind in (str, Any, int | str, "Unknown", Literal["a"], range)],
        (int, " 007", 7),
        (int, "12.0", 12),
        (Annotated[int | None, "note"], "", None),
        (int | float, "1e3", 1000.0),
        (Decimal, "1.10", Decimal("1.10")),
        (bool, "Yes", True),
        (bool, "FALSE", False),
        (Literal[1, 2], "2", 2),
        (datetime.date, "2024-01-02", datetime.date(2024, 1, 2)),
        *[
            (datetime.date, cell, datetime.date(2026, 3, 4))
            for cell in ("2026/03/04", "4 Mar 2026", "March 4th, 2026", "2026-03-04 00:00:00")
        ],
        (datetime.date, "25.03.2026", datetime.date(2026, 3, 25)),
        (datetime.datetime, "4-Mar-2026 12:05 AM", datetime.datetime(2026, 3, 4, 0, 5)),
        (datetime.time, "9:30 pm", datetime.time(21, 30)),
        *[(float, cell, 1200.0) for cell in ("1,200.00", "1 200", "1'200.0")],
        (int, "−1,200,000", -1200000),
        (Decimal, "1,200.00", Decimal("1200.00")),
        *[(list[str], cell, ["a", "it's"]) for cell in ("""['a', "it's"]""", """['a' "it's"]""")],
        (dict[str, Any], "{'a': None}", {"a": None}),
        (Point, "{'x': 1}", Point(1)),
        (PurePath, "a.png", PurePath("a.png")),
        (Tone, "Calm", Tone.CALM),
        (list[str], '["a"]', ["a"]),
        (tuple[int, ...], "[1]", (1,)),
        (dict[str, Any], '{"a": 1}', {"a": 1}),
        (Point, '{"x": 1}', Point(1)),
        (Order, '{"due": "2024-01-02"}', Order(due=datetime.date(2024, 1, 2))),
    ],
)
def test_a_cell_takes_the_annotated_type(annotation, cell, value, read, save):
    [row] = read(save("a.csv", one_cell(cell)), taking(annotation))
    assert (row.input, type(row.input), row.expected) == (value, type(value), "1")


@pytest.mark.parametrize(
    ("annotation", "cell"),
    [
        *[(int, cell) for cell in ("1.5", "1.000", "1,000", "")],
        *[(float, cell) for cell in ("12,5", "1,200", "1,20.5", "1.200,50")],
        *[(datetime.date, cell) for cell in ("4 Mar 26", "2026/13/04", "2026-03-04 09:30")],
        *[(list[str], cell) for cell in ("[a, b]", "['a' ... 'z']", "[open('x')]")],
        (datetime.time, "13:00 PM"),
        (Decimal, "n/a"),
        (bool, "maybe"),
        (datetime.date, "01/02/2024"),
        (list[str], '"a"'),
        (Point, '{"x": "a"}'),
        (Order, "{}"),
    ],
)
def test_a_cell_that_does_not_fit_names_its_line(annotation, cell, refusal, save):
    message = refusal(save("a.csv", one_cell(cell)), taking(annotation))
    assert "a.csv:2: the task's parameter value" in message and repr(cell) in message


def test_a_blank_cell_takes_the_default(read, save):
    def task(q: str, k: int = 5): ...

    rows = read(save("a.csv", "q,k\n1,\n2,3\n"), task)
    assert [row.input for row in rows] == [{"q": "1", "k": 5}, {"q": "2", "k": 3}]


def test_documents_follow_annotations_and_rows_in_code_do_not(read, save):
    def task(q: str, at: Point, k: int): ...

    file = save("a.jsonl", '{"input": {"q": 42, "at": {"x": 1}, "k": "3"}}')
    assert read(file, task)[0].input == {"q": "42", "at": Point(1), "k": 3}
    assert read([{"input": "3"}], taking(int))[0].input == "3"


def test_an_expected_cell_takes_the_return_type_if_it_can(read, save):
    def task(input) -> int: ...

    rows = read(save("a.csv", "input,expected\na,4\nb,unsure\n"), task)
    assert [row.expected for row in rows] == [4, "unsure"]


class Upload(pydantic.BaseModel, frozen=True):
    files: list[Path]


def test_a_relative_path_starts_at_its_data_file(read, save):
    def task(page: Path, upload: Upload) -> Path: ...

    page = save("page.txt", "")
    cells = f"page.txt;{{'files': ['page.txt', {str(page)!r}]}}"
    file = save("a.csv", f"page;upload;expected\n{cells};page.txt\n{cells};a name.txt\n")
    first, second = read(file, task)
    paths = [first.input["page"], *first.input["upload"].files, first.expected]
    assert [path.samefile(page) for path in paths] == [True] * 4
    assert second.expected == Path("a name.txt")
