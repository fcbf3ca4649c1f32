"""Store a trial's model calls without repeating their messages, and read them back whole.

An agent sends its whole history with every call. So a stored call has a `prompt` in place of
`messages`, where `{"call": 2, "start": 0, "end": 5}` stands for that slice of an earlier call's
messages and reply.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from evaldeco.dsl.trace import Message, Usage
from evaldeco.records.values import dump

_TOO_LARGE = Message("user", "(too large to store)")


class TrialCalls(NamedTuple):
    task: list[Usage]
    judge: list[Usage]
    simulator: list[Usage]


class _StoredTrace(Struct):
    usage: list[dict[str, Any]] = []
    judge_usage: list[dict[str, Any]] = []
    simulator_usage: list[dict[str, Any]] = []


class _Repeat(Struct):
    call: int
    start: int
    end: int


def calls_in(trace: Raw) -> TrialCalls:
    """Return the model calls of a stored `Trial.trace`, each with all of its messages."""
    stored = msgspec.json.decode(trace or b"{}", type=_StoredTrace)
    return TrialCalls(
        *map(restore_calls, (stored.usage, stored.judge_usage, stored.simulator_usage))
    )


def restore_calls(stored: Sequence[Mapping[str, Any]]) -> list[Usage]:
    """Undo `store_calls`, given what it returned as decoded JSON."""
    calls: list[Usage] = []
    for fields in stored:
        messages: list[Message] = []
        for entry in fields.get("prompt", ()):
            if "call" in entry:
                messages += _conversation(calls[entry["call"]])[entry["start"] : entry["end"]]
            else:
                messages.append(_restore_message(entry))
        reply = _restore_message(fields["reply"]) if fields.get("reply") else None
        whole: dict[str, Any] = {**fields, "messages": tuple(messages), "reply": reply}
        whole.pop("prompt", None)
        calls.append(Usage(**whole))
    return calls


def store_calls(calls: Sequence[Usage]) -> list[dict[str, Any]]:
    """Return the calls in a form that msgspec encodes, with each message written out once."""
    stored = []
    conversations: list[tuple[Message, ...]] = []
    places: dict[tuple[str, str, str], tuple[int, int]] = {}
    for number, call in enumerate(calls):
        fields = dict(vars(call))
        del fields["messages"]
        if call.duration_ms is None:  # It was not captured, so it has only counts.
            del fields["duration_ms"], fields["settings"], fields["reply"]
        else:
            fields["settings"] = Raw(dump(call.settings))
            fields["prompt"] = _without_repeats(call.messages, conversations, places)
            fields["reply"] = _store_message(call.reply) if call.reply else None
        stored.append(fields)
        conversations.append(_conversation(call))
        if number + 1 < len(calls):
            # In reverse, so that a message which recurs points to where the longest run begins.
            for position, message in reversed(list(enumerate(conversations[-1]))):
                places[_key(message)] = number, position
    return stored


def _without_repeats(
    messages: Sequence[Message],
    earlier: Sequence[Sequence[Message]],
    places: Mapping[tuple[str, str, str], tuple[int, int]],
) -> list[Raw | _Repeat]:
    entries: list[Raw | _Repeat] = []
    for message in messages:
        last = entries[-1] if entries else None
        if isinstance(last, _Repeat) and message in earlier[last.call][last.end : last.end + 1]:
            last.end += 1
        elif places and (place := places.get(_key(message))):
            entries.append(_Repeat(place[0], place[1], place[1] + 1))
        else:
            entries.append(_store_message(message))
    return entries


def _conversation(call: Usage) -> tuple[Message, ...]:
    return (*call.messages, call.reply) if call.reply else call.messages


def _key(message: Message) -> tuple[str, str, str]:
    return message.role, message.text, repr((message.tool_calls, message.tool))


def _store_message(message: Message) -> Raw:
    fields: dict[str, Any] = {"role": message.role, "text": message.text}
    if message.tool_calls:
        fields["tool_calls"] = [vars(call) for call in message.tool_calls]
    if message.tool:
        fields["tool"] = message.tool
    return Raw(dump(fields))


def _restore_message(fields: Mapping[str, Any]) -> Message:
    return msgspec.convert(fields, Message) if "role" in fields else _TOO_LARGE
