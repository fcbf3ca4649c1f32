"""A classifier's metrics and confusion matrix, in a real browser."""

from playwright.sync_api import expect

from tests.ui.conftest import serve

CLASSIFIER = """
import os
from evaldeco import eval_case
from evaldeco.metrics import macro_f1, recall
from evaldeco.scorers import exact_match

RARE = "<b>fraud & co"
ROWS = [(n, RARE if n < 3 else "ok") for n in range(60)]

@eval_case(data=ROWS, scorers=exact_match, metrics=[macro_f1, recall(RARE)])
def classify(n):
    if os.environ.get("NEW"):
        return "I cannot say" if n == 0 else "ok"
    return RARE if n < 9 else "ok"
"""


def test_a_cell_of_the_confusion_matrix_opens_its_rows(project, page):
    project.write("classify.eval.py", CLASSIFIER)
    project.cli("run", "--note", "v1")
    project.cli("run", "--against", "v1", env={"NEW": "1"}, exit=1)
    url = serve(project, "ui").rstrip("/")
    page.goto(f"{url}/runs/latest")
    expect(page.locator("#verdict h2")).to_have_text("Regression")
    expect(page.locator("#scores .metric").last).to_contain_text("Regressed")
    expect(page.locator("#confusion tbody th")).to_have_text(["<b>fraud & co", "ok"])
    cells = ["0 -3", "2 +2", "1 +1", "0 -6", "57 +6", ""]
    expect(page.locator("#confusion tbody td")).to_have_text(cells)
    page.set_viewport_size({"width": 1280, "height": 1000})

    rows = page.locator("#rows tbody tr")
    page.get_by_label("Expected <b>fraud & co, predicted ok").click()
    expect(rows).to_have_count(2)
    page.get_by_label("Expected <b>fraud & co, predicted other").click()
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_contain_text(["I cannot say"])
    page.locator("#filters a").click()
    expect(rows).to_have_count(50)

    page.goto(f"{url}/compare")
    expect(page.locator("#scores tr", has_text="macro_f1")).to_contain_text("Regressed")
    page.goto(url)
    expect(page.locator("tr", has_text="classify").first).to_contain_text("Regressed")
    assert "macro_f1" in project.cli("export", "--format", "html").stdout


def test_the_reason_why_a_metric_failed_is_red(project, page):
    strict = "metric(macro_f1, threshold=1)"
    source = CLASSIFIER.replace("import eval_case", "import eval_case, metric")
    project.write("classify.eval.py", source.replace("[macro_f1,", f"[{strict},"))
    project.cli("run", exit=1)
    page.emulate_media(color_scheme="light")
    page.goto(f"{serve(project, 'ui').rstrip('/')}/runs/latest")
    expect(page.locator("#scores .metric .bad")).to_have_css("color", "rgb(194, 39, 45)")
