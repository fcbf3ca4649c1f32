"""`evaldeco bisect`, through the real command line and real repositories."""

import html
import re
import shlex

from evaldeco.config import Project
from evaldeco.ui.app import create_app
from evaldeco.ui.settings import Settings


def rows_by_subject(found):
    return {each["subject"]: [row["id"] for row in each["rows"]] for each in found["first_bad"]}


def test_rows_that_broke_at_different_commits_are_told_apart(simple):
    latest = simple.json("run", "--json", "--note", "good")["run_id"]
    simple.app(1, 2)
    first = simple.commit("Break two")
    simple.write("app.py", "import no_such_module")
    unloadable = simple.commit("Break the import")
    simple.app(1, 2, 5)
    second = simple.commit("Break another")
    simple.app(1, 2, 5, 7)
    state = simple.state()

    found = simple.json("bisect", "good", "--json")
    assert rows_by_subject(found) == {
        "Break two": ["r1", "r2"],
        "Break another": ["r5"],
        "Uncommitted changes": ["r7"],
    }
    commits = [(each["commit"], each["skipped"]) for each in found["first_bad"]]
    assert commits == [(first, []), (second, [unloadable]), (None, [])]
    assert found["first_bad"][0]["author"] == "Test <test@example.com>"
    row = found["first_bad"][0]["rows"][0]
    assert (row["before"]["output"], row["after"]["output"]) == (1, -1)
    assert "no_such_module" in found["unloadable"][unloadable]
    assert found["end_calls"] == 12
    assert simple.state() == state
    assert simple.json("show")["run_id"] == latest
    assert "Give GOOD first" in simple.cli("bisect", "main", "good", exit=2).stderr


def test_a_clean_working_tree_is_not_counted_as_a_commit(simple):
    simple.git("tag", "good")
    simple.app(1)
    simple.commit("Break one")
    progress = simple.cli("bisect", "good").stderr
    assert "Searching 1 commit and the working tree for 1 broken row." in progress
    assert "Uncommitted" not in progress


def test_the_search_goes_into_a_merged_branch(simple):
    simple.git("tag", "good")
    simple.git("switch", "--quiet", "--create", "feature")
    simple.app(4)
    guilty = simple.commit("Break on a branch")
    simple.commit("Go on")
    simple.git("switch", "--quiet", "main")
    simple.write("notes.txt", "")
    simple.commit("Meanwhile")
    simple.git("merge", "--quiet", "--no-edit", "feature")

    report = simple.cli("bisect", "good", "main", "--eval=answer", "--where=id=r4").stdout
    assert f"First bad commit: {guilty[:10]} Break on a branch" in report
    assert "before    4\n  after     -1" in report


def test_a_branch_that_lacks_a_fix_is_not_blamed(simple):
    simple.app(4)
    simple.commit("Ship a fault")
    simple.git("branch", "feature")
    simple.app()
    simple.commit("Mend it")
    simple.git("switch", "--quiet", "feature")
    simple.commit("Work on something else")
    assert "Not broken on this branch" in simple.cli("bisect", "main", exit=2).stdout


def test_a_rows_history_offers_a_command_that_finds_its_break(simple):
    simple.cli("run")
    simple.app(3)
    simple.commit("Break one")
    run_id = simple.json("run", "--json")["run_id"]
    pages = create_app(Settings(Project(simple.root, simple.db, (), "auto", {}))).test_client()
    page = pages.get(f"/runs/{run_id}/rows/3").text
    command = html.unescape(re.search(r'id="bisect".*?<code>(.*?)</code>', page)[1])
    found = simple.json(*shlex.split(command)[1:], "--json")
    assert (rows_by_subject(found), found["end_calls"]) == ({"Break one": ["r3"]}, 0)
    assert 'id="bisect"' not in pages.get(f"/runs/{run_id}/rows/1").text
