"""Capture, through plain httpx2 and urllib3. tests/sdks does the same with the vendors' SDKs."""

import json
import subprocess
import sys
import threading

import httpx2
import pytest
import urllib3

from evaldeco import evaluate, log, record_usage
from evaldeco.config import Project as Config
from evaldeco.dsl.trace import Message, ToolCall
from evaldeco.records.model_calls import calls_in
from evaldeco.scorers import tool_calls
from evaldeco.ui.app import create_app
from evaldeco.ui.settings import Settings
from tests.model_server import TOOL_RESULT, ModelServer

ORDER = {"order": "row-1"}
REFUND = Message("assistant", tool_calls=(ToolCall("refund", ORDER),))
CONVERSATION = (
    Message("system", "Be kind."),
    Message("user", "row-1"),
    REFUND,
    Message("tool", TOOL_RESULT, tool="refund"),
)
FUNCTION = {"name": "refund", "arguments": json.dumps(ORDER)}
CLAUDE = "claude-sonnet-4-20250514"

# For each API: its path, its streaming path, the key of its messages, and a request at step two.
REQUESTS = {
    "chat": (
        "/openai/deployments/ours/chat/completions?api-version=1",
        None,
        "messages",
        {
            "model": "gpt-4o",
            "temperature": 0.5,
            "max_completion_tokens": 99,
            "stream_options": {"include_usage": True},
            "tools": [{"type": "function", "function": {"name": "refund"}}],
            "messages": [
                {"role": "developer", "content": "Be kind."},
                {"role": "user", "content": [{"type": "text", "text": "row-1"}]},
                {"role": "assistant", "tool_calls": [{"id": "c", "function": FUNCTION}]},
                {"role": "tool", "tool_call_id": "c", "content": TOOL_RESULT},
            ],
        },
    ),
    "responses": (
        "/v1/responses",
        None,
        "input",
        {
            "model": "gpt-4o",
            "temperature": 0.5,
            "max_output_tokens": 99,
            "instructions": "Be kind.",
            "tools": [{"type": "function", "name": "refund"}],
            "input": [
                {"role": "user", "content": "row-1"},
                {"type": "reasoning", "id": "r", "summary": []},
                {"type": "function_call", "call_id": "c", **FUNCTION},
                {"type": "function_call_output", "call_id": "c", "output": TOOL_RESULT},
            ],
        },
    ),
    "anthropic": (
        "/v1/messages",
        None,
        "messages",
        {
            "model": CLAUDE,
            "temperature": 0.5,
            "max_tokens": 99,
            "system": [{"type": "text", "text": "Be kind."}],
            "tools": [{"name": "refund", "input_schema": {}}],
            "messages": [
                {"role": "user", "content": "row-1"},
                {
                    "role": "assistant",
                    "content": [
                        {"type": "thinking", "thinking": "Hm."},
                        {"type": "tool_use", "id": "c", "name": "refund", "input": ORDER},
                    ],
                },
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": "c", "content": TOOL_RESULT}
                    ],
                },
            ],
        },
    ),
    "gemini": (
        "/v1beta/models/gemini-2.5-flash:generateContent?key=hush",
        "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse",
        "contents",
        {
            "generationConfig": {"temperature": 0.5, "maxOutputTokens": 99},
            "systemInstruction": {"parts": [{"text": "Be kind."}]},
            "tools": [{"functionDeclarations": [{"name": "refund"}]}],
            "contents": [
                {"role": "user", "parts": [{"text": "row-1"}]},
                {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ORDER}}]},
                {"parts": [{"functionResponse": {"name": "refund", "response": TOOL_RESULT}}]},
            ],
        },
    ),
    "converse": (
        f"/model/us.anthropic.{CLAUDE}-v1%3A0/converse",
        f"/model/us.anthropic.{CLAUDE}-v1%3A0/converse-stream",
        "messages",
        {
            "inferenceConfig": {"temperature": 0.5, "maxTokens": 99},
            "system": [{"text": "Be kind."}],
            "toolConfig": {"tools": [{"toolSpec": {"name": "refund"}}]},
            "messages": [
                {"role": "user", "content": [{"text": "row-1"}]},
                {
                    "role": "assistant",
                    "content": [{"toolUse": {"toolUseId": "c", "name": "refund", "input": ORDER}}],
                },
                {
                    "role": "user",
                    "content": [
                        {"toolResult": {"toolUseId": "c", "content": [{"text": TOOL_RESULT}]}}
                    ],
                },
            ],
        },
    ),
}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(verify=False, trust_env=False) as client:
        yield client


def trace_of_task(task):
    traces = []

    def keep(trace):
        traces.append(trace)
        return True

    summary = evaluate("app", data=[{"input": "row-1"}], task=task, scorers=[keep])
    assert summary.score == 1, summary.results
    return traces[0]


def question(text, **more):
    return {"model": "gpt-4o", "messages": [{"role": "user", "content": text}], **more}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("client", ["httpx", "async httpx", "urllib3"])
@pytest.mark.parametrize("api", REQUESTS)
def test_each_api_is_read_into_one_shape(server, http, api, client, streamed):
    path, stream_path, key, request = REQUESTS[api]
    url = server.url + (stream_path if streamed and stream_path else path)
    request = request | {"stream": streamed}
    steps = [request | {key: request[key][: 2 if api == "chat" else 1]}, request]

    def through_httpx(_):
        return [http.post(url, json=step).status_code for step in steps]

    async def through_async_httpx(_):
        async with httpx2.AsyncClient(verify=False, trust_env=False) as client:
            return [(await client.post(url, json=step)).status_code for step in steps]

    def through_urllib3(_):
        urllib3.request("POST", url, json=steps[0])
        return len(
            list(urllib3.request("POST", url, json=steps[1], preload_content=False).stream())
        )

    tasks = {"httpx": through_httpx, "async httpx": through_async_httpx, "urllib3": through_urllib3}
    trace = trace_of_task(tasks[client])
    assert [(c.model, c.input_tokens, c.output_tokens) for c in trace.usage] == [
        (each.model, each.input_tokens, each.output_tokens) for each in server.log
    ]
    first, second = trace.usage
    assert (first.messages, first.reply) == (CONVERSATION[:2], REFUND)
    assert second.messages[:3] == CONVERSATION[:3]
    assert (second.messages[3].tool, second.messages[3].text.strip('"')) == ("refund", TOOL_RESULT)
    assert second.reply == Message("assistant", server.log[1].text)
    assert second.settings == {"temperature": 0.5, "max_tokens": 99, "tools": ["refund"]}
    assert second.cost > 0
    assert second.duration_ms > 0
    assert trace.tool_calls == [ToolCall("refund", ORDER)]


def test_embeddings_and_images_are_noted_without_their_data(server, http):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 9999}}

    def task(text):
        body = {"model": "text-embedding-3-small", "input": [text, [1, 2]]}
        http.post(f"{server.url}/v1/embeddings", json=body)
        http.post(f"{server.url}/v1/chat/completions", json=question([image]))

    embedding, chat = trace_of_task(task).usage
    assert (embedding.messages[0].text, embedding.reply) == ("row-1", None)
    assert embedding.cost == pytest.approx(embedding.input_tokens * 0.02 / 1e6)
    assert chat.messages[0].text.startswith("[image_url ")
    assert len(chat.messages[0].text) < 30


def test_a_stream_reaches_the_app_chunk_by_chunk(server, http):
    seen = threading.Semaphore(0)
    waits = []
    server.between_chunks = lambda: waits.append(seen.acquire(timeout=20))

    def task(text):
        url = f"{server.url}/v1/chat/completions"
        with http.stream("POST", url, json=question(text, stream=True)) as response:
            for _ in response.iter_bytes():
                seen.release()

    [call] = trace_of_task(task).usage
    assert waits == [True] * 4
    assert (call.reply.text, call.tokens_known, call.cost) == (server.log[0].text, False, None)


def test_a_stream_that_the_app_abandons_is_a_call_of_unknown_size(server, http):
    server.between_chunks = lambda: left.wait(20)
    left = threading.Event()

    def task(text):
        body = question(text, stream=True, max_tokens=9)
        with http.stream("POST", f"{server.url}/v1/messages", json=body) as response:
            next(response.iter_bytes())
        left.set()

    [call] = trace_of_task(task).usage
    assert not call.tokens_known


def test_other_traffic_and_refused_requests_are_no_calls(server, http):
    def task(text):
        http.post(f"{server.url}/orders", json=question(text))
        http.post(f"{server.url}/inbox/messages", json={"messages": ["hi"]})
        http.post(f"{server.url}/survey/responses", content=b"\xff not JSON")
        server.refusals = 1
        return [
            http.post(f"{server.url}/v1/chat/completions", json=question(text)).status_code
            for _ in range(2)
        ]

    assert len(trace_of_task(task).usage) == len(server.log) == 1


@pytest.mark.parametrize(
    "reply",
    [b"", b"<html>", b"[1]", b"\0" * 40, b'{"choices": 3, "usage": {"prompt_tokens": "x"}}'],
)
def test_a_call_that_cannot_be_read_still_reaches_the_app(reply):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=reply))

    def task(_):
        body = {"model": "gpt-4o", "messages": [{"content": [7]}], "tools": 3}
        client = httpx2.Client(transport=transport)
        assert client.post("http://127.0.0.1/chat/completions", json=body).content == reply

    [call] = trace_of_task(task).usage
    assert (call.model, call.tokens_known) == ("gpt-4o", False)


def test_an_app_that_is_served_in_process_is_not_taken_for_a_model(server, http):
    def app(request):
        return httpx2.Response(200, json=http.post(url, json=question("inner")).json())

    url = f"{server.url}/v1/chat/completions"
    outer = httpx2.Client(transport=httpx2.MockTransport(app))
    [call] = trace_of_task(lambda text: outer.post(url, json=question(text)).text).usage
    assert call.messages == (Message("user", "inner"),)


def test_a_captured_call_that_the_app_reports_too_counts_once(server, http):
    def ask(text, **more):
        return http.post(f"{server.url}/v1/chat/completions", json=question(text, **more))

    def task(_):
        record_usage(ask("a").json(), cost=1)
        ask("bb")
        record_usage(cost=2)
        ask("ccc", stream=True)
        record_usage(model="gpt-4o", input_tokens=5000, output_tokens=1, cost=3)
        ask("dddd"), ask("eeeee")
        record_usage(
            input_tokens=sum(each.input_tokens for each in server.log[-2:]),
            output_tokens=sum(each.output_tokens for each in server.log[-2:]),
            cost=9,
        )
        record_usage(model="on-device", input_tokens=7000, cost=0)

    costs = [call.cost for call in trace_of_task(task).usage]
    assert (*costs[:3], sum(costs[3:5]), *costs[5:]) == pytest.approx((1, 2, 3, 9, 0))


AGENT = """
import os, urllib3
from evaldeco import eval_case

def history_is_whole(input, trace):
    return [len(call.messages) for call in trace.usage] == [2 * n + 2 for n in range(input)]

@eval_case(data=[{"input": 25}, {"input": 50}], scorers=[history_is_whole])
def agent(steps):
    history = []
    for step in range(steps):
        history.append({"role": "user", "content": "go on " * 50 if step % 2 else f"{step} " * 99})
        system = {"role": "system", "content": f"This is step {step}."}
        body = {"model": "gpt-4o", "messages": [system, *history], "api_key": "hush"}
        url = os.environ["SERVER"] + "/v1/chat/completions?key=hush"
        reply = urllib3.request("POST", url, json=body, headers={"x-token": "hush"}).json()
        history.append(reply["choices"][0]["message"])
"""


def test_a_long_history_is_stored_once_and_read_back_whole(project, server):
    project.write("agent.eval.py", AGENT)
    assert project.json("run", "--json", env={"SERVER": server.url})["score"] == 1
    assert project.json("rescore", "latest", "--json")["score"] == 1
    assert b"hush" not in b"".join(path.read_bytes() for path in project.db.parent.glob("runs.db*"))
    short, long = (json.dumps(row["trace"]).encode() for row in project.results())
    assert len(long) < 2.1 * len(short)
    last, sent = calls_in(long).task[-1], max((a.request["messages"] for a in server.log), key=len)
    assert [(m.role, m.text) for m in last.messages] == [(m["role"], m["content"]) for m in sent]


TUNED = """
import os, urllib3
from evaldeco import eval_case

def captured(trace):
    return len(trace.usage) == 1

@eval_case(data=[{"input": "row-1"}, {"input": "row-2"}], scorers=[captured], min_score=1)
def ask(text):
    body = {"model": os.environ["MODEL"], "messages": [{"role": "user", "content": text}]}
    body |= {"max_tokens": 9, "temperature": float(os.environ["HEAT"]), "seed": len(text)}
    return urllib3.request("POST", os.environ["SERVER"] + "/v1/chat/completions", json=body).status
"""


def test_diff_names_the_models_and_settings_that_changed(project, server):
    project.write("ask.eval.py", TUNED)
    env = {"SERVER": server.url, "MODEL": "gpt-4o", "HEAT": "0"}
    [before] = project.json("run", "--json", "--note", "v1", env=env)["evals"]
    assert before["models"] == {"gpt-4o": {"max_tokens": [9], "temperature": [0]}}
    env |= {"MODEL": "gpt-4o-mini", "HEAT": "0.5"}
    [change] = project.json("run", "--json", "--against", "v1", env=env)["diff"]["evals"]
    assert change["model_changes"] == {
        "model": {"from": ["gpt-4o"], "to": ["gpt-4o-mini"]},
        "temperature": {"from": [0], "to": [0.5]},
    }
    table = " ".join(project.cli("diff", "v1", "latest", "--format", "table").stdout.split())
    assert "model: gpt-4o -> gpt-4o-mini; temperature: 0.0 -> 0.5; cost a trial -9" in table
    assert "p95 latency" in table
    browser = create_app(Settings(Config(project.root, project.db, (), "auto", {}))).test_client()
    assert "model: gpt-4o -&gt; gpt-4o-mini" in browser.get("/compare?from=v1&to=latest").text


def test_tool_calls_reads_captured_calls_and_refuses_to_guess(server, http):
    def task(case):
        if case in ("refund", "chat"):
            http.post(
                f"{server.url}/v1/chat/completions", json=question("row-1", tools=[{"name": case}])
            )
        if case == "embedding":
            http.post(f"{server.url}/v1/embeddings", json={"model": "m", "input": "row-1"})
        if case == "logged":
            log(tool=None)
        return {"list": [], "message": {"role": "assistant"}, "None": None}.get(case, "Done.")

    scores = {"refund": 0, "chat": 1, "logged": 1, "list": 1, "message": 1}
    scores |= {"unseen": None, "embedding": None, "None": None}
    scorers = {"direct": tool_calls, "wrapped": lambda output: tool_calls(output, [])}
    summary = evaluate("app", data=[(case, []) for case in scores], task=task, scorers=scorers)
    for name in scorers:
        assert {row.input: row.scores[name].score for row in summary.results} == scores


def test_calls_are_captured_under_pytest(project, server):
    project.write("ask.eval.py", TUNED)
    env = {
        "SERVER": server.url,
        "MODEL": "gpt-4o",
        "HEAT": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-P", "-m", "pytest", "-p", "evaldeco", "--evals"]
    done = subprocess.run(command, cwd=project.root, env=project.env | env, capture_output=True)
    assert (done.returncode, len(server.log)) == (0, 2), done.stdout


ROUTED = """
import os, urllib3
from evaldeco import eval_case

@eval_case(data=[{"input": f"row-{n}"} for n in range(3)], scorers={"any": lambda: 1})
def ask(text):
    body = {"model": "latest", "messages": [{"role": "user", "content": text}]}
    return urllib3.request("POST", "SERVER/chat/completions", json=body).json()["model"]
"""


def test_resume_stops_when_new_trials_call_another_model(project, server):
    def run(model, *flags, exit=0):
        server.aliases["latest"] = model
        return project.json("run", "--json", *flags, exit=exit)

    project.write("ask.eval.py", ROUTED.replace("SERVER", server.url))
    server.refusals = 1
    first = run("small", "--note", "v1", exit=1)["run_id"]
    for _ in range(2):  # The stopped run is no way round it.
        stopped = run("large", "--resume", "latest", exit=1)
        assert stopped["status"] == "incomplete"
        assert "calls large, and its earlier trials called small" in str(stopped["load_errors"])
    restored = run("small", "--resume", "latest")
    assert (list(restored["evals"][0]["models"]), restored["note"]) == (["small"], "v1")
    forced = run("large", "--resume", first, "--force")
    assert (forced["origin"]["mixed"], project.json("show")["note"]) == (True, None)


def test_an_app_without_an_http_client_loads_nothing_to_watch_one(project):
    project.write(
        "plain.eval.py",
        """
        import sys
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        names = ["evaldeco.tracing.exchanges", "genai_prices", "httpx2", "urllib3"]
        eval_case(sys.modules.__contains__, data=[(n, False) for n in names], scorers=exact_match)
        """,
    )
    assert project.json("run", "--json")["score"] == 1
