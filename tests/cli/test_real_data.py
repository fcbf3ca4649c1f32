"""Public data with published answers, through the command line."""

import json
import random
import statistics

import pytest

from tests.conftest import REPO
from tests.evals import write_eval


@pytest.fixture
def problems(shared_data):
    return shared_data / "gsm8k" / "example_model_solutions.jsonl"


@pytest.fixture
def replay(project, problems):
    project.write("replay.py", (REPO / "examples/gsm8k/replay.py").read_text())

    def run(model, *args, path=problems, **options):
        env = {"GSM8K_PATH": str(path), "GSM8K_MODEL": model}
        return project.json("run", "--json", *args, env=env, **options)

    return run


def correct(diff):
    return diff["evals"][0]["scorers"]["correct"]


@pytest.mark.parametrize(
    ("model", "right"),
    [
        ("6b_finetuning", 286),
        ("6b_verification", 515),
        ("175b_finetuning", 458),
        ("175b_verification", 742),
    ],
)
def test_gsm8k_models_get_their_published_scores(replay, model, right):
    run = replay(model)
    assert (run["evals"][0]["total_tests"], run["score"]) == (1319, right / 1319)


def test_a_weaker_model_is_a_regression_on_known_rows(project, replay):
    stats = replay("175b_verification", "--note", "release-1")["evals"][0]["stats"]["correct"]
    assert stats["stderr"] == pytest.approx(0.013664, abs=5e-7)
    assert stats["interval"] == pytest.approx([0.5356, 0.5891], abs=5e-5)
    replay("6b_verification")
    for ref in ("release-1", "prev-version"):
        change = correct(project.json("diff", ref, exit=1))
        assert (change["broke"], change["fixed"], change["verdict"]) == (306, 79, "regressed")
    assert correct(project.json("diff", "latest", "release-1"))["verdict"] == "improved"
    table = project.cli("diff", "release-1", "--format", "table", exit=1).stdout
    assert "gsm8k / correct: 0.563 -> 0.390, regressed: 306 broke, 79 fixed" in table


def test_deleting_and_shuffling_rows_breaks_none(project, replay, problems):
    replay("175b_verification", "--note", "before")
    lines = problems.read_text().splitlines()[1:]
    random.Random(1).shuffle(lines)
    replay("175b_verification", path=project.write("shuffled.jsonl", "\n".join(lines)))
    diff = project.json("diff", "before")
    assert diff["evals"][0]["rows"] == {"paired": 1318, "added": 0, "removed": 1, "edited": 0}
    assert (correct(diff)["broke"], correct(diff)["verdict"]) == (0, "unchanged")


def test_a_small_drop_is_real_on_all_rows_and_noise_on_300(project, replay):
    replay("6b_verification", "--note", "base")
    replay("175b_finetuning")
    change = correct(project.json("diff", "base", "--gate", "noise", exit=1))
    assert change["delta"] == pytest.approx(-0.043215, abs=5e-7)
    assert change["stderr"] == pytest.approx(0.014361, abs=5e-7)
    assert (round(change["p_value"], 4), change["verdict"]) == (0.0016, "regressed")

    replay("175b_finetuning", "--limit", "300")
    change = correct(project.json("diff", "base", exit=1))
    assert (change["broke"], change["fixed"], round(change["p_value"], 2)) == (40, 35, 0.32)
    assert change["verdict"] == "within_noise"
    table = project.cli("diff", "base", "--gate", "noise", "--format", "table").stdout
    assert "would detect a drop of about" in table


def test_stopping_early_saves_most_calls(project, replay):
    replay("175b_verification", "--note", "base")
    early = ("--against", "base", "--stop-early", "--gate", "threshold")
    runs = [replay("6b_verification", *early, "--seed", seed, exit=1) for seed in range(51)]
    rows = [run["evals"][0]["total_tests"] for run in runs]
    assert statistics.median(rows) <= 100
    assert [run["calls_saved"] for run in runs] == [1319 - count for count in rows]
    assert {run["partial"] for run in runs} == {"stopped early"}
    unchanged = replay("175b_verification", *early)
    assert (unchanged["stopped_early"], unchanged["evals"][0]["total_tests"]) == (False, 1319)


def test_tau_bench_gives_its_published_pass_all_k(project, shared_data):
    path = json.dumps(str(shared_data / "tau-bench" / "gpt-4o-airline.jsonl"))
    write_eval(
        project,
        f"""
        import json
        REWARDS = {{(r["task_id"], r["trial"]): r["reward"] for r in map(json.loads, open({path}))}}

        @eval_case(trials=4, data=numbers(50), scorers={{"reward": lambda output: output}})
        def airline(task_id):
            return REWARDS[task_id, trial_number()]
        """,
    )
    stats = project.json("run", "--json")["evals"][0]["stats"]["reward"]
    assert [round(x, 3) for x in stats["pass_all_k"].values()] == [0.420, 0.273, 0.220, 0.200]
    assert [round(x, 3) for x in stats["pass_at_k"].values()] == [0.420, 0.567, 0.660, 0.720]
