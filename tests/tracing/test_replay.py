"""A model request is replayed when it is the same request, and at no other time."""

import asyncio
import functools
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from types import SimpleNamespace

import httpx2
import pytest
import urllib3
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from evaldeco import EvaldecoError, cached, evaluate, log
from tests.model_server import ModelServer
from tests.tracing.test_capture import REQUESTS, question

pool = urllib3.PoolManager(maxsize=8)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALDECO_DB", str(tmp_path / "runs.db"))
    with ModelServer() as server:
        yield server


def ask(server, text, headers=None, path="/v1/chat/completions", **more):
    response = pool.request("POST", server.url + path, json=question(text, **more), headers=headers)
    return response.json()["choices"][0]["message"]["content"]


def run(task, inputs=("row-1",), **options):
    """Return the summary, and each trial's output and trace without what a replay may change."""
    trials = []

    def even(output, trace):
        calls = [replace(call, duration_ms=None, replayed=False) for call in trace.usage]
        trials.append((output, calls, trace.logs))
        return len(str(output)) % 2 == 0

    data = [{"input": each} for each in inputs]
    summary = evaluate("app", task=task, data=data, scorers=[even], **options)
    assert summary.errors == 0, summary.results
    return summary, sorted(trials, key=repr)


def paid_for(server, task, **options):
    before = len(server.log)
    run(task, **options)
    return len(server.log) - before


# Each is a way for an app to change that no reading of its source would notice.
KNOBS = [
    *("lru_cache", "computed variable", "globbed file", "installed app", "attribute", "params"),
    *("header", "address", "after the call"),
]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.lists(st.tuples(st.sampled_from(KNOBS), st.integers(0, 2)), max_size=4))
@example(changes=[(knob, 1) for knob in KNOBS])
def test_after_any_change_a_cached_run_equals_an_uncached_one(
    server, tmp_path, monkeypatch, changes
):
    shutil.rmtree(tmp_path / "runs.db-cache", ignore_errors=True)
    knobs, model, installed = dict.fromkeys(KNOBS, 0), ContextVar("model"), {}

    @functools.lru_cache
    def get_settings():
        return SimpleNamespace(style=knobs["lru_cache"], temperature=knobs["attribute"] / 2)

    def configure():
        get_settings.cache_clear()
        monkeypatch.setenv("APP_TONE", str(knobs["computed variable"]))
        for path in tmp_path.glob("*.txt"):
            path.unlink()
        for number in range(knobs["globbed file"]):
            (tmp_path / f"{number}.txt").write_text(f"page {number}")
        exec(f"def greeting(): return 'Hello {knobs['installed app']}'", installed)

    def answer(text):
        request = SimpleNamespace(model=model.get())
        request.temperature = get_settings().temperature
        pages = sorted(path.read_text() for path in tmp_path.glob("*.txt"))
        tone = os.environ["APP_" + "tone".upper()]
        prompt = f"{installed['greeting']()} {get_settings().style} {tone} {pages} {text}"
        route = {
            "headers": {"x-variant": str(knobs["header"])},
            "path": f"/v{knobs['address']}/chat/completions",
        }
        log(draft=(draft := ask(server, prompt, **route, **vars(request))))
        return ask(server, draft) + "!" * knobs["after the call"]

    def through(function):
        def task(text, size):
            model.set(size)
            return function(text)

        size = ["gpt-4o", "gpt-4o-mini", "gpt-4.1"][knobs["params"]]
        summary, trials = run(task, ["row-1", "row-2"], params={"size": [size]})
        return summary.average_scores, trials

    seen = set()
    for knob, value in [(KNOBS[0], 0), *changes]:
        knobs[knob] = value
        configure()
        uncached, before = through(answer), len(server.log)
        assert through(cached(answer)) == uncached
        requests = tuple(knobs[name] for name in KNOBS[:-1])
        assert (len(server.log) == before) == (requests in seen)
        seen.add(requests)


def test_editing_the_last_step_pays_for_that_step_alone(server):
    server.say = lambda request, digest: os.urandom(4).hex()
    prompts = ["Plan", "Draft", "Polish"]

    @cached
    def agent(text):
        for prompt in prompts:
            text = ask(server, f"{prompt}: {text}")
        return text

    options = {"inputs": ["same", "same"], "trials": 3}
    first, trials = run(agent, **options)
    assert (len(server.log), len({output for output, _, _ in trials})) == (18, 6)
    second, again = run(agent, **options)
    assert (len(server.log), again) == (18, trials)
    assert (first.usage.task.replayed_cost, second.usage.task.replayed_calls) == (0, 18)
    assert second.usage.task.replayed_cost == second.usage.task.cost == first.usage.task.cost > 0
    assert (bool(first.latency_ms), second.latency_ms, second.cache_hits) == (True, None, 18)
    prompts[2] = "Shorten"
    third, _ = run(agent, **options)
    assert [each.request["messages"][0]["content"][:7] for each in server.log[18:]] == [
        "Shorten"
    ] * 6
    assert third.usage.task.replayed_calls == 12


def test_a_request_that_a_trial_repeats_gets_its_own_answer_each_time(server):
    server.say = lambda request, digest: os.urandom(4).hex()
    vote = cached(lambda text: [ask(server, text) for _ in range(3)])
    [(votes, _, _)] = run(vote)[1]
    assert (len(set(votes)), run(vote)[1][0][0], len(server.log)) == (3, votes, 3)


def test_credentials_and_tracing_headers_do_not_count_and_are_not_kept(server, tmp_path):
    @cached
    def task(text):
        secret = f"hush{random.random()}"
        names = ["Authorization", "x-goog-api-key", "traceparent", "X-Request-Id"]
        return ask(server, text, dict.fromkeys(names, secret), f"/chat/completions?key={secret}")

    assert [paid_for(server, task), paid_for(server, task)] == [1, 0]
    [kept] = (tmp_path / "runs.db-cache").glob("*-1")
    assert b"hush" not in kept.read_bytes()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", REQUESTS)
def test_each_api_s_reply_is_replayed_byte_for_byte(server, api, streamed):
    path, stream_path, _, request = REQUESTS[api]
    url = server.url + (stream_path if streamed and stream_path else path)

    @cached
    async def task(_):
        async with httpx2.AsyncClient(verify=False, trust_env=False) as client:
            response = await client.post(url, json=request | {"stream": streamed})
        return response.headers["content-type"], response.content.hex()

    assert (run(task)[1], len(server.log)) == (run(task)[1], 1)


def test_only_a_whole_successful_reply_is_kept(server):
    replies = {
        "/chat/completions": [b'{"error": {"message": "busy"}}', b'data: {"choices": []}\n\n'],
        "/messages": [b'data: {"type": "error", "error": {"type": "overloaded"}}\n\n'],
    }
    served = []

    def serve(request):
        served.append(request)
        return httpx2.Response(200, content=replies[request.url.path][int(request.url.query)])

    @cached
    def task(text):
        client = httpx2.Client(transport=httpx2.MockTransport(serve), base_url=server.url)
        for path, number in [("/chat/completions", 0), ("/chat/completions", 1), ("/messages", 0)]:
            client.post(f"{path}?{number}", json=question(text, max_tokens=9))
        pool.request("POST", f"{server.url}/orders", json=question(text))
        pool.request("POST", f"{server.url}/v1/responses", json=question(text, conversation="c1"))

    assert [paid_for(server, task), paid_for(server, task), len(served)] == [1, 1, 6]


def test_the_answer_to_a_retried_request_is_found_by_the_next_run(server):
    server.refusals = 1
    task = cached(lambda text: ask(server, text))
    assert [paid_for(server, task, retries=1), paid_for(server, task)] == [1, 0]


def test_only_requests_inside_the_function_are_replayed_whatever_its_kind(server):
    @cached
    def threaded():
        with ThreadPoolExecutor(1) as threads:
            return threads.submit(ask, server, "threaded").result()

    @cached
    def stream():
        yield ask(server, "first")
        yield ask(server, "second")

    @cached
    async def async_stream():
        yield await asyncio.to_thread(ask, server, "async")

    lazy = cached(lambda: asyncio.to_thread(ask, server, "lazy"))

    async def task(_):
        threaded(), await lazy()
        for _ in stream():
            ask(server, "outside")
        async for _ in async_stream():
            ask(server, "outside")

    assert [paid_for(server, task), paid_for(server, task)] == [8, 3]


def test_the_options_turn_replay_on_for_everything_and_capture_off(server):
    def task(text):
        return ask(server, text)

    assert [paid_for(server, task, cache=cache) for cache in (True, True, False)] == [1, 0, 1]
    assert paid_for(server, cached(task), capture=False) == 1
    assert run(task, capture=False)[0].usage.task is None
    with pytest.raises(EvaldecoError, match="cannot go with capture"):
        run(task, capture=False, cache=True)


def test_a_cached_function_that_never_makes_a_model_request_is_named_with_advice(server):
    @cached
    def local(text):
        return text.upper()

    @cached
    def sometimes(text):
        return ask(server, text) if text == "row-1" else text

    summary, _ = run(lambda text: sometimes(local(text).lower()), ["row-1", "row-2"])
    assert summary.cached_in_vain == ["local"]
    report = " ".join(str(run(local)[0]).split())
    assert "@cached local made no model request" in report
    assert "@cached(pure=True)" in report
