"""Never pay twice: resume, rescore and prune."""

import pytest

from tests.evals import wait_until, write_eval

FLAKY = """
from prompts import PROMPT

def judge(output):
    mark("judged", output)
    if flag("JUDGE_DOWN") and output == 1:
        raise ConnectionError
    return 1

@eval_case(data=numbers(4), scorers=[judge, exact_match])
def task(n):
    mark("calls", n)
    if flag("MODEL_DOWN") and n == 2:
        raise ConnectionError(PROMPT)
    return n
"""


@pytest.fixture
def flaky(project):
    project.write("prompts.py", 'PROMPT = "Be brief."')
    write_eval(project, FLAKY)
    return project.json("run", "--json", env={"JUDGE_DOWN": "1", "MODEL_DOWN": "1"}, exit=1)


def test_resume_repeats_only_the_calls_that_failed(project, flaky):
    before = project.json("show", "--full")
    resumed = project.json("run", "--resume", "latest", "--json")
    assert (resumed["score"], resumed["origin"]) == (
        1,
        {"kind": "resume", "run_id": flaky["run_id"], "mixed": False},
    )
    assert project.lines("calls")[4:] == ["2"]
    assert sorted(project.lines("judged")[3:]) == ["1", "2"]
    assert project.json("show", flaky["run_id"], "--full") == before


def test_resume_refuses_a_changed_task_but_not_a_comment_or_new_scorer(project, flaky):
    edited = FLAKY.replace("    return n", "    return (n)  # as is").replace(
        "return 1", "return 0.5"
    )
    write_eval(project, edited)
    resumed = project.json("run", "--resume", "latest", "--json")
    assert (
        resumed["evals"][0]["average_scores"]["judge"] == 0.5 and len(project.lines("calls")) == 5
    )
    project.write("prompts.py", 'PROMPT = "Be thorough."')
    assert "--force" in project.cli("run", "--resume", flaky["run_id"], exit=2).stderr
    project.cli("run", "--resume", flaky["run_id"], "--force")


def test_resume_keeps_the_filters_and_follows_the_dataset(project):
    source = """
    ROWS = [{{"id": 1, "input": {0}, "expected": 1}}, {{"id": 2, "input": 2, "expected": {1}}}]
    ROWS += numbers(9)[3:]
    eval_case(lambda n: mark("calls", n) or n, name="t", data=ROWS, scorers=exact_match)
    """
    write_eval(project, source.format(1, 2))
    project.cli("run", "--limit", "3", "--trials", "2")
    write_eval(project, source.format(7, 5))
    assert project.json("run", "--resume", "latest", "--json")["partial"] == "--limit 3"
    assert project.lines("calls")[6:] == ["7", "7"]
    assert [row["scores"]["exact_match"]["score"] for row in project.results()] == [0, 0, 1]


def test_a_resume_that_is_killed_loses_nothing_of_the_first_run(project):
    write_eval(
        project,
        """
        def rows():
            if flag("STALL"):
                mark("stalled", 1)
                time.sleep(600)
            return numbers(3)

        eval_case(lambda n: mark("calls", n), name="t", data=rows, scorers=exact_match)
        """,
    )
    project.cli("run")
    process = project.start("run", "--resume", "latest", env={"STALL": "1"})
    wait_until(lambda: project.lines("stalled"))
    process.kill()
    process.wait()
    project.cli("run", "--resume", "latest")
    assert len(project.lines("calls")) == 3


def test_rescore_calls_no_task_and_keeps_crashes_at_zero(project, flaky):
    write_eval(
        project, FLAKY.replace("[judge, exact_match]", "{'small': lambda output: output < 3}")
    )
    rescored = project.json("rescore", "--json", exit=1)
    assert len(project.lines("calls")) == 4
    assert rescored["evals"][0]["average_scores"] == {"small": 0.5}
    assert [row["status"] for row in project.results()] == ["ok", "ok", "error", "ok"]


TYPED = """
import dataclasses, enum, pydantic

class Mood(enum.Enum):
    GLAD = "glad"

class Source(pydantic.BaseModel):
    pages: tuple[int, ...]

@dataclasses.dataclass
class Answer:
    mood: Mood
    sources: list[Source]
    score: int

    def __post_init__(self):
        self.score *= 2

def make(n):
    return Answer(Mood.GLAD, [Source(pages=(n, 2))], n)

def same(output, expected, trace):
    return output == expected and trace.logs == [{{"step": (1, 2)}}]

@eval_case(data=[(1, make(1))], scorers=same)
def task(n){returns}:
    log(step=(1, 2))
    return {output}
"""


def test_rescore_rebuilds_outputs_from_the_return_annotation(project):
    write_eval(project, TYPED.format(returns=" -> 'Answer | None'", output="make(n)"))
    assert project.json("run", "--json")["score"] == 1
    assert project.json("rescore", "--json")["score"] == 1


@pytest.mark.parametrize(
    ("returns", "output", "reason"),
    [
        ("", "make(n)", "do not name"),
        (" -> Answer", "object()", "only the repr"),
        (" -> Answer", "'x' * 17_000_000", "excerpt"),
    ],
)
def test_an_output_that_cannot_be_restored_is_an_error_and_no_score(
    project, returns, output, reason
):
    write_eval(project, TYPED.format(returns=returns, output=output))
    project.cli("run")
    assert project.json("rescore", "--json", exit=1)["score"] is None
    assert reason in project.results()[0]["error"]


def test_prune_keeps_the_newest_and_every_version(project):
    write_eval(project, "eval_case(abs, data=numbers(2000), scorers=exact_match)")
    ids = [project.json("run", "--json", *args)["run_id"] for args in (["--note", "v"], [], [], [])]
    size = project.db.stat().st_size
    assert "Deleted 2 runs" in project.cli("prune", "--keep", "1").stderr
    assert [run["run_id"] for run in project.json("list")] == [ids[3], ids[0]]
    assert len(project.results("v")) == 2000 and project.db.stat().st_size < size * 0.6
