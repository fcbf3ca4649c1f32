import os
import re
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import Project

expect.set_options(timeout=30_000)

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]

SHOP = """
    import os, time
    from datetime import date

    from opentelemetry import trace

    from evaldeco import Score, eval_case, log, record_usage

    NEW = bool(os.environ.get("NEW"))
    tracer = trace.get_tracer("shop")
    ROWS = [
        {"id": f"q{n}", "input": {"number": n, "day": date(2026, 1, 2)},
         "expected": f"The total is {n} euros", "parity": ["even", "odd"][n % 2]}
        for n in range(60)
    ]
    ROWS[7]["input"]["day"] = 'École "100%"'

    def right(output, expected):
        record_usage(model="judge", input_tokens=5, output_tokens=1, cost=0.25)
        return Score(output == expected, {"words": len(output.split())})

    @eval_case(data=ROWS, scorers=[right])
    def totals(number, day):
        with tracer.start_as_current_span("plan"), tracer.start_as_current_span("look up"):
            record_usage(model="writer", input_tokens=100, output_tokens=10, cost=0.5)
            log(shelf="top")
        if NEW and number == 5:
            raise KeyError("no such shelf")
        wrong = (1, 3, 50) if NEW else (2, 50)
        return f"The total is {'unknown' if number in wrong else number} euros"

    CHAT = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hello?"}]
    replies = iter(["hi", "go away", "hi"])

    @eval_case(data=[(CHAT, "hi")], scorers=[right], trials=3, concurrency=1)
    def greeting(messages):
        return next(replies)
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def serve(project, *arguments):
    """Start `ui` or `dev` on a free port, and return the address that it prints."""
    log = project.root / ".server.log"
    with log.open("w") as file:
        project.start(*arguments, "--port", 0, stdout=file, stderr=file)
    return wait_until(lambda: re.search(r"(http://\S+) \(Ctrl-C", log.read_text()))[1]


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A version, then a run in which q1, q3 and q5 broke and q2 was fixed. Tests only read it."""
    project = Project(tmp_path_factory.mktemp("shop"))
    project.write("shop.eval.py", SHOP)
    project.git("init", "--quiet")
    for message, arguments, env in [("Old", ["--note", "v1"], {}), ("New", [], {"NEW": "1"})]:
        project.git("commit", "--quiet", "--allow-empty", "-m", message)
        project.cli("run", *arguments, env=env, exit=len(env))
    project.url = serve(project, "ui")
    yield project
    project.close()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """Fails its test on a console error, which a CSP violation is, or a request to another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.problems = problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    local = ("http://127.0.0.1:", "file:")
    page.on("request", lambda sent: sent.url.startswith(local) or problems.append(sent.url))
    yield page
    # htmx logs these two whenever a poll gives way to a click.
    seen = [
        each for each in problems if not each.startswith(("htmx:sendAbort", "htmx:afterRequest"))
    ]
    page.context.close()
    assert not seen


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One project and one server for many tests. Each gives its evals names of their own."""
    project = Project(tmp_path_factory.mktemp("site"))
    project.git("init", "--quiet")
    project.url = serve(project, "ui")
    yield project
    project.close()
