"""The main paths in Firefox. Playwright drives only its own build, so Mozilla's driver does it."""

import os
import shutil

import pytest
from marionette_driver import By, Keys, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException
from marionette_driver.marionette import Marionette

from tests.ui.conftest import serve

PREFERENCES = {
    "network.dns.disabled": True,  # The pages are at 127.0.0.1, and no other host is to be found.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.newtabpage.enabled": False,
}


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition, message):
        passing = (NoSuchElementException, StaleElementException)
        wait = Wait(self.driver, timeout=30, ignored_exceptions=passing)
        wait.until(lambda _: condition(), message=message)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.until(lambda: self.find(selector).click() or True, selector)

    def shows(self, selector, text):
        self.until(lambda: text in self.find(selector).text, f"{selector} lacks {text!r}")

    def type(self, keys):
        self.until(lambda: self.script("document.readyState") == "complete", "still loading")
        self.driver.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def script(self, expression):
        return self.driver.execute_script(f"return {expression}")


@pytest.fixture
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs firefox on PATH")
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=program,
        app="fxdesktop",
        port=0,
        headless=True,
        prefs=PREFERENCES,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=900)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_the_main_paths_work_in_firefox(shop, project, firefox):
    shutil.copytree(shop.db.parent, project.db.parent)
    firefox.driver.navigate(serve(project, "ui"))
    firefox.shows("#verdict h2", "Regression")
    background = "getComputedStyle(document.documentElement).backgroundColor"
    first_theme = firefox.script(background)
    firefox.click("#theme")
    assert firefox.script(background) != first_theme

    firefox.click(".top a[href^='/compare']")
    firefox.shows(".pair mark", "1")
    firefox.click("#tab-fixed")
    firefox.shows(".pair h2", "row q2")

    firefox.click(".top a[href^='/runs/latest']")
    firefox.click(".heading .note input")
    firefox.type(f"fox{Keys.ENTER}")
    firefox.shows("h1", "fox")
    project.cli("note", "fox", "from a shell")
    firefox.shows("h1", "from a shell")

    firefox.click("#tab-broke")
    firefox.shows("#rows .whole-row", "q1")
    firefox.type("/shelf")
    firefox.shows("#rows .whole-row", "q5")
    firefox.click("#rows .whole-row")
    firefox.shows("#answer", "no such shelf")
    firefox.shows("#history", "Broke")
    firefox.type("u")

    firefox.click("#review")
    firefox.shows("#judged", "hidden")
    firefox.type(f"cpoor{Keys.ENTER}f")
    firefox.shows("#progress", "has 1 label")
    firefox.type("j")
    firefox.shows("#judged", "hidden")
    firefox.type("u")
    firefox.click("#all-labels summary")
    firefox.shows("#all-labels", "poor")

    firefox.click("#scores a[href^='/eval']")
    firefox.shows("h1", "totals")
    assert firefox.find("main .chart svg").rect["width"] > 300
