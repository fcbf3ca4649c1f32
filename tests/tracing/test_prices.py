"""Every way that a call's usage may be reported, against prices worked out from vendors' lists."""

from contextlib import suppress
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from evaldeco import record_usage
from evaldeco.tracing.prices import price
from evaldeco.tracing.tokens import Tokens
from tests.tracing.trials import model_span, tokens, tracer, trial

SONNET = "claude-sonnet-4-20250514"
LANGCHAIN_USAGE = {
    "input_tokens": 10_000,
    "output_tokens": 100,
    "input_token_details": {"cache_read": 9000},
}


def list_price(model, provider, context=None, **units):
    calculation = calc_price(Usage(**units), model, provider_id=provider, price_context=context)
    return float(calculation.total_price)


def openai(model, details=None, **more):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": details}
    return {"model": model, "usage": usage, **more}


def anthropic(**usage):
    return {"model": SONNET, "usage": {"input_tokens": 1000, "output_tokens": 100, **usage}}


PLAIN = {"input_tokens": 1000, "output_tokens": 100}
CASES = {
    "cache writes": (anthropic(cache_creation_input_tokens=2000), 0.003 + 0.0075 + 0.0015),
    "1-hour caching": (
        anthropic(
            cache_creation_input_tokens=2000, cache_creation={"ephemeral_1h_input_tokens": 2000}
        ),
        0.003 + 0.012 + 0.0015,
    ),
    "web searches": (anthropic(server_tool_use={"web_search_requests": 3}), 0.0045 + 0.03),
    "audio": (
        openai("gpt-audio", {"audio_tokens": 800}),
        list_price("gpt-audio", "openai", input_audio_tokens=800, **PLAIN),
    ),
    "flex tier": (openai("gpt-5", service_tier="flex"), (1000 * 0.625 + 100 * 5) / 1e6),
    "priority tier": (openai("gpt-5", service_tier="priority"), (1000 * 2.5 + 100 * 20) / 1e6),
    "AIMessage": (
        SimpleNamespace(
            content="", usage_metadata=LANGCHAIN_USAGE, response_metadata={"model_name": "gpt-4o"}
        ),
        0.01475,
    ),
    "embeddings": ({"model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000}}, 2e-5),
    "fine-tune": (openai("ft:gpt-4o-mini-2024-07-18:acme::a1"), (1000 * 0.3 + 100 * 1.2) / 1e6),
    "Bedrock": (
        {
            "model": f"us.anthropic.{SONNET}-v1:0",
            "usage": {"inputTokens": 1000, "outputTokens": 100, "cacheReadInputTokens": 1000},
        },
        0.003 + 0.0003 + 0.0015,
    ),
    "Gemini": (
        {
            "modelVersion": "models/gemini-2.5-flash",
            "usageMetadata": {
                "promptTokenCount": 1000,
                "candidatesTokenCount": 40,
                "thoughtsTokenCount": 60,
            },
        },
        (1000 * 0.3 + 100 * 2.5) / 1e6,
    ),
    "Ollama": (openai("deepseek-r1:8b"), 0),
}


@pytest.mark.parametrize(("response", "cost"), CASES.values(), ids=CASES)
def test_a_response_is_priced_by_all_that_it_says(response, cost):
    with trial() as trace:
        record_usage(response)
    assert [call.cost for call in trace.usage] == [pytest.approx(cost)]


@pytest.mark.parametrize(
    ("model", "address", "cost"),
    [
        ("deepseek-r1", "http://localhost:8000/v1/chat/completions", 0),
        ("gpt-oss-120b", "http://127.0.0.1:8000/v1/chat/completions", 0),
        ("our-own.gguf", "http://[::1]:8000/v1/chat/completions", 0),
        ("deepseek-r1:8b", "http://gpu-box:11434/v1/chat/completions", 0),
        ("gpt-4o", "http://localhost:4000/v1/chat/completions", 0.0035),
        ("our-own", "https://gateway.test/v1/chat/completions", None),
        (
            "llama-3.3-70b-versatile",
            "https://api.groq.com:443/openai/v1/chat/completions",
            list_price("llama-3.3-70b-versatile", "groq", **PLAIN),
        ),
        (
            "amazon.nova-pro-v1:0",
            "https://bedrock-runtime.us-east-1.amazonaws.com:443/model/m/converse",
            list_price("amazon.nova-pro-v1:0", "aws", **PLAIN),
        ),
    ],
)
def test_the_address_says_who_bills(model, address, cost):
    assert price(model, Tokens(1000, 100), address) == pytest.approx(cost)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "x-ai"])
def test_remembered_rates_give_the_list_s_own_price_in_every_tier(provider):
    [listed] = [each for each in get_snapshot().providers if each.id == provider]
    for model in listed.models[::3]:
        for count in (0, 1000, 199_000, 201_000, 900_000):
            units = {"input_tokens": count, "output_tokens": 7, "cache_read_tokens": count // 3}
            with suppress(LookupError):  # Its id is not one of the names that it answers to.
                expected = list_price(model.id, provider, **units)
                assert price(f"{provider}/{model.id}", Tokens(*units.values()), None) == expected


def test_the_chunks_of_one_stream_are_one_call():
    chunk = {"id": "a", "model": "gpt-4o", "object": "chat.completion.chunk"}
    with trial() as trace:
        record_usage({"id": "", "model": "", "object": "", "choices": []})
        for count in range(1, 21):
            record_usage(chunk | {"usage": {"prompt_tokens": 9, "completion_tokens": count}})
    assert tokens(trace.usage) == [(9, 20)]


def test_two_spans_of_one_response_are_one_call():
    with trial() as trace:
        for response_id in "aab":
            with model_span(10, 1, **{"gen_ai.response.id": response_id}):
                pass
    assert tokens(trace.usage) == [(10, 1), (10, 1)]


def test_an_openinference_span_is_read():
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o",
        "llm.token_count.prompt": 10_000,
        "llm.token_count.completion": 100,
        "llm.token_count.prompt_details.cache_read": 9000,
    }
    with trial() as trace, tracer.start_as_current_span("chat", attributes=attributes):
        pass
    assert [call.cost for call in trace.usage] == [pytest.approx(0.01475)]


def test_loading_the_prices_is_not_in_any_task_s_latency(project):
    project.write(
        "app.eval.py",
        """
        import sys
        from evaldeco import eval_case, record_usage

        def priced_later(output, trace):
            return output and trace.usage[0].cost > 0

        @eval_case(data=[{"input": 1}], scorers=[priced_later])
        def answer(number):
            record_usage(model="gpt-4o", input_tokens=number)
            return "genai_prices" not in sys.modules
        """,
    )
    assert project.json("run", "--json")["score"] == 1
