"""The change that broke a row is in view, and the row can be found and walked to."""

import re

import pytest
from playwright.sync_api import expect

EVALS = r"""
    import itertools, os
    from evaldeco import Score, eval_case, record_usage

    NEW = bool(os.environ.get("NEW"))
    WORDS = " ".join(f"word{n}" for n in range(4000))
    LINES = "".join(f"line {n}\n" for n in range(90))
    OUTPUTS = {
        "newline": ("Paris", "Paris\n"),
        "indent": ("if x:\n  go()", "if x:\n    go()"),
        "type": ("4", 4),
        "long": (WORDS, WORDS.replace(" word2000 ", " wrong ")),
        "lines": (LINES, LINES.replace("line 80\n", "line 80\nextra\n")),
    }

    def same(input, output):
        return output == OUTPUTS[input][0]

    @eval_case(data=[{"id": key, "input": key} for key in OUTPUTS], scorers=[same])
    def texts(key):
        return OUTPUTS[key][NEW]

    def safe(output):
        return Score(output != "unsafe", {"reason": f"it was {output}"})

    def helpful(output):
        return output != "curt"

    def short(output):
        return output != "curt"

    turns = itertools.cycle(["curt", "unsafe" if NEW else "fine", "crash"])

    @eval_case(data=[{"input": 0}], scorers=[safe, helpful, short], trials=3, concurrency=1)
    def trials(input):
        record_usage(model="m", input_tokens=1, output_tokens=1, cost=1)
        if (turn := next(turns)) == "crash":
            raise ValueError("down")
        return turn

    def row(n):
        return {"input": "vanilla\nice  cream" if n == 1 else f"scoop {n}", "topic": f"t{n // 2}",
                "release": f"1.{n % 12}", "address": "a\r\nb" if n < 4 else "c"}

    def served(output):
        return output

    @eval_case(data=[row(n) for n in range(139)], scorers=[served])
    def groups(input):
        return input != "scoop 138"
"""


@pytest.fixture(scope="module")
def changed(site):
    """The site, with `after` as the id of a run in which rows of two evals broke."""
    site.write("changes.eval.py", EVALS)
    site.before, site.after = (
        site.json("run", "changes.eval.py", "--json", env={"NEW": new}, exit=1)["run_id"]
        for new in ("", "1")
    )
    site.compare = f"{site.url}compare?from={site.before}&to={site.after}"
    site.groups = f"{site.url}runs/{site.after}?eval=groups"
    site.cli("export", "--format", "html", "--against", site.before, "-o", "changes.html")
    site.report = (site.root / "changes.html").as_uri()
    return site


@pytest.mark.parametrize("place", ["compare", "report"])
def test_each_kind_of_change_is_marked_in_view(changed, page, place):
    page.goto(getattr(changed, place))

    def after(name):
        return page.locator(".pair, .report-row").filter(has_text=name).first.locator(".after")

    expect(after("trials, row" if place == "compare" else "it was").locator(".value")).to_have_text(
        "unsafe"
    )
    expect(page.locator(".after", has_text="unsafe").locator("h3")).not_to_contain_text("Error")
    expect(after("newline").locator("[data-glyph=↵]")).to_have_count(1)
    expect(after("indent").locator("[data-glyph=·]")).to_have_count(4)
    expect(page.locator(".before", has_text='"4"').locator("mark")).to_have_text(['"', '"'])
    for name, word in [("long", "wrong"), ("lines", "extra")]:
        mark, box = after(name).locator("mark"), after(name).locator(".value")
        expect(mark).to_have_text(word)
        assert mark.bounding_box()["y"] - box.bounding_box()["y"] < 200
    before = page.locator(".before", has_text="line 80")
    assert "line 80" in before.inner_text() and "line 40" not in before.inner_text()
    before.locator("summary").first.click()
    assert "line 40" in before.inner_text()


def test_the_terminal_shows_those_changes_too(changed):
    said = changed.cli("diff", changed.before, changed.after, "--format", "table", exit=1).stdout
    assert [text for text in ('"Paris\\n"', '"4"', " wrong ", "unsafe") if text not in said] == []


def test_a_row_of_several_trials_gives_every_reason_and_the_whole_cost(changed, page):
    page.goto(f"{changed.url}runs/{changed.after}/rows/0?eval=trials&against={changed.before}")
    expect(page.locator(".output .value")).to_have_text("unsafe")
    expect(page.locator("#trials tbody")).to_contain_text(re.compile("was curt.*was unsafe", re.S))
    expect(page.locator("#details")).to_contain_text("$3.00, over 3 trials")


def test_rows_opened_from_compare_are_walked_across_evals_and_lead_back(changed, page):
    page.goto(changed.compare)
    names = page.locator(".pair h2").all_inner_texts()
    page.locator(".pair h2 a").nth(4).click()
    page.wait_for_load_state()
    page.keyboard.press("j")
    expect(page.locator("#place")).to_have_text("6 of 6 in Broke")
    expect(page.locator(".crumbs")).to_contain_text("trials")
    page.wait_for_load_state()
    page.keyboard.press("u")
    expect(page.locator(".pair h2")).to_have_text(names)


def test_search_reads_what_people_see_and_outlasts_a_click_on_a_tab(changed, page):
    page.goto(changed.groups)
    for text, count in [("topic", 0), ("Vanilla ice cream", 1), ("nice", 0), ("t69", 1)]:
        page.fill("#q", text)
        expect(page.locator("#tab-all")).to_have_text(f"All {count}")
    page.evaluate(
        """() => {
            q.value = "scoop 13";
            q.dispatchEvent(new Event("input", {bubbles: true}));
            document.getElementById("tab-failing").click();
        }"""
    )
    expect(page.locator("#tab-all")).to_have_text("All 10")
    page.wait_for_timeout(300)
    expect(page.locator("#tab-failing")).to_have_attribute("aria-current", "true")
    expect(page.locator("#q")).to_have_value("scoop 13")


def test_groups_lead_with_the_worst_and_filter_the_table_and_the_histogram(changed, page):
    names = page.locator(".groups .clip")
    page.goto(f"{changed.groups}&by=topic")
    expect(names.first).to_have_text("t69")
    names.last.click()
    expect(page.locator("#rows tbody tr")).to_have_count(2)
    expect(page.locator("#rows")).to_be_in_viewport()
    expect(page.locator(".histogram text")).to_have_text(["2"])

    page.select_option("#by", "release")
    expect(names).to_have_text([f"1.{n}" for n in range(12)])
    page.select_option("#by", "address")
    page.locator(".groups a", has_text="a b").click()
    expect(page.locator("#tab-all")).to_have_text("All 4")
    page.fill("#q", "scoop")
    expect(page.locator("#tab-all")).to_have_text("All 3")


def test_the_eval_page_counts_the_failing_tab_and_compares_neighbours(changed, page):
    page.goto(f"{changed.url}eval?name=texts")
    page.get_by_label(f"5 failing in {changed.after}").click()
    expect(page.locator("#rows tbody tr")).to_have_count(5)
    page.go_back()
    page.locator(".step line").click(force=True)
    expect(page.locator(".pair")).to_have_count(5)
    expect(page.locator("#verdict")).not_to_contain_text("error in trials")


def test_a_phone_shows_the_verdict_the_input_and_the_search_box(changed, page):
    width = 390
    page.set_viewport_size({"width": width, "height": 800})
    row = f"{changed.url}runs/{changed.after}/rows/1?eval=groups"
    for address, places in [
        (changed.report, [".report-row .sides > section", ".report-row .clip", ".answer"]),
        (row, ["#answer section", ".history .strong"]),
        (changed.groups, ["#q", ".answer"]),
        (changed.compare, [".before", ".after"]),
    ]:
        page.goto(address)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= width
        for place in places:
            assert page.locator(place).first.bounding_box()["width"] > 150, place
        for badge in page.locator(".scorers .badge").all():
            box = badge.bounding_box()
            assert box["x"] + box["width"] <= width
