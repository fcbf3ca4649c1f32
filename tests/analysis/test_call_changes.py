from msgspec import Raw, json

from evaldeco.analysis.aligning import first_changed_lines
from evaldeco.analysis.call_changes import call_changes
from evaldeco.dsl.trace import Message, ToolCall, Usage
from evaldeco.records.model_calls import store_calls
from evaldeco.records.rows import NULL, Trial
from evaldeco.reports.causes import call_excerpts

SYSTEM, USER = Message("system", "Be brief."), Message("user", "Where is it?")


def call(*messages, reply="ok", **settings):
    reply = reply if isinstance(reply, Message) else Message("assistant", reply)
    return Usage("m", duration_ms=1, settings=settings, messages=messages, reply=reply)


def trial(calls):
    return Trial(NULL, 0, {}, trace=Raw(json.encode({"usage": store_calls(calls)})))


def found(before, after):
    differences = call_changes(trial(before), trial(after)).differences
    return [(each.call, each.name or each.role or each.part, *each[2:4]) for each in differences]


def agent(words, result):
    asks = Message("assistant", words, (ToolCall("find", {"id": 1}),))
    answer = Message("tool", result, tool="find")
    return [call(SYSTEM, USER, reply=asks), call(SYSTEM, USER, asks, answer)]


def test_a_reworded_reply_does_not_hide_a_later_change_of_the_app():
    assert found(agent("Let me look.", "shipped"), agent("One moment.", "lost")) == [
        (1, "reply", "Let me look.", "One moment."),
        (2, "find", "shipped", "lost"),
    ]


def test_concurrent_calls_in_another_order_and_another_seed_are_no_difference():
    def calls(order, seed):
        return [call(SYSTEM, Message("user", text), reply=text, seed=seed) for text in order]

    assert found(calls("abc", 1), calls("cab", 2)) == []


def test_reordered_calls_are_paired_by_their_question_when_the_prompt_changes():
    before = [call(SYSTEM, Message("user", text)) for text in "ab"]
    after = [call(Message("system", "Be kind."), Message("user", text)) for text in "ba"]
    for pair in call_changes(trial(before), trial(after)).pairs:
        assert pair.before.messages[1] == pair.after.messages[1]


def test_a_call_or_a_message_that_only_one_side_has_is_named():
    answer, guard = call(SYSTEM, USER), call(Message("system", "Is it safe?"), USER)
    assert found([answer], [guard, answer]) == [(1, "call", None, "m")]
    assert found([guard, answer], [answer]) == [(1, "call", "m", None)]
    assert found([answer], [call(USER)]) == [(1, "system", "Be brief.", None)]


def test_history_that_is_no_longer_sent_is_a_difference():
    before = agent("", "shipped")
    forgetful = [before[0], call(*before[1].messages[1:])]
    assert found(before, forgetful) == [(2, "system", "Be brief.", None)]


def test_all_settings_that_differ_are_named_with_the_message():
    assert found([call(USER, temperature=0)], [call(SYSTEM, USER, temperature=1, top_p=0.5)]) == [
        (1, "temperature", "0", "1"),
        (1, "top_p", None, "0.5"),
        (1, "system", None, "Be brief."),
    ]


def test_nothing_is_claimed_unless_both_sides_were_captured():
    assert call_changes(trial([Usage("m", 5, 5)]), trial([call(USER)])) is None
    assert call_changes(trial([call(USER)]), Trial(NULL, 0, {})) is None


def test_only_the_first_lines_that_changed_are_quoted():
    assert first_changed_lines("a\nb\nc\nd", "a\nnew\nb\nc\nD") == (2, "", "new")
    assert first_changed_lines("a\nb\nc", "a\nB\nC") == (2, "b\nc", "B\nC")
    assert first_changed_lines("a", "a\n") == (2, "", "\n")


def test_the_table_shows_a_change_of_spacing_or_deep_in_a_long_line():
    def excerpt(*texts):
        sides = (trial([call(Message("user", text))]) for text in texts)
        [only] = call_excerpts(call_changes(*sides), 100)
        return only.text

    assert excerpt("a b", "a  b").endswith('- "a b"\n+ "a  b"')
    text = excerpt(*(f"{'x ' * 900}{word}{' y' * 900}" for word in ("early", "late")))
    assert "early" in text and "late" in text and len(text) < 300
