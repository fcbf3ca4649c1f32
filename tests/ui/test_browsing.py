import re
import shutil

import pytest
from playwright.sync_api import expect

from evaldeco.reports.wording import delta_text, p_text, score_text
from tests.conftest import REPO
from tests.ui.conftest import serve


def row_names(page):
    return page.locator("#rows tbody .whole-row .aside")


def test_from_home_to_a_broken_row_its_history_and_the_comparison(shop, page):
    latest = shop.json("show")
    page.goto(shop.url)
    expect(page.locator("#verdict h2")).to_have_text("Regression")
    expect(page.locator("#verdict")).to_contain_text("against v1")

    page.locator("#runs").get_by_role("link", name=latest["run_id"], exact=True).click()
    expect(page.locator("#rows .tabs a")).to_have_text(
        ["All 60", "Broke 3", "Fixed 1", "Failing 4", "Errors 1", "Flaky 0"]
    )
    page.click("#tab-broke")
    expect(row_names(page)).to_have_text(["q1", "q3", "q5"])
    expect(page.locator("#rows .outcome")).to_have_text(["Wrong", "Wrong", "Error"])

    page.get_by_role("cell", name="The total is unknown euros").first.click()
    expect(page.locator("#answer mark")).to_have_text(["unknown", "1"])
    newer, older = page.locator("#history li").all()
    expect(newer).to_contain_text("Broke")
    expect(newer).to_contain_text(latest["git"]["commit"][:7])
    older.click()
    expect(page.locator("h1")).to_contain_text("Passed")

    page.get_by_role("link", name="Compare").click()
    expect(page.locator(".pair h2")).to_have_text([f"totals, row q{n}" for n in (1, 3, 5)])
    expect(page.locator(".pair").first.locator("mark")).to_have_text(["1", "unknown"])
    page.click("#tab-fixed")
    expect(page.locator(".pair h2")).to_have_text(["totals, row q2"])


def test_a_note_written_in_the_page_is_a_ref(shop, project, page):
    shutil.copytree(shop.db.parent, project.db.parent)
    latest = project.json("show")["run_id"]
    page.goto(serve(project, "ui"))
    note = page.get_by_label(f"Note of run {latest}")

    note.fill("latest")
    note.press("Enter")
    expect(page.locator("#toast")).to_contain_text("cannot be a note")
    assert page.problems and all("400" in problem for problem in page.problems)
    page.problems.clear()

    note.fill("shorter prompt")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#verdict")).to_contain_text("shorter prompt against v1")
    assert project.json("diff", "v1", "shorter prompt", exit=1)["to"]["run_id"] == latest


def test_filters_live_in_the_address(shop, page):
    page.goto(f"{shop.url}runs/latest")
    page.click("#page-next")
    expect(row_names(page)).to_have_count(10)
    page.click("#tab-broke")
    expect(row_names(page)).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("shelf")
    expect(row_names(page)).to_have_text(["q5"])
    expect(page.locator("#q")).to_be_focused()

    page.reload()
    expect(page.locator("#q")).to_have_value("shelf")
    expect(row_names(page)).to_have_text(["q5"])
    page.go_back()
    expect(row_names(page)).to_have_count(10)
    expect(page.locator("#q")).to_have_value("")


def test_sorting_and_grouping_narrow_the_table(shop, page):
    page.goto(f"{shop.url}runs/latest")
    page.click("#sort-delta")
    expect(row_names(page).first).to_have_text("q1")
    page.click("#sort-delta")
    expect(row_names(page).first).to_have_text("q2")

    odd = page.locator("#breakdown a", has_text="odd")
    expect(odd).to_contain_text(f"{27 / 30:.3f}")
    expect(odd).to_contain_text("30 rows · 3 broke")
    page.get_by_label("4 rows from 0.0 to 0.1").click()
    expect(row_names(page)).to_have_text(["q50", "q1", "q3", "q5"])
    odd.click()
    expect(row_names(page)).to_have_text(["q1", "q3", "q5"])


def test_keys_walk_the_rows_of_the_tab(shop, page):
    page.goto(f"{shop.url}runs/latest/rows/1?tab=broke")
    for key, place in [("j", 2), ("ArrowRight", 3), ("k", 2)]:
        page.keyboard.press(key)
        expect(page.locator("#place")).to_have_text(f"{place} of 3 in Broke")
        page.wait_for_load_state()
    page.keyboard.press("u")
    expect(row_names(page)).to_have_count(3)


def test_a_row_shows_its_traceback_spans_costs_and_reasons(shop, page):
    page.goto(f"{shop.url}runs/latest/rows/5")
    expect(page.locator(".traceback")).to_contain_text('raise KeyError("no such shelf")')

    page.goto(f"{shop.url}runs/latest/rows/0")
    expect(page.locator("#answer .fields").first).to_contain_text("date(2026-01-02)")
    expect(page.locator("#timeline summary .clip")).to_have_text(["plan", "look up"])
    expect(page.locator("#calls tbody tr")).to_have_text(
        [re.compile(r"Task.*writer.*100.*10.*\$0\.50", re.S), re.compile(r"Judge.*\$0\.25", re.S)]
    )
    expect(page.locator("#logs")).to_contain_text("top")
    expect(page.locator("#scores dt")).to_be_hidden()
    page.click("#scores summary")
    expect(page.locator("#scores dt")).to_be_visible()


def test_a_flaky_chat_opens_on_its_worst_trial(shop, page):
    page.goto(f"{shop.url}runs/latest?eval=greeting&tab=flaky")
    page.click(".whole-row")
    expect(page.locator(".chat .role")).to_have_text(["system", "user"])
    expect(page.locator(".output .value")).to_have_text("go away")
    expect(page.locator("#trials .outcome")).to_have_text(["Passed", "Wrong", "Passed"])
    page.click("#trial-3")
    expect(page.locator(".output .value")).to_have_text("hi")


def test_a_point_of_the_chart_shows_its_values_and_opens_its_run(shop, page):
    page.goto(shop.url)
    page.get_by_label("totals over time").click()
    expect(page.locator(".point")).to_have_count(2)
    page.click("#only-versions")
    expect(page.locator(".point")).to_have_count(1)
    expect(page.locator(".chart .label, .versions li")).to_have_text(["1", "1 v1"])
    expect(page.locator(".chart .date")).to_have_text(page.locator("#runs time").inner_text())
    page.hover(".point")
    expect(page.locator(".readout")).to_be_visible()
    expect(page.locator(".readout")).to_contain_text(f"{58 / 60:.3f}")
    page.click(".point")
    expect(page.locator("h1")).to_have_text("v1")


def test_two_evals_of_one_run_are_compared_as_diff_does(shop, page):
    diff = shop.json("diff", "latest", "--evals", "greeting", "totals", exit=None)
    page.goto(f"{shop.url}runs/latest")
    page.get_by_role("link", name="Compare evals").click()
    expect(page.locator("#verdict")).to_contain_text("whole means are compared")
    expect(page.locator("#verdict dd").nth(1)).to_have_text(delta_text(diff["score_delta"]))
    page.select_option("#pick-from-eval", "totals")
    expect(page.locator("#verdict h2")).to_have_text("No baseline")


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_chosen_theme_outlasts_a_reload(shop, page, system):
    page.emulate_media(color_scheme=system)
    page.goto(shop.url)
    page.click("#theme")
    page.reload()
    other = "dark" if system == "light" else "light"
    expect(page.locator("html")).to_have_css("color-scheme", other)


def test_a_broken_gsm8k_row_is_one_click_from_home_with_the_numbers_of_diff(
    project, page, shared_data
):
    shutil.copy(REPO / "examples/gsm8k/replay.py", project.root)
    path = str(shared_data / "gsm8k/example_model_solutions.jsonl")
    for model in ("175b_verification", "6b_verification"):
        project.cli("run", env={"GSM8K_PATH": path, "GSM8K_MODEL": model})
    [change] = project.json("diff", project.json("list")[1]["run_id"], exit=1)["evals"]
    scorer, worst = change["scorers"]["correct"], change["worst"][0]
    moved = [delta_text(scorer["delta"]), str(scorer["broke"]), str(scorer["fixed"])]
    verdict = f"Regressed {p_text(scorer['p_value'])}"

    page.goto(serve(project, "ui"))
    expect(page.locator("#verdict dd")).to_have_text([score_text(scorer["to"]), *moved])
    page.click("#see-changes")
    expect(page.locator(".scorers td")).to_have_text(
        ["correct", score_text(scorer["from"]), score_text(scorer["to"]), *moved, verdict]
    )
    pair = page.locator(".pair").first
    assert pair.locator(".before .value").text_content() == worst["from"]["output"]
    assert pair.locator(".after .value").text_content() == worst["to"]["output"]

    page.get_by_role("link", name="Latest run").click()
    low, high = project.json("show")["evals"][0]["stats"]["correct"]["interval"]
    interval = f"{score_text(low)} to {score_text(high)}"
    expect(page.locator(".scorers td")).to_have_text(["0.390", "", interval, *moved, verdict])
    expect(page.locator(".tabs .total")).to_have_text(["1,319", "306", "79", "804", "0", "0"])
