"""A row's history marks the run in which it really broke, and no other."""

import pytest
from playwright.sync_api import expect

from evaldeco import evaluate

RESCORED = """
    import os
    from evaldeco import eval_case
    from evaldeco.scorers import exact_match

    @eval_case(data=[("q", "right")], scorers=[exact_match])
    def rescored(input):
        return os.environ["ANSWER"]
"""


@pytest.fixture
def store(site, monkeypatch):
    monkeypatch.chdir(site.root)
    monkeypatch.setenv("EVALDECO_DB", str(site.db))

    def store(name, scores):
        for score in scores:
            scorers = {"judge": lambda output: float(output)}
            evaluate(name, data=[{"input": 0}], task=lambda _: score, scorers=scorers, save=True)  # noqa: B023

    return store


def marks(page):
    """Return the mark of each listed run, newest first."""
    return [
        "".join(entry.locator(".badge").all_inner_texts())
        for entry in page.locator("#history li:not(.gap)").all()
    ]


def test_rescoring_an_old_run_is_no_fix_and_shifts_no_blame(site, page):
    site.write("rescored.eval.py", RESCORED)
    old = site.json("run", "rescored.eval.py", "--json", env={"ANSWER": "right"})["run_id"]
    site.cli("run", "rescored.eval.py", env={"ANSWER": "wrong"})
    site.cli("rescore", old)
    site.cli("run", "rescored.eval.py", env={"ANSWER": "wrong"})
    page.goto(f"{site.url}runs/latest/rows/0")
    assert marks(page) == ["", "", "Broke", ""]
    expect(page.locator("#history li").nth(1)).to_contain_text(f"rescores {old}")


def test_a_fall_is_marked_across_a_run_in_which_the_judge_failed(site, page, store):
    store("judged", [1, "not a number", 0])
    page.goto(f"{site.url}runs/latest/rows/0")
    assert marks(page) == ["Broke", "", ""]


def test_jitter_is_not_marked_and_every_run_and_eval_stays_in_reach(site, page, store):
    store("long ago", [1])
    store("jitter", [0.94, 0.9] * 3 + [0.28, 0.32] * 8)
    page.goto(f"{site.url}runs/latest/rows/0")
    assert [mark for mark in marks(page) if mark] == ["Broke"]
    page.get_by_role("link", name="more runs").first.click()
    expect(page.locator("#history li")).to_have_count(22)
    page.goto(site.url)
    expect(page.locator("#evals")).to_contain_text("long ago")
