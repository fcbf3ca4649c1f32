import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(project, example, **options):
    leftovers = shutil.ignore_patterns(".evaldeco", "__pycache__")
    shutil.copytree(EXAMPLES / example, project.root, ignore=leftovers, dirs_exist_ok=True)
    evals = project.json("run", "--json", **options)["evals"]
    return {name: mean for each in evals for name, mean in each["average_scores"].items()}


def test_the_rag_example_misses_only_the_paraphrased_question(project):
    scores = run(project, "rag")
    assert scores.pop("grounded") == 1
    assert scores == dict.fromkeys(["recall_at_3", "mrr", "ndcg_at_3", "contains"], 7 / 8)


def test_the_agent_example_misses_only_the_paraphrased_refund(project):
    assert run(project, "agent") == pytest.approx(
        {"tool_calls": 5.5 / 6, "reply": 5 / 6, "refunds_within_limit": 1}
    )


def test_the_openai_example_counts_task_and_judge_apart(project, server):
    server.will_say('{"rationale": "It is Paris.", "verdict": "pass"}')
    scores = run(project, "openai_app", env={"OPENAI_BASE_URL": server.url, "MODEL": "gpt-4o"})
    assert scores == {"contains": 0.25, "correctness": 1}
    traces = [row["trace"] for row in project.results()]
    assert [(len(each["usage"]), len(each["judge_usage"])) for each in traces] == [(1, 1)] * 4


def test_the_conversation_example_counts_its_simulated_user_apart(project, server):
    server.will_say('{"rationale": "It asks for the order number.", "verdict": "pass"}')
    env = {"OPENAI_BASE_URL": server.url, "MODEL": "gpt-4o-mini", "USER_MODEL": "gpt-4o"}
    assert run(project, "conversation", env=env) == {"asks_for_the_order": 1, "outcome": 1}
    usage = project.json("show")["evals"][0]["usage"]
    calls = {who: spend["calls"] for who, spend in usage.items()}
    assert calls == {"task": 24, "simulator": 24, "judge": 6}
