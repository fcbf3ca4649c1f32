import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from openai.types.chat import ChatCompletion
from opentelemetry.sdk.trace import Tracer, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from evaldeco import EvaldecoError, log, record_usage
from evaldeco.dsl.scope import current_scope
from evaldeco.tracing.capturing import capturing
from tests.tracing.trials import model_span, tokens, tracer, trial

CHAT = {
    "model": "gpt-4o",
    "usage": {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 400},
    },
}
RESPONSE = {
    "model": "openai/gpt-4o",
    "usage": {
        "input_tokens": 1000,
        "output_tokens": 100,
        "input_tokens_details": {"cached_tokens": 400},
    },
}
MESSAGE = {
    "model": "claude-sonnet-4-20250514",
    "usage": {
        "input_tokens": 400,
        "output_tokens": 100,
        "cache_read_input_tokens": 400,
        "cache_creation_input_tokens": 200,
    },
}
GPT_4O = (600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6


@pytest.mark.parametrize(
    ("response", "cost"),
    [
        (CHAT, GPT_4O),
        (ChatCompletion.construct(**CHAT), GPT_4O),
        (RESPONSE, GPT_4O),
        (MESSAGE, (400 * 3 + 400 * 0.3 + 200 * 3.75 + 100 * 15) / 1e6),
        (CHAT["usage"], None),
        (CHAT | {"model": "our-own-model"}, None),
    ],
)
def test_each_vendor_s_usage_is_read_and_priced(response, cost):
    with trial() as trace:
        record_usage(response)
    [usage] = trace.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (1000, 100, 400)
    assert usage.cost == pytest.approx(cost)


def test_plain_counts_missing_usage_and_stream_chunks():
    with trial() as trace:
        record_usage(model="gpt-4o", input_tokens=5, output_tokens=2, cost=0)
        record_usage({"model": "gpt-4o", "usage": None})
        record_usage({"model": "gpt-4o", "object": "chat.completion.chunk", "usage": None})
    assert [(u.input_tokens, u.cost, u.tokens_known) for u in trace.usage] == [
        (5, 0, True),
        (0, None, False),
    ]


def test_bad_usage_is_refused_in_a_run_and_ignored_outside_one():
    record_usage("some text", input_tokens=-1)
    with trial():
        with pytest.raises(EvaldecoError, match=r"test_tracing.py:\d+: .* no token counts"):
            record_usage("some text")
        with pytest.raises(EvaldecoError, match="0 or more"):
            record_usage(input_tokens="12")


def test_a_log_keeps_the_value_as_it_was():
    with trial() as trace:
        messages = ["hi"]
        log(messages=messages, locks=[threading.Lock()])
        messages.append("later")
    assert trace.logged("messages") == [["hi"]]


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ThreadPool])
def test_a_pool_that_outlives_a_trial_credits_each_job_to_its_own(kind):
    with capturing():
        with trial() as first:
            pool = kind(1)
            list(pool.map(lambda n: log(n=n), [1]))
        with pool:
            with trial() as second:
                list(pool.map(lambda n: log(n=n), [2]))
            list(pool.map(lambda n: log(n=n), [3]))
    assert (first.logged("n"), second.logged("n")) == ([1], [2])


def test_capturing_ends_with_the_last_of_overlapping_runs():
    def state():
        patched = (threading.Thread.start, ThreadPoolExecutor.submit, Tracer.start_span)
        return patched, dict(vars(ThreadPool)), list(sys.meta_path)

    before, first, second = state(), capturing(), capturing()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert state() != before
    second.__exit__(None, None, None)
    assert state() == before


def test_spans_keep_their_order_nesting_and_errors():
    with trial() as trace, tracer.start_as_current_span("agent") as agent:
        with pytest.raises(KeyError), tracer.start_as_current_span("tool"):
            raise KeyError("city")
        tracer.start_span("hung")
        tracer.start_span("earlier", start_time=agent.start_time - 5_000_000).end()
    agent, tool, hung, earlier = trace.spans
    assert (agent.parent_id, tool.parent_id, agent.error) == (None, agent.id, None)
    assert "KeyError" in tool.error
    assert "still open" in hung.error
    assert (earlier.start_ms, agent.start_ms) == (0, 5)


def test_spans_that_the_app_s_sampler_drops_are_captured_and_not_exported():
    provider, exporter = TracerProvider(ALWAYS_OFF, shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with trial() as trace, provider.get_tracer("app").start_as_current_span("step") as span:
        span.set_attribute("n", 1)
    assert [span.attributes for span in trace.spans] == [{"n": 1}]
    assert exporter.get_finished_spans() == ()


def test_a_call_seen_twice_counts_once_and_equal_calls_count_apart():
    with trial() as trace:
        with model_span(10, 1):
            record_usage(input_tokens=10, output_tokens=1)
        with model_span(10, 1):
            pass
        for _ in range(2):
            with model_span(20, 2), model_span(20, 2):
                pass
            record_usage(input_tokens=20, output_tokens=2)
        record_usage(MESSAGE)
        with model_span(400, 100):  # counted without the cache
            pass
    assert tokens(trace.usage) == [(10, 1), (10, 1), (20, 2), (20, 2), (1000, 100)]
    assert all(usage.cost for usage in trace.usage)


def test_an_agent_s_total_is_not_added_to_its_calls():
    with trial() as trace:
        with model_span(30, 3, "invoke_agent"):
            with tracer.start_as_current_span("step"), model_span(10, 1):
                pass
            record_usage(input_tokens=20, output_tokens=2)
        record_usage(input_tokens=30, output_tokens=3)
    assert tokens(trace.usage) == [(10, 1), (20, 2)]


def test_a_scorer_s_span_is_the_judge_s_usage_and_no_step_of_the_task():
    with trial() as trace:
        current_scope.get().scoring = True
        with model_span(10, 1):
            pass
    assert (trace.spans, trace.usage, tokens(trace.judge_usage)) == ([], [], [(10, 1)])


def test_credentials_in_spans_are_not_kept(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hush-from-the-environment")
    settings = json.dumps({"api_key": "hush", "headers": {"Authorization": "hush"}, "n": 1})
    harmless = {"gen_ai.usage.input_tokens": 5, "max_tokens": 9, "text": "the bearer brings a key"}
    secret = {
        "http.request.header.x_custom": ["hush"],
        "llm.headers": "hush",
        "openai.api_key": "hush",
        "db.password": "hush",
        "url.full": "https://me:hush@shop.test/v1?code=hush",
        "url.query": "hush",
        "settings": settings,
        "nested": json.dumps({"settings": settings}),
        "notes": ["Bearer hush12345", "sk-hush" + "a" * 20, "sent hush-from-the-environment"],
    }
    with trial() as trace, pytest.raises(OSError), model_span(5, 1, **harmless, **secret):
        raise OSError("GET https://shop.test/v1?key=hush failed")
    [span] = trace.spans
    assert "hush" not in repr(span)
    assert span.attributes.items() >= harmless.items()
    assert json.loads(span.attributes["settings"])["n"] == 1


APP = """
import asyncio, functools, threading
from concurrent.futures import ThreadPoolExecutor
from evaldeco import eval_case, log, record_usage

pool, lock, together = ThreadPoolExecutor(4), threading.Lock(), threading.Barrier(50, timeout=60)

@functools.cache
def provide():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    provider = TracerProvider()
    exporter = export.ConsoleSpanExporter(
        out=open("exported.txt", "w"), formatter=lambda span: span.name + "\\n"
    )
    provider.add_span_processor(export.BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

def step(n, where):
    from opentelemetry import trace
    with trace.get_tracer("app").start_as_current_span(f"{where} {n}") as span:
        span.set_attribute("gen_ai.usage.input_tokens", n)
    record_usage(input_tokens=n + 1000)
    log(n=n)

def threaded(n):
    if WHEN == "later":
        with lock:
            provide()
    together.wait()
    step(n, "task")
    thread = threading.Thread(target=step, args=(n, "thread"))
    thread.start()
    pool.submit(step, n, "pool").result()
    thread.join()

everyone = asyncio.Barrier(50)

async def awaited(n):
    await everyone.wait()
    step(n, "task")
    await asyncio.gather(
        asyncio.to_thread(step, n, "thread"),
        asyncio.get_running_loop().run_in_executor(pool, step, n, "pool"),
    )

def own(input, trace):
    record_usage(input_tokens=input + 2000)
    return trace.logged("n") == [input] * 3

if WHEN == "first":
    provide()
eval_case(TASK, data=[{"input": n} for n in range(100)], scorers=own, concurrency=50)
"""


@pytest.mark.parametrize(
    ("task", "provider"),
    [("threaded", "later"), ("threaded", "never"), ("awaited", "first"), ("awaited", "never")],
)
def test_at_concurrency_50_each_trial_holds_only_its_own(project, task, provider):
    project.write("app.eval.py", APP.replace("WHEN", repr(provider)).replace("TASK", task))
    assert project.json("run", "--json")["score"] == 1
    rows, names = project.results(), []
    assert len(rows) == 100
    for n, row in enumerate(rows):
        trace, own = row["trace"], [f"pool {n}", f"task {n}", f"thread {n}"]
        assert sorted(span["name"] for span in trace["spans"]) == own
        assert sorted(call["input_tokens"] for call in trace["usage"]) == [n] * 3 + [n + 1000] * 3
        assert [call["input_tokens"] for call in trace["judge_usage"]] == [n + 2000]
        names += own
    assert sorted(project.lines("exported.txt")) == ([] if provider == "never" else sorted(names))


def test_an_app_without_opentelemetry_never_loads_it(project):
    project.write(
        "plain.eval.py",
        """
        import sys
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        eval_case(sys.modules.__contains__, data=[("opentelemetry", False)], scorers=exact_match)
        """,
    )
    assert project.json("run", "--json")["score"] == 1
