"""Whatever users' text holds, it is shown as typed, and keeps to the width of the window."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.conftest import Project
from tests.ui.conftest import serve

TEXT = "<script>alert(1)</script> {{7*7}} 3*3 $5 and $6"
QUOTED = "\"'><img src=x>"

EVAL = f"""
    import os
    from evaldeco import Score, eval_case, log

    TEXT, NEW = {TEXT!r}, bool(os.environ.get("NEW"))
    WIDE = "w" * 400

    def judge(output, expected):
        return Score(output == expected, {{TEXT: TEXT, WIDE: WIDE}})

    def task(input):
        log(said=TEXT)
        if NEW and input == TEXT:
            raise ValueError(TEXT)
        return WIDE if NEW else TEXT

    rows = [
        {{"id": TEXT, "input": {{TEXT: TEXT}}, "expected": TEXT, TEXT: TEXT}},
        {{"id": WIDE, "input": TEXT, "expected": TEXT, WIDE: WIDE}},
    ]
    eval_case(task, name=TEXT, data=rows, scorers={{TEXT: judge}})
    eval_case(task, name=WIDE, data=rows, scorers={{WIDE: judge}})
"""
OURS = urlencode({"eval": TEXT})
WIDE = urlencode({"eval": "w" * 400})


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("odd"))
    project.write("odd.eval.py", EVAL)
    project.cli("run", "--note", TEXT)
    project.cli("run", "--note", QUOTED + "w" * 400, env={"NEW": "1"}, exit=1)
    project.url = serve(project, "ui")
    yield project
    project.close()


def check_page(page):
    expect(page.locator("main script, main img")).to_have_count(0)
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 1280
    nameless = re.findall(
        r"^ *- (?:link|button|textbox|searchbox|combobox)(?::.*)?$",
        page.locator("body").aria_snapshot(),
        re.M,
    )
    assert not nameless


@pytest.mark.parametrize(
    "path, places",
    [
        ("", ["#verdict", "#evals"]),
        (f"eval?{urlencode({'name': TEXT})}", ["h1", "#runs"]),
        (f"eval?name={'w' * 400}", ["#runs"]),
        (f"runs/latest?{OURS}", [".scorers", ".cause", "#row-0", "#row-1", ".groups"]),
        (f"runs/latest?{WIDE}", ["#row-0"]),
        (
            f"runs/latest/rows/0?{OURS}",
            [".expected", ".before", "#scores dd", "#logs", "#metadata"],
        ),
        (f"runs/latest/rows/1?{WIDE}", [".output", ".traceback"]),
        ("compare", [".scorers", ".pair dt", ".pair dd", ".before"]),
    ],
    ids=["home", "eval", "wide eval", "run", "wide run", "row", "wide row", "compare"],
)
def test_pages(odd, page, path, places):
    page.goto(odd.url + path)
    for place in places:
        expect(page.locator(place).first).to_contain_text(TEXT)
    check_page(page)


def test_fields(odd, page):
    page.goto(odd.url)
    expect(page.locator(".note input").first).to_have_value(QUOTED + "w" * 400)
    expect(page.locator(".note input").last).to_have_value(TEXT)
    page.goto(f"{odd.url}runs/latest?{urlencode({'q': QUOTED, 'value': QUOTED, 'eval': QUOTED})}")
    expect(page.locator("#q")).to_have_value(QUOTED)
    check_page(page)


def test_the_report(odd, page):
    odd.cli("export", "--format", "html", "-o", "report.html")
    page.goto((odd.root / "report.html").as_uri())
    for place in ["#verdict", ".scorers", ".before", ".traceback", ".reasons dd"]:
        expect(page.locator(place).first).to_contain_text(TEXT)
    expect(page.locator("#verdict")).to_have_css("display", "flex")
    expect(page.locator("a, script, link")).to_have_count(0)
    check_page(page)
