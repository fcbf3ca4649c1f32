"""Searching, long histories, and runs too large to compare while the browser waits."""

import re

import pytest
from playwright.sync_api import expect

from evaldeco import evaluate
from evaldeco.config import find_project
from evaldeco.scorers import exact_match
from evaldeco.store.browsing import StoredRows
from evaldeco.store.history import open_history
from evaldeco.ui import standalone
from evaldeco.ui.app import create_app
from evaldeco.ui.settings import Settings
from evaldeco.ui.visit import PROMPT_SCORES
from tests.ui.conftest import serve


@pytest.fixture
def store(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("EVALDECO_DB", str(project.db))

    def store(numbers, task=abs, **options):
        data = [(number, number) for number in numbers]
        evaluate("sums", data=data, task=task, scorers=[exact_match], save=True, **options)

    return store


@pytest.mark.parametrize(
    "name, text, positions",
    [
        ("totals", "UNKNOWN", {1, 3, 50}),
        ("totals", "q59", {59}),
        ("totals", "keyerror", {5}),
        ("totals", 'éCOLE "1', {7}),
        ("totals", "%", {7}),
        ("totals", "odd", set(range(1, 60, 2))),
        ("totals", "t_tal", set()),
        ("totals", "É*", set()),
        ("totals", "duration_ms", set()),
        ("greeting", "go away", {0}),
        ("greeting", "scores", set()),
    ],
)
def test_search_finds_what_people_see_and_no_more(shop, name, text, positions):
    with open_history(shop.db) as history:
        assert StoredRows(history.data(history.latest()), name).matching(text) == positions


def test_a_large_run_shows_its_first_rows_at_once_and_then_the_rest(project, store, page):
    numbers = range(PROMPT_SCORES // 2 + 1)
    store(numbers, note="v1")
    store(numbers, lambda number: number if number != 4000 else -1)
    response = page.goto(serve(project, "ui") + "runs/latest")
    assert "Comparing…" in response.text() and 'id="row-0"' in response.text()
    expect(page.locator("#tab-broke")).to_have_text("Broke 1")
    assert "Comparing…" not in page.reload().text()


def test_a_long_history_keeps_the_run_at_which_the_row_broke(store):
    store([5, 7], note="first")
    for number in range(1, 24):
        # The row moves about, and one run lacks it.
        rows = [5] if number == 3 else [7, 5] if number % 2 else [5, 7]
        store(rows, (lambda n: 0) if number >= 10 else abs, note=f"v{number}")
    html = create_app(Settings(find_project())).test_client().get("/runs/latest/rows/0").text
    history = html.partition('<ol class="history">')[2].partition("</ol>")[0]
    assert re.findall(r"\bv\d+\b|first|Broke|\d+ more runs", history) == [
        *(f"v{number}" for number in range(23, 15, -1)),
        *["5 more runs", "v10", "Broke", "v9", "7 more runs", "first"],
    ]


@pytest.mark.parametrize("limit, value, shown", [("MAX_ROWS", 3, 3), ("MAX_BYTES", 1, 1)])
def test_a_report_past_its_limit_keeps_the_broken_rows(
    project, store, monkeypatch, limit, value, shown
):
    store(range(10), note="v1")
    store(range(10), lambda number: number if number != 8 else "the wrong one")
    monkeypatch.setattr(standalone, limit, value)
    with open_history(project.db) as history:
        data, baseline = history.data(history.latest()), history.data(history.by_note("v1"))
        html = b"".join(standalone.html_chunks(data, baseline, "threshold")).decode()
    assert html.count('class="report-row"') == shown
    assert "the wrong one" in html
    assert f"{10 - shown} more rows did not fit" in html


def test_a_report_takes_files_for_either_run(shop, tmp_path):
    baseline, shown = tmp_path / "baseline.json", tmp_path / "shown.json"
    shop.cli("export", "v1", "--format", "baseline", "-o", baseline)
    shown.write_text(shop.cli("show", "--full").stdout, encoding="utf-8")
    for run, against, verdict in [
        (shown, baseline, "Regression"),
        (baseline, shown, "No regression"),
    ]:
        html = shop.cli("export", run, "--format", "html", "--against", against).stdout
        assert f"<h2>{verdict}</h2>" in html
        assert "A baseline file holds no outputs." in html
        assert "The total is unknown euros" in html
