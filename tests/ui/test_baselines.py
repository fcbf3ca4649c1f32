"""The terminal, every page and the report compare a run with the same baseline."""

import re

import pytest
from playwright.sync_api import expect

from tests.ui.conftest import serve
from tests.ui.forked_cli import cli

PAIR_OF_EVALS = """
    import os
    from evaldeco import eval_case

    def right(output):
        return output

    for name in ("{name}_a", "{name}_b"):
        def task(n, mode=os.environ.get(name[-1].upper(), "")):
            if mode == "crash":
                raise ValueError("down")
            return not (mode == "worse" and n % 2)

        eval_case(lambda input, task=task: task(input), name=name,
                  data=[{{"input": n}} for n in range(12)], scorers=[right])
"""


@pytest.fixture
def run(site, request):
    """Run this test's own two evals, and return the run's id and what the terminal said."""
    name = f"t{request.node.location[1]}"
    file = site.write(f"{name}.eval.py", PAIR_OF_EVALS.format(name=name)).name

    def run(*arguments, **env):
        _, said = cli(site, "run", file, *arguments, **env)
        return re.search(r"[Rr]un (?:\S+ \()?([0-9a-f]{12})", said)[1], said

    return run


def expect_verdict(page, title, baseline=None):
    expect(page.locator("#verdict h2")).to_have_text(title)
    assert page.locator("#verdict .run-name").all_inner_texts()[1:] == [baseline] * bool(baseline)


def expect_everywhere(site, page, said, title, baseline):
    assert re.findall(r" vs (\S+)", said) == [baseline] * bool(baseline)
    assert cli(site, "export", "--format", "html", "-o", "report.html") == (0, "")
    report = (site.root / "report.html").as_uri()
    for address in (site.url, f"{site.url}runs/latest", f"{site.url}compare", report):
        page.goto(address)
        expect_verdict(page, title, baseline)


def test_narrower_crashed_and_unloaded_runs_are_passed_over(site, page, run):
    good, said = run()
    expect_everywhere(site, page, said, "No baseline", None)
    run("_a$")
    run("--limit", 2)
    run(A="crash", B="crash")
    site.cli("note", "latest", "crashed")
    run(site.write("broken.eval.py", "def (").name)
    site.cli("run", site.write("other.eval.py", PAIR_OF_EVALS.format(name="x")), "--note", "other")
    _, said = run(B="worse")
    expect_everywhere(site, page, said, "Regression", good)


def test_a_run_with_the_same_filter_is_a_baseline_and_new_evals_are_named(site, page, run):
    first, _ = run("_a$", "--limit", 10)
    _, said = run("--limit", 10, A="worse")
    expect_everywhere(site, page, said, "Regression", first)
    page.goto(site.url)
    expect(page.locator("#evals tbody tr", has_text="New")).to_contain_text("_b")


def test_a_chosen_baseline_stays_through_every_link(site, page, run):
    good, _ = run()
    worse, _ = run(A="worse")
    latest, _ = run(A="worse")
    page.goto(site.url)
    expect_verdict(page, "No regression", worse)
    expect(page.locator(f"#pick-against option[value='{latest}']")).to_have_count(0)
    permalink = page.get_by_role("link", name="Permalink").get_attribute("href")

    page.select_option("#pick-against", good)
    expect_verdict(page, "Regression", good)
    for link in ("Latest run", "Compare", "Overview", latest, "See what broke", "evaldeco"):
        page.get_by_role("link", name=link, exact=True).first.click()
        expect_verdict(page, "Regression", good)
    page.get_by_label("_a over time").first.click()
    page.locator("#runs").get_by_role("link", name=latest, exact=True).click()
    page.click("#row-1 a")
    expect(page.locator("h1")).to_contain_text("Broke")
    page.click(f"#history a:has-text('{good}')")
    page.click("#up")
    expect_verdict(page, "No baseline")

    page.get_by_role("link", name="Overview").click()
    page.select_option("#pick-against", "none")
    expect_verdict(page, "No baseline")
    site.cli("note", good, "moved")
    page.select_option("#pick-against", "")
    expect_verdict(page, "Regression", "moved")
    page.goto(site.url + permalink[1:])
    expect_verdict(page, "No regression", worse)


def test_pages_follow_the_file_that_a_run_was_gated_against(site, page, run):
    run()
    site.cli("export", "--format", "baseline", "-o", "gate.json")
    run(A="worse")
    _, said = run("--against", "gate.json", A="worse")
    expect_everywhere(site, page, said, "Regression", "gate.json")
    page.goto(f"{site.url}compare")
    page.locator(".pair h2 a").first.click()
    expect(page.locator("#change .before")).to_contain_text("A baseline file holds no outputs")


WATCHED = """
    import pathlib
    from evaldeco import eval_case

    def right(output):
        return output

    @eval_case(data=[{"input": n} for n in range(40)], scorers=[right])
    def qa(n):
        return n >= int(pathlib.Path("wrong.txt").read_text())
"""


@pytest.mark.parametrize("note", [None, "baseline"])
def test_under_dev_a_save_does_not_move_the_baseline(project, page, note):
    project.write("qa.eval.py", WATCHED)
    project.write("wrong.txt", "0")
    page.goto(serve(project, "dev", "qa", "--limit", 20, *(["--note", note] if note else [])))
    expect_verdict(page, "No baseline")
    first = note or page.locator("#verdict .run-name").inner_text()
    for runs, text in enumerate(["10", "10 "], start=2):
        expect(page.locator("#watch-state")).to_have_text("Watching")
        project.write("wrong.txt", text)
        expect(page.locator("#runs tbody tr")).to_have_count(runs)
        expect_verdict(page, "Regression", first)
    expect(page.locator("#watch-state")).to_have_text("Watching")
    assert re.findall(r" vs (\S+)", (project.root / ".server.log").read_text()) == [first] * 2


def test_pages_follow_the_baseline_and_the_gate_of_dev(project, page):
    project.write("qa.eval.py", WATCHED)
    for wrong, note in [("10", "old"), ("0", "new")]:
        project.write("wrong.txt", wrong)
        project.cli("run", "--note", note)
    project.write("wrong.txt", "11")
    page.goto(serve(project, "dev", "--against", "old", "--gate", "noise"))
    expect(page.locator("#watch-state")).to_have_text("Watching")
    said = (project.root / ".server.log").read_text()
    title = re.search(r"^(No regression|No verdict)", said, re.M)[1]
    expect_verdict(page, title, "old")
