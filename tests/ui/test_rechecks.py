"""The pages and the report show what rechecks found, and give the verdict that `run` gave."""

import re

import pytest
from playwright.sync_api import expect

APP = """
    import collections, os
    from evaldeco import eval_case

    NEW, calls = bool(os.environ.get("NEW")), collections.Counter()

    def right(output):
        return output.startswith("yes")

    def task(name):
        calls[name] += 1
        wrong = NEW and (name in ("broken", "doubted") or name == "shaky" and calls[name] == 1)
        return f"{'no' if wrong else 'yes'}, call {calls[name]}"

    def rows(*names):
        return [{"id": name, "input": name} for name in [*names, *"abcdefghijklmnop"]]

    trials = 1 if NEW else 5
    eval_case(task, name="firm", data=rows("shaky", "broken"), scorers=[right], trials=trials)
    eval_case(task, name="thin", data=rows("doubted"), scorers=[right])
"""
EVIDENCE = re.compile(r"right passed 5 of 5, now 0 of \d+")


@pytest.fixture(scope="module")
def rechecked(site):
    site.write("rechecked.eval.py", APP)
    site.cli("run", "rechecked.eval.py", "--note", "firm")
    said = site.cli("run", "rechecked.eval.py", "--against", "firm", env={"NEW": "1"}, exit=1)
    assert "Regression: 1 row confirmed broken" in said.stdout
    return site


def test_a_confirmed_row_leads_and_the_others_are_set_apart(rechecked, page):
    rechecked.cli("export", "--format", "html", "-o", "rechecked.html")
    for address in ((rechecked.root / "rechecked.html").as_uri(), rechecked.url):
        page.goto(address)
        expect(page.locator(".confirmed li")).to_contain_text(["firm, row broken"])
        expect(page.locator(".confirmed .evidence")).to_have_text(EVIDENCE)
        expect(page.locator(".figures div")).to_contain_text(["Broke1", "In doubt1", "Flaky1"])
        expect(page.locator("main")).not_to_contain_text("Within noise")
        if address.startswith("file:"):
            titles = ["firm: Broke", "firm: Flaky", "thin: In doubt"]
            expect(page.locator(".section h2")).to_contain_text(titles)
    page.click("#see-changes")
    expect(page.locator(".tabs a")).to_have_text(["Broke 1", "In doubt 1", "Flaky 1", "Fixed 0"])
    expect(page.locator(".pair .evidence")).to_have_text(EVIDENCE)
    page.get_by_role("link", name="Latest run").click()
    for tab, row in [("broke", "broken"), ("flaky", "shaky")]:
        page.click(f"#tab-{tab}")
        expect(page.locator("#rows tbody th")).to_have_text([re.compile(row)])


def test_a_rows_page_lists_its_rechecks_and_opens_one(rechecked, page):
    page.goto(rechecked.url)
    page.click(".confirmed a")
    expect(page.locator(".heading .evidence")).to_have_text(EVIDENCE)
    calls = int(page.locator(".heading .evidence").inner_text().split()[-1])
    expect(page.locator("#rechecks tbody tr")).to_have_count(calls - 1)
    page.click("#trial-2")
    expect(page.locator(".output")).to_contain_text(re.compile(r"a recheck.*call [2-9]", re.S))
    path = page.get_by_role("link", name="JSON").get_attribute("href")
    assert len(page.request.get(rechecked.url + path[1:]).json()["rechecks"]) == calls - 1
