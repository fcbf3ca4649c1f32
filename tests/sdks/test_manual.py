"""The pages of the manual that need a vendor's SDK run here."""

import os

import pytest

from tests.conftest import REPO
from tests.manual.pages import NEED_SDKS, needs_shell_tools, run_examples


@needs_shell_tools
@pytest.mark.parametrize("page", NEED_SDKS, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(project, tmp_path_factory, page):
    # The commands that a page starts are held to loopback too.
    startup = tmp_path_factory.mktemp("startup")
    (startup / "sitecustomize.py").write_text("import tests.sdks.loopback\n")
    project.env["PYTHONPATH"] = os.pathsep.join([str(startup), str(REPO)])
    run_examples(project, page)
