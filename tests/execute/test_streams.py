import json

import httpx2
import openai
import pytest

from evaldeco import evaluate
from evaldeco.scorers import exact_match

TEXT = [{"role": "assistant", "content": ""}, {"content": "Os"}, {"content": "lo"}, {}]
TOOL = [{"tool_calls": [{"index": 0, "function": {"name": "look_up"}}]}]
REQUEST = {"model": "m", "messages": []}


def chat(deltas, client=openai.OpenAI, http=httpx2.Client):
    """Return a real client's `chat.completions`, which a transport in memory answers."""
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas] + [{"choices": []}]
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, text=body))
    options = {"base_url": "http://127.0.0.1:1", "api_key": "none"}
    return client(**options, http_client=http(transport=transport)).chat.completions


def yields_each_delta(_):
    for chunk in chat(TEXT).create(**REQUEST, stream=True):
        yield from (choice.delta.content for choice in chunk.choices)


def returns_the_stream(_):
    return chat(TEXT).create(**REQUEST, stream=True)


async def returns_an_async_stream(_):
    return await chat(TEXT, openai.AsyncOpenAI, httpx2.AsyncClient).create(**REQUEST, stream=True)


def result_of(task):
    return evaluate("e", data=[("q", "Oslo")], task=task, scorers=[exact_match]).results[0]


@pytest.mark.parametrize("task", [yields_each_delta, returns_the_stream, returns_an_async_stream])
def test_a_stream_of_text_is_scored_as_its_text(task):
    assert result_of(task).output == "Oslo"


@pytest.mark.parametrize(
    "task",
    [
        lambda _: chat(TOOL).create(**REQUEST, stream=True),
        lambda _: chat(TEXT).stream(**REQUEST),
        lambda _: iter([openai.types.responses.ResponseTextDeltaEvent.construct(delta="Oslo")]),
    ],
)
def test_a_raw_stream_that_is_more_than_text_is_an_error(task):
    assert "raw stream" in result_of(task).error


def test_a_stream_of_other_values_is_their_list():
    assert result_of(lambda _: iter([1, None, "a"])).output == [1, None, "a"]
