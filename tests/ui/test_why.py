"""Why a row broke, as told of an agent on the OpenAI SDK whose calls were captured."""

import pytest
from playwright.sync_api import expect

from tests.conftest import Project
from tests.model_server import ModelServer
from tests.ui.conftest import serve

AGENT = r"""
    import os
    from openai import OpenAI
    from evaldeco import Score, eval_case

    NEW = bool(os.environ.get("NEW"))
    client = OpenAI(base_url=os.environ["MODEL_URL"], api_key="none")
    TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {}}}]
    TOPICS = ["refunds"] * 5 + ["shipping", "billing", "login"] * 5

    def system_prompt(number):
        rule = "Never promise a refund." if NEW and number == 1 else "Refund within 30 days."
        return f"You work at a help desk.\nBe brief.\n{rule}\nSign as Ada."

    def kind(output):
        reason = "It turns the customer away." if "Sorry" in output else "It confirms the refund."
        return Score("Sorry" not in output, {"reason": reason})

    @eval_case(data=[{"id": f"q{n}", "input": n, "topic": t, "shop": "main"}
                     for n, t in enumerate(TOPICS)], scorers=[kind])
    def agent(number):
        messages = [{"role": "system", "content": system_prompt(number)},
                    {"role": "user", "content": f"I want my money back for row-{number}."}]
        model = "mini" if NEW and number == 2 else "large"
        while True:
            reply = client.chat.completions.create(model=model, messages=messages, tools=TOOLS)
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return "Sorry." if NEW and number == 3 else message.content
            amount = "0 euros" if NEW and number in (0, 4) else "40 euros"
            messages.append({"role": "tool", "tool_call_id": message.tool_calls[0].id,
                             "content": f"refund done\namount: {amount}"})
"""


def say(request, digest):
    refuses = any(words in str(request) for words in ("Never", ": 0 euros", "mini"))
    return "Sorry, I cannot help." if refuses else "Your 40 euros are on their way."


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """Two runs. A tool breaks q0 and q4, the prompt q1, the model q2, and plain code q3."""
    project = Project(tmp_path_factory.mktemp("agent"))
    project.write("agent.eval.py", AGENT)
    with ModelServer() as server:
        server.say = say
        project.cli("run", "--note", "v1", env={"MODEL_URL": server.url})
        project.cli("run", env={"MODEL_URL": server.url, "NEW": "1"})
    project.url = serve(project, "ui")
    yield project
    project.close()


def test_the_json_names_each_cause_and_where_the_rows_gather(agent):
    [change] = agent.json("diff", "v1", exit=1)["evals"]
    found = {row["id"]: row["call_differences"] for row in change["worst"]}
    assert found["q0"] == [
        {"call": 2, "part": "message", "name": "refund", "role": "tool", "line": 2}
        | {"from": "amount: 40 euros", "to": "amount: 0 euros"}
    ]
    assert [(d["call"], d["role"], d["line"], d["to"]) for d in found["q1"]] == [
        (1, "system", 3, "Never promise a refund.")
    ]
    assert [(d["part"], d["from"], d["to"]) for d in found["q2"]] == [("model", "large", "mini")]
    assert found["q3"] == []
    assert change["gathered"] == [
        {"key": "topic", "value": "refunds", "broken": 5, "all_broken": 5}
        | {"rows": 5, "all_rows": 20}
    ]


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_the_table_and_markdown_say_the_same(agent, format):
    text = agent.cli("diff", "v1", "--format", format, exit=1).stdout
    for words in [
        "5 of 5 broken rows have topic = refunds, against 5 of all 20 rows.",
        "Call 1: the system prompt differs at line 3.",
        "- Refund within 30 days.\n",
        "+ Never promise a refund.\n",
        "Call 2: the result of refund differs at line 2.",
        "Call 1: the model differs.",
        "are the same in both runs",
        "kind: It turns the customer away.",
    ]:
        assert words in text


def test_compare_says_where_rows_gather_and_opens_on_the_first_difference(agent, page):
    page.goto(f"{agent.url}compare")
    first = page.locator(".pair").first
    expect(first.locator(".reason")).to_have_text(
        ["kind: It confirms the refund.", "kind: It turns the customer away."]
    )
    expect(first.locator(".named mark:visible")).to_have_text(["40", "0"])
    expect(page.locator(".pair").nth(1)).to_contain_text("the system prompt differs at line 3")
    expect(page.locator("#gathered p")).to_contain_text(["5 of 5 broken rows have topic = refunds"])
    page.get_by_role("link", name="See these rows").click()
    expect(page.locator(".rows tbody tr")).to_have_count(5)


def test_a_row_shows_the_captured_conversation_and_both_runs_calls(agent, page):
    page.goto(f"{agent.url}runs/latest/rows/0")
    turns = page.locator("#conversation .chat > li")
    expect(turns.locator(".role")).to_have_text(
        ["system", "user", "assistant", "tool", "assistant"]
    )
    expect(turns.nth(2)).to_contain_text("calls refund order row-0", use_inner_text=True)
    expect(turns.nth(3)).to_contain_text("result of refund refund done", use_inner_text=True)
    expect(page.locator(".call > summary .actions")).to_have_text(["the same", "differs"])
    expect(page.locator(".call[open] h3")).to_have_text(["Call 2 of 2"])


def test_the_report_tells_why_too(agent, page):
    agent.cli("export", "--format", "html", "-o", "report.html")
    page.goto((agent.root / "report.html").as_uri())
    expect(page.locator(".gathering")).to_contain_text("topic = refunds")
    expect(page.locator(".report-row").nth(2).locator(".named mark")).to_have_text(
        ["large", "mini"]
    )
