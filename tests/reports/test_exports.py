from xml.etree import ElementTree

import pytest

from evaldeco.reports.document import line
from evaldeco.reports.markdown import markdown
from tests.evals import write_eval


def test_junit_skips_a_row_that_every_scorer_skipped(project):
    write_eval(
        project,
        """
        def above(limit):
            return lambda output: assume(output > limit) or True

        eval_case(lambda n: n, name="e", data=numbers(3), scorers={"a": above(0), "b": above(1)})
        """,
    )
    project.cli("run")
    [suite] = ElementTree.fromstring(project.cli("export", "--format", "junit").stdout)
    assert (suite.get("tests"), suite.get("skipped")) == ("3", "1")
    assert [[part.tag for part in case] for case in suite] == [["skipped"], [], []]


@pytest.mark.parametrize(
    ("text", "trigger"),
    [("www.x.test", "www."), ("(WWW.x.test)", "WWW."), ("GH-12", "GH-1"), ("gh-12", "gh-1")],
)
def test_markdown_breaks_what_github_would_link_and_shows_the_same(text, trigger):
    written = markdown([line(text)])
    assert trigger not in written
    assert written.replace("\u2060", "").strip() == text
