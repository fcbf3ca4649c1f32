import itertools
import os
import time

from playwright.sync_api import expect

from tests.ui.conftest import serve, wait_until

GATED = """
    import pathlib, time
    from evaldeco import eval_case

    def even(output):
        return output % 2 == 0

    @eval_case(data=[{"input": n} for n in range(45)], scorers=[even], concurrency=1)
    def count(n):
        while n >= int(pathlib.Path("allowed").read_text() or 0):
            time.sleep(0.02)
        if n == 0:
            raise ValueError("zero")
        return n
"""

WATCHED = """
    from evaldeco import eval_case
    from evaldeco.scorers import exact_match
    from helper import answer

    eval_case(answer, data="rows.csv", scorers=[exact_match])
"""


def test_the_first_eval_shown_runs_and_the_page_fills_in(project, page):
    page.goto(serve(project, "ui"))
    assert not project.db.parent.exists()
    project.write("first.eval.py", page.locator("#first-eval").text_content())
    project.cli("run")
    expect(page.locator("#evals")).to_contain_text("capital")


def test_a_running_run_fills_in_and_keeps_scroll_focus_and_a_half_typed_note(project, page):
    project.write("count.eval.py", GATED)
    project.write("allowed", "20")
    run = project.start("run")
    page.goto(serve(project, "ui"))
    page.get_by_role("link", name="count", exact=True).click()
    rows = page.locator("#rows tbody tr")
    expect(rows).to_have_count(20)
    page.click(".cause summary")
    note = page.locator(".note input")
    note.press_sequentially("half a no")
    page.mouse.wheel(0, 400)
    wait_until(lambda: page.evaluate("scrollY") == 400)

    project.write("allowed", "30")
    expect(rows).to_have_count(30)
    expect(note).to_be_focused()
    expect(note).to_have_value("half a no")
    expect(page.locator(".cause pre")).to_be_visible()
    assert page.evaluate("scrollY") == 400

    run.kill()
    expect(page.locator("h1")).to_contain_text("Incomplete")
    page.keyboard.type("te\n")
    expect(page.locator("h1")).to_contain_text("half a note")


def test_a_note_stays_with_its_run_when_a_newer_one_arrives(project, page):
    project.write("count.eval.py", GATED)
    project.write("allowed", "99")
    first = project.json("run", "--json", exit=1)["run_id"]
    page.goto(serve(project, "ui"))
    page.locator(".note input").press_sequentially("mi")
    project.cli("run", "--limit", 2, exit=1)
    expect(page.locator("#runs tbody tr").first).to_contain_text("Partial: --limit 2")
    page.keyboard.type("ne\n")
    expect(page.locator("#toast")).to_have_text("Note saved")
    assert project.json("show", "mine")["run_id"] == first


def test_under_dev_the_page_follows_each_save_and_steers_the_reruns(project, page):
    second, hundredths = int(time.time()) + 600, itertools.count()

    def write_helper(word):
        """Every version has the same second, by which Python would take it for unchanged."""
        draft = project.write(".draft", f"def answer(question):\n    return {word}\n")
        os.utime(draft, (second, second + next(hundredths) / 100))
        draft.replace(project.root / "helper.py")

    def expect_run(number, place, text):
        expect(page.locator(place)).to_contain_text(text)
        expect(page.locator("#watch-state")).to_have_text("Watching")
        assert len(project.json("list")) == number

    write_helper("'one'")
    project.write("rows.csv", "input,expected\nfirst,one\n")
    project.write("qa.eval.py", WATCHED)
    page.goto(serve(project, "dev", "qa.eval.py"))
    expect(page.locator("#evals")).to_contain_text("1.000")
    page.get_by_role("link", name="answer", exact=True).click()
    expect_run(1, "#row-0", "Passed")

    write_helper("'two'")
    expect_run(2, "#row-0", "two")
    write_helper("'two")
    expect_run(3, ".notice", "SyntaxError")
    write_helper("'six'")
    expect_run(4, "#row-0", "six")
    project.write("rows.csv", "input,expected\nfirst,one\nsecond,six\n")
    expect_run(5, "#row-1", "Passed")

    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#watch-state")).to_have_text("Paused")
    write_helper("'ten'")
    expect(page.locator("#watch-state")).to_have_text("Paused, a change waits")
    assert len(project.json("list")) == 5
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#row-0")).to_contain_text("ten")
    page.get_by_role("button", name="Resume").click()
    expect_run(6, "#row-0", "ten")

    project.write("evaldeco.config.json", "{")
    expect(page.locator("#watch-problem")).to_contain_text("evaldeco.config.json")
