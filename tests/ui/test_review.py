import json
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from evaldeco.records.labels import LABELS_FILE
from tests.conftest import Project
from tests.ui.conftest import serve
from tests.ui.test_serving import ask

REPLIES = """
    from evaldeco import Score, eval_case, log, record_usage

    def lenient(input):
        log(thought="the judge thinks aloud")
        return Score(input != 0, {"reason": "the judge has spoken"})

    def reply(number):
        record_usage(model="writer", input_tokens=1, output_tokens=1, cost=0.5)
        return f"<b>reply {number}</b>"

    for name in ("keys", "skips", "tabs", "picks", "outage"):
        eval_case(reply, name=name, data=[{"id": f"r{n}", "input": n} for n in range(4)],
                  scorers=[lenient])
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """One run and one server. Each test labels an eval of its own."""
    project = Project(tmp_path_factory.mktemp("desk"))
    project.write("replies.eval.py", REPLIES)
    project.cli("run")
    project.url = serve(project, "ui")
    yield project
    project.close()


def saved(project, name):
    labels = map(json.loads, project.lines(LABELS_FILE))
    return [(each["verdict"], each["comment"]) for each in labels if each["eval"] == name]


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def is_labelled(page, verdict):
    expect(page.locator("[aria-pressed=true]")).to_have_id(verdict)


def test_a_run_is_reviewed_by_keyboard_and_its_page_says_how_the_judge_did(desk, page):
    page.goto(f"{desk.url}runs/latest?eval=keys")
    expect(page.locator("#agreement")).to_have_count(0)
    with page.expect_navigation():
        page.click("#review")
    for _ in range(4):
        assert "the judge" not in page.content()
        expect(page.locator("main")).to_contain_text("writer")
        is_bad = page.locator(".output .value").inner_text() < "<b>reply 2"
        page.keyboard.press("f" if is_bad else "p")
        expect(page.locator("#judged")).to_contain_text("the judge has spoken")
        if is_bad:
            page.keyboard.type("c<i>just poor\n")  # Its letters are keys too.
        go(page, "j")
    page.get_by_role("link", name="See how the scorers agree").click()
    cells = ["1.000", "0.500", "0.50", "0.750", "0.500", "0.500"]
    expect(page.locator("#agreement > table td")).to_contain_text(cells)
    page.get_by_text("disagrees with 1 label").click()
    page.locator("#disagreements-1").get_by_text("<i>just poor").click()
    expect(page.locator("h1")).to_contain_text("r1")
    expect(page.locator("#label")).to_contain_text("<i>just poor")


def test_a_skipped_row_holds_the_sample_back_and_no_comment_is_dropped(desk, page):
    page.goto(f"{desk.url}review/latest?eval=skips")
    first = page.locator("h1").inner_text()
    page.keyboard.type("chard\nj")
    expect(page.locator("#toast")).to_contain_text("A comment is saved with its label")
    page.fill("#comment", "")
    page.keyboard.press("Escape")
    go(page, "j")
    page.keyboard.type("cfine\np")
    is_labelled(page, "pass")
    expect(page.locator("#progress")).to_contain_text("has 0 labels")
    page.locator("#progress a").click()
    expect(page.locator("h1")).to_have_text(first, use_inner_text=True)
    page.wait_for_load_state()
    page.keyboard.press("f")
    expect(page.locator("#progress")).to_contain_text("has 2 labels")
    assert saved(desk, "skips") == [("pass", "fine"), ("fail", "")]


def test_two_tabs_and_quick_keys_label_only_the_outputs_that_were_seen(desk, page, browser):
    with browser.new_page() as other:
        for tab in (page, other):
            tab.goto(f"{desk.url}review/latest?eval=tabs")
        held = []
        page.route("**/review/*", lambda route: held.append(route), times=1)
        with page.expect_navigation():
            page.keyboard.type("pjf")
            while not held:
                page.wait_for_timeout(10)
            held[0].continue_()
        other.keyboard.press("f")
        is_labelled(other, "fail")
    page.keyboard.press("p")
    expect(page.locator("#progress")).to_contain_text("has 2 labels")
    assert [verdict for verdict, _ in saved(desk, "tabs")] == ["pass", "fail", "pass"]
    go(page, "k")
    is_labelled(page, "fail")


def test_a_hand_picked_row_follows_its_list_and_stays_out_of_the_sample(desk, page, browser):
    with browser.new_page() as run_page:
        run_page.goto(f"{desk.url}runs/latest?eval=picks")
        page.goto(f"{desk.url}runs/latest/rows/1?eval=picks")
        go(page, "l")
        page.keyboard.press("f")
        expect(page.locator("#judged")).to_contain_text("1 disagrees")
        go(page, "j")
        expect(page.locator("h1")).to_have_text("Review row r2 Hand-picked")
        expect(run_page.locator("#agreement")).to_contain_text("1 labelled output, 0 in the random")


def test_a_label_that_cannot_be_saved_keeps_its_page_and_all_outlive_a_restart(desk, project, page):
    shutil.copytree(desk.db.parent, project.db.parent)
    url = serve(project, "ui")
    page.goto(f"{url}review/latest?eval=outage")
    page.keyboard.press("p")
    go(page, "j")
    project.close()
    page.keyboard.type("ckept\nfj")
    expect(page.locator("#toast")).to_contain_text("not saved")

    project.start("ui", "--port", urlsplit(url).port).stderr.readline()
    page.keyboard.press("f")
    expect(page.locator("#progress")).to_contain_text("has 2 labels")
    assert saved(project, "outage") == [("pass", ""), ("fail", "kept")]
    assert all("ERR_CONNECTION" in problem for problem in page.problems)
    page.problems.clear()

    project.write(LABELS_FILE, "nonsense")
    page.goto(f"{url}runs/latest")
    expect(page.locator("#agreement")).to_contain_text("labels.jsonl:1: this is not a label")
    expect(page.locator("#rows tbody tr")).to_have_count(4)


@pytest.mark.parametrize("path", ["/review/latest?row=0", "/runs/latest/rows/0/label"])
def test_another_site_or_a_bad_form_saves_no_label(desk, path):
    before = desk.lines(LABELS_FILE)
    assert ask(desk.url, path, "verdict=pass", Origin="http://site.example").status == 403
    assert ask(desk.url, path, "verdict=pass", Sec_Fetch_Site="cross-site").status == 403
    assert ask(desk.url, path, "verdict=maybe").status == 400
    assert ask(desk.url, path, f"verdict=pass&comment={'x' * 5001}").status == 400
    assert ask(desk.url, f"{path}{'&' if '?' in path else '?'}verdict=pass").status == 200
    assert desk.lines(LABELS_FILE) == before
