"""An open page follows whatever happens to the runs, the config and the watcher."""

import signal
import sys

import pytest
from playwright.sync_api import expect

from tests.ui.conftest import serve

QUICK = """
    import os
    from evaldeco import eval_case

    def right(output):
        return output

    @eval_case(data=[{"input": 0}], scorers=[right])
    def qa(n):
        return not os.environ.get("WORSE")
"""

HUNG = """
    import os, time
    from evaldeco import eval_case

    def right(output):
        return output

    @eval_case(data=[{"input": n} for n in range(5)], scorers=[right], concurrency=1)
    def slow(n):
        while n == 2 and os.path.exists(".hang"):
            time.sleep(0.02)
        if n == 2 and os.path.exists(".crash"):
            time.sleep(0.2)
            os._exit(9)
        return True
"""


def test_pages_follow_first_runs_prunes_load_errors_and_the_config(project, page):
    def run(*arguments, **options):
        return project.json("run", "--json", *arguments, **options)["run_id"]

    url = serve(project, "ui")
    project.write("qa.eval.py", QUICK)
    page.goto(f"{url}runs/latest")
    expect(page.locator("h1")).to_have_text("No runs yet")
    page.problems.clear()  # The browser logs the 404.
    first = run()
    expect(page.locator("h1")).to_contain_text(first)

    page.locator(".note input").press_sequentially("half")
    second = run()
    expect(page.locator("#toast")).to_contain_text("Newer results are waiting")
    page.keyboard.press("Escape")
    expect(page.locator("h1")).to_contain_text(second)

    page.context.set_offline(True)
    page.locator(".note input").fill("kept")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("The note will be saved")
    page.context.set_offline(False)
    expect(page.locator("h1")).to_contain_text("kept")
    page.problems.clear()

    page.get_by_role("link", name="Compare", exact=True).click()
    page.select_option("#pick-from", first)
    page.wait_for_url(f"**from={first}*")
    third = run(env={"WORSE": "1"})
    expect(page.locator("#verdict")).to_contain_text(f"{third} against {first}")

    page.goto(f"{url}runs/{third}/rows/0")
    project.write("qa.eval.py", "def (")
    run(exit=None)
    expect(page.locator(".notice")).to_contain_text("SyntaxError")
    page.goto(f"{url}eval?name=qa")
    expect(page.locator(".notice")).to_contain_text("SyntaxError")

    page.goto(f"{url}runs/{third}")
    project.cli("prune", "--keep", 1)
    expect(page.locator("h1")).to_have_text("This page cannot be shown")
    project.write("evaldeco.config.json", '{"db_path": "other.db"}')
    expect(page.locator("main")).to_contain_text("Runs are read from other.db")


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
def test_a_hung_run_is_stopped_and_a_double_click_counts_once(project, page):
    state = page.locator("#watch-state")
    project.write("slow.eval.py", HUNG)
    project.cli("run")
    hang = project.write(".hang", "")
    page.goto(serve(project, "dev"))
    dev = project.started[-1]
    expect(page.locator("#verdict")).to_contain_text("2 of 5")
    page.get_by_role("button", name="Pause").dblclick(delay=100)
    page.get_by_role("button", name="Stop").click()
    expect(state).to_have_text("Paused")
    expect(page.locator("#verdict code")).to_contain_text("evaldeco run --resume")
    expect(page.locator(".caveats")).to_contain_text("3 not run")
    expect(page.locator("#watch-problem")).to_have_count(0)

    hang.unlink()
    crash = project.write(".crash", "")
    page.get_by_role("button", name="Run now").dblclick(delay=100)
    expect(page.locator("#watch-problem")).to_contain_text("exit code 9")
    expect(state).to_have_text("Paused")
    crash.unlink()
    project.cli("run", "--resume", "latest")
    expect(page.locator("#watch-problem")).to_have_count(0)
    expect(page.locator("#runs tbody tr")).to_have_count(4)

    project.write("evaldeco.config.json", '{"db_path": "other.db"}')
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    page.goto("about:blank")
    dev.send_signal(signal.SIGINT)
    assert dev.wait(60) == 130
