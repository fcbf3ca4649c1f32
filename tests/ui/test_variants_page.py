"""The Variants page names the best, and leads to the rows on which two variants differ."""

from playwright.sync_api import expect

from tests.analysis.test_variants import BEST, MODELS, WORST


def test_from_the_best_variant_to_a_row_with_both_outputs(site, page):
    site.write("models.eval.py", MODELS)
    run_id = site.json("run", "models.eval.py", "--json")["run_id"]
    page.goto(f"{site.url}runs/{run_id}")
    names = page.get_by_label("Evals").get_by_role("link").all_inner_texts()
    assert len({name.rpartition(" ")[0] for name in names}) == 6
    page.get_by_role("link", name="Variants").click()

    family = page.get_by_label("support_agent", exact=True)
    expect(family.locator("h2")).to_have_text("Best: anthropic/claude-sonnet-4-5-20250929, long")
    expect(family).to_contain_text("The cheapest is anthropic/claude-sonnet-4-5-20251101, short")
    expect(family.locator(".badge")).to_have_text(["Best", *["Within noise"] * 3, "Worse", "Worse"])
    by_cost = family.locator("figure", has_text="cost a trial")
    best, worst = (by_cost.locator(f"a.{each} circle").first for each in ("best", "worse"))
    assert best.bounding_box()["x"] > worst.bounding_box()["x"]
    assert best.bounding_box()["y"] < worst.bounding_box()["y"]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    family.get_by_role("link", name="Compare with the best").last.click()
    verdict = "anthropic/claude-sonnet-4-5-20250929, long is better"
    expect(page.locator("#verdict h2")).to_have_text(verdict)
    text = page.locator("main").inner_text().lower()
    assert not any(word in text for word in ("regress", "broke", "fixed"))
    page.locator("article.pair h2 a").first.click()
    expect(page.locator("h1")).to_contain_text("Row")
    expect(page.locator(".before")).to_contain_text([BEST])
    expect(page.locator(".before")).to_contain_text("14 euros, says anthropic")
    expect(page.locator(".after")).to_contain_text([WORST])
    expect(page.locator(".after")).to_contain_text("Some euros, says gpt-4o-mini")
