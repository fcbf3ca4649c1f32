"""Every vendor's messages read as the same turns, and odd ones lose nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

from evaldeco.ui.chats import chat_in
from evaldeco.ui.passages import before_and_after
from evaldeco.ui.values import preview
from evaldeco.ui.views import MAX_PARTS, view_of
from tests.ui.test_values import stored

ASK, ARGUMENTS = {"role": "user", "content": "Hi"}, {"id": 1, "note": None}
CALL = {"name": "find", "arguments": '{"id": 1, "note": null}'}
USE = {"type": "tool_use", "id": "c", "name": "find", "input": ARGUMENTS}
CHATS = {
    "openai": stored(
        [
            ASK,
            ChatCompletionMessage(
                role="assistant", tool_calls=[{"id": "c", "type": "function", "function": CALL}]
            ),
            {"role": "tool", "tool_call_id": "c", "content": "lost"},
        ]
    ),
    "responses": [
        ASK,
        {"type": "function_call", "call_id": "c", **CALL},
        {"type": "function_call_output", "call_id": "c", "output": "lost"},
    ],
    "anthropic": [
        ASK,
        {"role": "assistant", "content": [USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": "lost"}],
        },
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": "Hi", "function_call": None}]},
        {
            "role": "model",
            "parts": [{"text": None, "function_call": {"name": "find", "args": ARGUMENTS}}],
        },
        {"role": "user", "parts": [{"function_response": {"name": "find", "response": "lost"}}]},
    ],
    "langchain": [
        {"$class": "HumanMessage", "type": "human", "content": "Hi"},
        {"$class": "AIMessage", "type": "ai", "content": [USE]}
        | {"tool_calls": [{"name": "find", "args": ARGUMENTS, "id": "c", "type": "tool_call"}]},
        {"$class": "ToolMessage", "type": "tool", "content": "lost", "tool_call_id": "c"},
    ],
    "pydantic-ai": [
        {"$class": "Message", "kind": kind, "parts": [part]}
        for kind, part in [
            ("request", {"part_kind": "user-prompt", "content": "Hi"}),
            ("response", {"part_kind": "tool-call", "tool_name": "find", "args": ARGUMENTS}),
            ("request", {"part_kind": "tool-return", "tool_name": "find", "content": "lost"}),
        ]
    ],
}


@pytest.mark.parametrize("vendor", CHATS)
def test_vendors_messages_read_alike(vendor):
    asked, called, answered = (turn.message for turn in chat_in(CHATS[vendor]))
    assert (asked.role, asked.text, called.role) == ("user", "Hi", "assistant")
    assert [(call.name, call.arguments) for call in called.tool_calls] == [("find", ARGUMENTS)]
    assert (answered.role, answered.tool, answered.text.strip('"')) == ("tool", "find", "lost")


@pytest.mark.parametrize(
    "message",
    [
        {"role": "tool", "content": {"text": "a", "status": "needle"}},
        {"role": "tool", "content": [{"text": "a", "status": "needle"}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "needle"}, "a"]},
        {"role": "assistant", "content": [{"type": "text", "text": "a", "citations": ["needle"]}]},
        {"role": "assistant", "content": "a", "sources": ["needle"]},
        {"role": "assistant", "content": "needle", "tool_calls": [7]},
        {"role": "user", "content": [1, "needle"]},
        {"type": "reasoning", "summary": "needle"},
    ],
)
def test_what_no_reader_knows_is_still_shown(message):
    view = view_of([ASK, message])
    assert view.kind == "chat" and "needle" in repr(view)


def test_records_with_a_role_are_no_chat():
    assert not chat_in([{"name": "Ada", "role": "engineer"}])
    assert not chat_in({"role": "editor", "content": "A draft"})


def test_a_chat_past_the_limit_keeps_both_ends_and_counts_the_rest():
    parts = view_of([{"role": "user", "content": str(n)} for n in range(MAX_PARTS + 5)]).parts
    assert parts[MAX_PARTS // 2][1].text.startswith("5 more")
    assert str(MAX_PARTS + 4) in repr(parts[-1])


KEYS = ["type", "text", "content", "parts", "tool_calls", "name", "toolResult", "json", "part_kind"]
PARTS = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["a\nb", "tool_result", "tool_use", "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=5,
)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool"]), "content": PARTS},
    optional=dict.fromkeys(["tool_calls", "name", "tool_call_id", "parts"], PARTS),
)


@given(st.lists(MESSAGES, min_size=1, max_size=2), MESSAGES)
def test_malformed_messages_can_be_shown_and_compared(chat, other):
    assert [side.view.kind for side in before_and_after(chat, [other])] == ["chat", "chat"]
    assert len(preview(chat, 40)) <= 43
    assert all(isinstance(turn.message.tool, str | None) for turn in chat_in(chat))
