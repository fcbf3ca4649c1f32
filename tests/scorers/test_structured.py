import itertools
import math
import re

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage
from rapidfuzz.distance import LCSseq

from evaldeco import EvaldecoError, Trace
from evaldeco.dsl.scorer import ScorerError, Skipped
from evaldeco.dsl.trace import Message, Span, ToolCall, Usage
from evaldeco.scorers import json_match, json_schema, mrr, ndcg, recall_at_k, tool_calls, valid_json


@pytest.mark.parametrize("output", ['{"a": 1}', " [] ", "null", {"a": 1}])
def test_valid_json(output):
    assert valid_json(output).score == 1


@pytest.mark.parametrize(
    "output",
    ["", None, "NaN", "{'a': 1}", '{"a": 1} ok', "```json\n{}\n```", "[" * 9999],
    ids=lambda output: repr(output)[:12],
)
def test_invalid_json_scores_0_with_a_reason(output):
    result = valid_json(output)
    assert result.score == 0
    assert result.metadata["reason"].startswith("not JSON")


def test_json_schema_names_each_violation():
    class Person(pydantic.BaseModel):
        name: str
        ages: list[int]

    fits = json_schema(Person)
    assert fits(Person(name="Ada", ages=[36])).score == 1
    assert fits("Ada").score == 0
    assert sorted(fits('{"ages": [1, "2"]}').metadata["errors"]) == [
        "$.ages[1]: '2' is not of type 'integer'",
        "$: 'name' is a required property",
    ]


def test_a_bad_schema_is_an_error():
    with pytest.raises(ScorerError, match=r"invalid at \$.type"):
        json_schema({"type": "text"})("{}")
    with pytest.raises(EvaldecoError, match="needs a schema"):
        json_schema("schema.json")


def test_a_remote_ref_is_never_fetched(server):
    with pytest.raises(ScorerError, match="nothing is fetched"):
        json_schema({"$ref": f"{server.url}/person.json"})("{}")
    assert server.requests == []


def test_json_match_gives_credit_by_field_and_says_which_differ():
    expected = {"name": "Ada", "born": {"year": 1815, "city": "London"}, "tags": ["x"]}
    output = '{"name": "Ada", "born": {"year": "1815"}, "tags": ["x"], "age": 3}'
    result = json_match(output, expected)
    assert result.score == 2 / 5
    assert result.metadata["differ"] == {
        "$.born.year": "'1815', expected 1815",
        "$.born.city": "missing",
        "$.age": "not expected",
    }
    assert json_match(ignore_extra=True)(output, expected).score == 2 / 4


@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [
        ({}, {}, 1),
        ({}, {"a": None}, 0),
        ({"a": True}, {"a": 1}, 0),
        ({"a": 1.0}, '{"a": 1}', 1),
        ({"a": {"b": 1, "c": 2}, "d": 1}, {"a": 1, "d": 1}, 0.5),
        ({"a.b": 1}, {"a": {"b": 1}}, 0),
        ([1, 2, 3, 4], [1, 2], 0.5),
        ("prose", {"a": 1}, 0),
    ],
)
def test_json_match_edges(output, expected, score):
    assert json_match(output, expected).score == score


documents = st.recursive(
    st.none() | st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(documents, documents)
def test_json_match_is_1_exactly_for_equal_documents(output, expected):
    assert (json_match([output], [expected]).score == 1) == (output == expected)


WEATHER = {"name": "weather", "arguments": {"city": "Oslo"}}
OPENAI_CALL = {
    "id": "1",
    "type": "function",
    "function": {"name": "weather", "arguments": '{"city": "Oslo"}'},
}
ANTHROPIC_CALL = {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo"}}
OSLO = {"city": "Oslo"}
GEMINI_CALL = {"name": "weather", "args": OSLO}
RESULT = {"name": "weather", "response": {"name": "forecast", "input": "Oslo"}}
PYDANTIC_AI_PARTS = [
    {"part_kind": "tool-call", "tool_name": "weather", "args": OSLO, "tool_call_id": "1"},
    {"part_kind": "tool-return", "tool_name": "weather", "content": WEATHER, "tool_call_id": "1"},
]


@pytest.mark.parametrize(
    "output",
    [
        WEATHER,
        [WEATHER],
        '[{"name": "weather", "args": {"city": "Oslo"}}]',
        ChatCompletionMessage(role="assistant", tool_calls=[OPENAI_CALL]),
        {"choices": [{"message": {"role": "assistant", "tool_calls": [OPENAI_CALL]}}]},
        {"output": [{"type": "function_call", "name": "weather", "arguments": '{"city":"Oslo"}'}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Hm."}, ANTHROPIC_CALL]},
        {"role": "assistant", "function_call": OPENAI_CALL["function"]},
        {"candidates": [{"content": {"role": "model", "parts": [{"function_call": GEMINI_CALL}]}}]},
        [{"parts": [{"functionCall": GEMINI_CALL}]}, {"parts": [{"functionResponse": RESULT}]}],
        {"_state": {"message_history": [{"kind": "response", "parts": PYDANTIC_AI_PARTS}]}},
        {"output": {"message": {"content": [{"toolUse": {"name": "weather", "input": OSLO}}]}}},
        {"steps": [{"type": "tool-call", "toolName": "weather", "input": OSLO}]},
        {"intermediate_steps": [({"tool": "weather", "tool_input": OSLO, "log": "Hm."}, "rain")]},
        {"name": "weather", "description": "Looks it up.", "input_parameters": OSLO},
        "[{'name': 'weather', 'args': {'city': 'Oslo'}}]",
        {
            "type": "ai",
            "name": "bot",
            "content": [{**ANTHROPIC_CALL, "input": {}}],
            "additional_kwargs": {"tool_calls": [OPENAI_CALL], "function_call": GEMINI_CALL},
            "tool_calls": [{"type": "tool_call", "id": "1", **GEMINI_CALL}],
        },
        {
            "tools": [{"type": "function", "name": "pay", "parameters": {"type": "object"}}],
            "tool_choice": {"type": "function", "function": {"name": "weather"}},
            "output": [{"type": "function_call", **OPENAI_CALL["function"]}],
        },
        [
            {"role": "user", "name": "ada", "content": "Rain?"},
            {"role": "assistant", "tool_calls": [OPENAI_CALL], "content": [ANTHROPIC_CALL]},
            {"role": "tool", "name": "weather", "content": "rain"},
        ],
    ],
)
def test_tool_calls_reads_each_vendor_s_shape(output):
    assert tool_calls(output, [WEATHER]).score == 1
    assert tool_calls(output, [{"name": "weather", "arguments": {"city": "Rome"}}]).score == 0
    assert tool_calls(output, []).score == 0


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ({"name": "Blue mug", "price": 4}, []),
        ('{"name": "mug", "price": 4}', []),
        ({"name": "Blue mug"}, []),
        ([{"name": "Ada", "id": 1}], []),
        ({"role": "assistant", "content": "Hi", "tool_calls": None, "function_call": None}, []),
        ([{"name": "now"}], ["now"]),
        ({"answer": "Noon", "tool_calls": ["now"]}, ["now"]),
        ({"parts": [{"function_call": {"name": "now", "args": None}}]}, ["now"]),
        ({"output": [{"type": "web_search_call", "id": "1", "status": "done"}]}, ["web_search"]),
        ({"tool_calls": [{"type": "custom", "custom": {"name": "sql", "input": "1"}}]}, ["sql"]),
        ({"tool_calls": [{"called": "refund"}]}, ["(unnamed)"]),
        ([{"tool_calls": [OPENAI_CALL]}] * 2, ["weather", "weather"]),
    ],
)
def test_tool_calls_tells_a_call_from_a_plain_answer(output, names):
    unexpected = (tool_calls(output, []).metadata or {}).get("unexpected", [])
    assert [re.sub(r"(?<=\w)\(.*", "", call) for call in unexpected] == names


@pytest.mark.parametrize("key", ["input_parameters", "tool_input", "kwargs", "params"])
def test_expected_arguments_count_under_any_usual_key(key):
    expected = {"name": "refund", key: {"id": 1}}
    assert tool_calls({"name": "refund", "args": {"id": 1}}, expected).score == 1
    assert tool_calls({"name": "refund", "args": {"id": 999}}, expected).score == 0


@pytest.mark.parametrize(
    "expected",
    [
        {"name": "refund", "with": {"id": 1}},
        {"name": "refund", "id": 1},
        {"tool": "refund", "order": 1},
        {"type": "function", "function": {"name": "refund", "with": {"id": 1}}},
        "refund(id=1)",
        "look_up, refund",
    ],
)
def test_an_expected_call_that_is_not_read_whole_is_an_error(expected):
    with pytest.raises(ScorerError, match=r"refund.*is not a tool call"):
        tool_calls({"name": "refund", "args": {"id": 999}}, expected)


def test_tool_calls_reads_the_trace():
    attributes = {"gen_ai.tool.name": "weather", "gen_ai.tool.call.arguments": '{"city": "Oslo"}'}
    spans = [Span("execute_tool", 0, 1, "a", attributes=attributes)]
    logs = [{"tool": "weather", "arguments": {"city": "Oslo"}}, {"note": "done"}]
    for trace in (Trace(spans=spans), Trace(logs=logs), Trace(logs=logs, spans=spans)):
        assert tool_calls(output="Rain.", expected=[WEATHER], trace=trace).score == 1


def test_a_span_without_arguments_takes_those_that_the_model_asked_for():
    asked = tuple(ToolCall("weather", {"city": city}) for city in ("Oslo", "Lima", "Rome"))
    usage = [Usage(reply=Message("assistant", tool_calls=asked))]
    spans = [Span("tool", 0, 1, id, attributes={"gen_ai.tool.name": "weather"}) for id in "ab"]
    ran = [{"name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Lima")]
    assert (
        tool_calls(output="Rain.", expected=ran, trace=Trace(usage=usage, spans=spans)).score == 1
    )


def test_tool_calls_says_what_is_missing_and_unexpected():
    result = tool_calls([WEATHER, {"name": "pay", "arguments": {}}], ["weather", "book"])
    assert result.score == 0.5
    assert result.metadata == {"missing": ["book"], "unexpected": ["pay({})"]}
    assert tool_calls("No tool needed.", []).score == 1
    assert tool_calls([WEATHER], []).score == 0
    with pytest.raises(ScorerError, match="not a tool call"):
        tool_calls([WEATHER], [{"city": "Oslo"}])


def test_tool_arguments_may_be_a_subset_or_ignored():
    made = [{"name": "weather", "arguments": {"city": "Oslo", "unit": "C"}}]
    assert tool_calls(made, [WEATHER]).score == 0
    assert tool_calls(arguments="subset")(made, [WEATHER]).score == 1
    assert tool_calls(arguments="subset")([WEATHER], made).score == 0
    assert tool_calls(arguments="ignore")([WEATHER], made).score == 1


@given(st.text("abc", min_size=1, max_size=8), st.text("abc", max_size=8))
def test_ordered_calls_score_their_longest_common_subsequence(made, wanted):
    score = tool_calls(ordered=True)(list(made), list(wanted)).score
    assert score == pytest.approx(LCSseq.normalized_similarity(made, wanted))


argument_sets = st.lists(st.sets(st.sampled_from("xyz")), min_size=4, max_size=4)


@given(argument_sets, argument_sets)
def test_unordered_calls_score_their_best_pairing(made, wanted):
    def calls(sets):
        return [{"name": "f", "arguments": dict.fromkeys(each, 1)} for each in sets]

    best = max(sum(map(set.issubset, wanted, order)) for order in itertools.permutations(made))
    assert tool_calls(arguments="subset")(calls(made), calls(wanted)).score == best / 4


def test_ranking_scorers():
    ranked, relevant = ["x", 7, {"id": "b"}, "b"], ["7", "b", "c"]
    assert recall_at_k(2)(ranked, relevant).score == 1 / 3
    assert recall_at_k(ranked, relevant).metadata == {"ranks": {"7": 2, "b": 3}, "missed": ["c"]}
    assert mrr(ranked, relevant).score == 1 / 2
    assert mrr(k=1)(ranked, relevant).score == 0
    assert mrr(["ab"], "ab").score == 1
    assert ndcg(None, relevant).score == 0
    assert ndcg(["a", "a", "a"], ["a"]).score == 1
    assert [recall_at_k(5).name, ndcg(k=10).name, mrr.name] == ["recall_at_5", "ndcg_at_10", "mrr"]


def test_ndcg_takes_graded_relevance():
    found = 1 / math.log2(2) + 3 / math.log2(4)
    ideal = 3 / math.log2(2) + 2 / math.log2(3) + 1 / math.log2(4)
    grades = {"a": 3, "b": 2, "c": 1, "d": 1, "x": 0}
    assert ndcg(3)(["c", "x", "a", "b"], grades).score == pytest.approx(found / ideal)


def test_ranking_without_relevant_ids_is_skipped_and_other_shapes_are_refused():
    with pytest.raises(Skipped):
        mrr(["a"], [])
    with pytest.raises(ScorerError, match="neither an id"):
        mrr({"answer": "Yes", "ids": ["a"]}, ["a"])
    with pytest.raises(EvaldecoError, match="1 or more"):
        recall_at_k(0)
