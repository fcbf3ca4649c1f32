import json
from concurrent.futures import ThreadPoolExecutor
from subprocess import CalledProcessError

import pytest
from msgspec import Raw

from evaldeco.errors import EvaldecoError
from evaldeco.provenance.git import git_state
from evaldeco.records.labels import LABELS_FILE, label_of, output_hash
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.store.labels import LabelFile
from tests.evals import write_eval

APP = """
    def judge(output):
        return Score(output["n"] < int(flag("BAR") or 3), {"reason": "small"})

    @eval_case(data=numbers(4), scorers=[judge])
    def app(n):
        picture = b"\\x89PNG\\r\\n\\x1a\\n" + bytes(40)
        return {"n": n, "picture": picture, "new": n == 0 and bool(flag("NEW"))}
"""


def row(name, output=b'"out"', input_hash="a" * 16):
    trial = Trial(Raw(output), 0, {})
    return RowResult(0, name, input_hash + "0" * 8, NULL, NULL, [trial]), trial


def verdicts(file):
    return {
        name: label.verdict
        for name, labels in file.of_eval("e").items()
        for label in labels.values()
    }


def test_labels_outlive_prune_and_follow_their_outputs_through_rescore_and_reruns(project):
    write_eval(project, APP)
    project.cli("run")
    for name, verdict in enumerate(["pass", "pass", "fail", "fail"]):
        project.cli("label", "latest", name, verdict, "--comment", "Trop \x1b[1mgrand", "--by", "É")
    judge = project.json("agreement")["evals"][0]["scorers"]["judge"]
    assert (judge["kappa"], judge["true_negative_rate"]["value"]) == (0.5, 0.5)
    assert judge["corrected_pass_rate"] is None
    [wrong] = judge["disagreements"]
    assert (wrong["id"], wrong["by"], wrong["score"], wrong["reason"]) == ("2", "É", 1, "small")
    table = project.cli("agreement", "--format", "table").stdout
    assert "Row 2 is labelled fail, and judge gave 1.000" in table and "\x1b" not in table

    project.cli("rescore", env={"BAR": "2"})
    judge = project.json("agreement")["evals"][0]["scorers"]["judge"]
    assert (judge["compared"], judge["kappa"]) == (4, 1)

    project.cli("run", env={"NEW": "1"})
    project.cli("prune", "--keep", 1)
    project.write("run.json", project.cli("show", "--full").stdout)
    for ref in ("latest", "run.json"):
        [found] = project.json("agreement", ref)["evals"]
        assert (found["labelled"], found["outdated"]) == (3, 1)


def test_a_shell_reviews_the_drawn_trials_without_seeing_their_scores(project):
    write_eval(
        project,
        """
        count = iter(range(100))
        eval_case(lambda n: next(count), name="app", data=[{"input": 7, "expected": 0},
                  {"input": 8, "expected": 0}], scorers=[exact_match], trials=3, concurrency=1)
        eval_case(lambda n: 1 / n, name="crash", data=numbers(1), scorers=[exact_match])
        """,
    )
    project.cli("run", exit=1)
    label = ["label", "latest", "--eval", "app"]
    drawn = project.json(*label, "--next")
    assert list(drawn) == ["run_id", "eval", "id", "trial", "input", "expected", "output"]
    other = 2 if drawn["input"] == 7 else 1
    for arguments, message in [
        (["label", "latest", 1, "pass"], "Name an eval with --eval"),
        ([*label, 1, "pass"], "Give --trial, from 1 to 3"),
        ([*label, 3, "pass"], "has no row '3'"),
        ([*label, other, "pass", "--random"], "is not the one that --next prints"),
        (["label", "latest", 0, "fail", "--eval", "crash"], "has no output to label"),
    ]:
        assert message in project.cli(*arguments, exit=2).stderr
    assert not (project.root / LABELS_FILE).exists()

    project.cli(*label, drawn["id"], "pass", "--random")
    project.cli(*label, other, "fail", "--random")
    assert project.json(*label, "--next") is None
    [found] = project.json("agreement", "--eval", "app")["evals"]
    assert found["scorers"]["exact_match"]["labelled_pass_rate"]["value"] == 0.5
    assert {each["id"]: each["trial"] for each in found["labels"]}[drawn["id"]] == drawn["trial"]


@pytest.mark.parametrize("has_attributes", [True, False])
def test_a_merge_of_two_reviewers_keeps_every_label_and_the_newest_wins(project, has_attributes):
    file = LabelFile(project.root)
    project.git("init", "--quiet", "--initial-branch", "ada")
    project.git("commit", "--quiet", "--allow-empty", "-m", "Start")
    project.git("branch", "bob")
    for branch, verdict in [("bob", "pass"), ("ada", "fail")]:
        project.git("checkout", "--quiet", branch)
        for name in ("shared", branch):
            file.add("e", *row(name), verdict)
        if not has_attributes:
            (project.root / ".gitattributes").unlink()
        project.git("add", ".")
        project.git("commit", "--quiet", "-m", branch)
    if has_attributes:
        project.git("merge", "--quiet", "--no-edit", "bob")
    else:
        with pytest.raises(CalledProcessError):
            project.git("merge", "--quiet", "bob")
    assert json.loads(project.lines(LABELS_FILE)[-1 if has_attributes else -2])["row"] == "bob"
    assert verdicts(file) == {"shared": "fail", "ada": "fail", "bob": "pass"}


def test_a_label_is_no_change_to_the_code(project):
    project.git("init", "--quiet")
    project.write("shared.py", "")
    root = project.write("service/.gitattributes", "*.png binary").parent
    file = LabelFile(root)
    for name in ("first", "second"):
        project.git("add", ".")
        project.git("commit", "--quiet", "-m", name)
        file.add("e", *row(name), "pass")
        assert not git_state(root).dirty
    assert project.lines("service/.gitattributes") == ["*.png binary", f"{LABELS_FILE} merge=union"]
    project.write("shared.py", "changed = True")
    assert git_state(root).dirty


def test_labels_saved_at_once_are_all_kept(tmp_path):
    def save(number):
        LabelFile(tmp_path).add("e", *row(str(number)), "pass", comment="x" * 5000, by="me")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(40)))
    assert len(verdicts(LabelFile(tmp_path))) == 40


def test_a_new_label_beats_a_fast_clock_and_keeps_the_comment_and_the_draw(tmp_path):
    file = LabelFile(tmp_path)
    first = file.add("e", *row("a"), "pass", comment="Two\nlines\u2028", random=True)
    file.path.write_text(file.path.read_text().replace(f'"at":"{first.at.year}', '"at":"2999'))
    file.add("e", *row("a"), "fail")
    label = label_of(file.of_eval("e"), *row("a"))
    assert (label.verdict, label.comment, label.random) == ("fail", "Two\nlines", True)


def test_a_file_that_an_editor_saved_is_read_and_a_bad_line_is_named(tmp_path):
    file = LabelFile(tmp_path)
    file.add("e", *row("a"), "pass")
    file.path.write_bytes(b"\xef\xbb\xbf\r\n" + file.path.read_bytes().strip())
    file.add("e", *row("b"), "fail")
    assert verdicts(file) == {"a": "pass", "b": "fail"}
    file.path.write_bytes(file.path.read_bytes().replace(b'"fail"', b'"maybe"'))
    with pytest.raises(EvaldecoError, match=r"labels.jsonl:3: this is not a label .*maybe"):
        verdicts(file)


def test_the_hash_of_an_output_is_fixed_and_covers_its_input():
    assert output_hash(*row("a", b'{"b": 1, "a": "\\u00e9"}')) == "fc0acb3a173ee1ef"
    assert output_hash(*row("a", '{"a":"é","b":1}'.encode())) == "fc0acb3a173ee1ef"
    assert output_hash(*row("a")) != output_hash(*row("a", input_hash="b" * 16))
