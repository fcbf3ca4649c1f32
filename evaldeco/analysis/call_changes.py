"""Set two trials' captured model calls side by side, and find where they first differ."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import dropwhile
from typing import Literal, NamedTuple

import msgspec

from evaldeco.analysis.aligning import aligned, first_changed_lines
from evaldeco.dsl.trace import Message, Usage
from evaldeco.records.model_calls import calls_in
from evaldeco.records.rows import Trial

Part = Literal["call", "model", "setting", "message", "reply"]
MessagePair = tuple[Message | None, Message | None]


class CallPair(NamedTuple):
    """A pair is one call in both trials. A side is None where that trial did not make it."""

    before: Usage | None
    after: Usage | None
    messages: list[MessagePair]
    """These messages of the request leave out the history that earlier calls have shown."""

    @property
    def replies(self) -> MessagePair:
        return self.before.reply if self.before else None, self.after.reply if self.after else None


class Difference(NamedTuple):
    call: int
    """Calls are numbered from 1, by their place among the pairs."""
    part: Part
    before: str | None
    after: str | None
    """Of a text, these are the first lines that differ. A side without the part has None."""
    name: str | None = None
    """The name is that of the setting, or of the tool whose result the message is."""
    role: str | None = None
    line: int | None = None
    message: int | None = None
    """The message is at this index in `CallPair.messages`."""


class CallChanges(NamedTuple):
    pairs: list[CallPair]
    differences: list[Difference]
    """These say how the first request that differs does so.

    A reply that differed before then comes first. It does not end the search, since a model that
    only rewords itself would hide the change to the app.
    """


class _Key(NamedTuple):
    """A key is a message in a form that can be hashed."""

    role: str
    text: str
    tool: str | None


class _KeyedCall(NamedTuple):
    call: Usage
    request: tuple[_Key, ...]
    reply: _Key | None


def call_changes(before: Trial, after: Trial) -> CallChanges | None:
    """Compare the tasks' calls in two trials. Return None unless both have captured calls."""
    old, new = (
        [call for call in calls_in(trial.trace).task if call.duration_ms is not None]
        for trial in (before, after)
    )
    if not (old and new):
        return None
    pairs = call_pairs(old, new)
    found: list[Difference] = []
    for number, pair in enumerate(pairs, 1):
        if sent := list(_request_differences(number, pair, replies_differ=bool(found))):
            return CallChanges(pairs, found + sent)
        if not found and pair.replies[0] != pair.replies[1]:
            found.append(_text_difference(number, "reply", pair.replies))
    return CallChanges(pairs, found)


def call_pairs(before: Sequence[Usage], after: Sequence[Usage]) -> list[CallPair]:
    """Pair the calls of two trials, and the messages that each call adds to the conversation."""
    shown: tuple[set[_Key | None], set[_Key | None]] = {None}, {None}
    messages: dict[_Key | None, Message] = {}
    pairs = []
    for old, new in _counterparts(_keyed(before, messages), _keyed(after, messages)):
        requests = [each.request if each else () for each in (old, new)]
        keys = aligned(requests[0], requests[1], lambda key: key, lambda key: key.role)
        is_paired = bool(old and new)
        keys = list(dropwhile(partial(_is_history, shown, is_paired), keys))
        for sides in (*keys, (old.reply if old else None, new.reply if new else None)):
            shown[0].add(sides[0])
            shown[1].add(sides[1])
        added = [(messages.get(one), messages.get(other)) for one, other in keys]
        pairs.append(CallPair(old.call if old else None, new.call if new else None, added))
    return pairs


def settings_of(call: Usage) -> dict[str, str]:
    """Return the call's settings as JSON, but for the seed, which should differ by trial."""
    return {name: _json(value) for name, value in call.settings.items() if name != "seed"}


def _is_history(
    shown: Sequence[set[_Key | None]], is_paired: bool, keys: tuple[_Key | None, _Key | None]
) -> bool:
    """Say whether earlier calls showed both messages. One that only a side resends is news."""
    return keys[0] in shown[0] and keys[1] in shown[1] and not (is_paired and None in keys)


def _keyed(calls: Sequence[Usage], messages: dict[_Key | None, Message]) -> list[_KeyedCall]:
    """Give each message a key, and note it in `messages`. An agent's calls share their objects."""
    distinct = {id(message): message for call in calls for message in call.messages}
    keys = {address: _key(message) for address, message in distinct.items()}
    messages.update((keys[address], message) for address, message in distinct.items())
    return [
        _KeyedCall(
            call,
            tuple(keys[id(m)] for m in call.messages),
            _key(call.reply) if call.reply else None,
        )
        for call in calls
    ]


def _counterparts(
    before: Sequence[_KeyedCall], after: Sequence[_KeyedCall]
) -> list[tuple[_KeyedCall | None, _KeyedCall | None]]:
    """Pair the most alike calls first, since concurrent calls are made in no fixed order."""
    likenesses: list[Callable[[_KeyedCall], Hashable]] = [
        lambda each: (each.request, each.call.model, each.reply),
        lambda each: (each.request, each.call.model),
        lambda each: each.request,
        lambda each: each.request[:2],
        lambda each: next((key for key in each.request if key.role == "user"), None),
        lambda each: each.request[:1],
        lambda each: None,
    ]
    unpaired, partners = dict(enumerate(before)), {}
    for likeness in likenesses:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for at, call in unpaired.items():
            waiting[likeness(call)].append(at)
        for at, call in enumerate(after):
            if at not in partners and (alike := waiting.get(likeness(call))):
                partners[at] = unpaired.pop(alike.popleft())
    pairs: list[tuple[_KeyedCall | None, _KeyedCall | None]]
    pairs = [(partners.get(at), call) for at, call in enumerate(after)]
    for at, call in unpaired.items():
        pairs.insert(at, (call, None))
    return pairs


def _request_differences(number: int, pair: CallPair, replies_differ: bool) -> Iterator[Difference]:
    old, new = pair.before, pair.after
    if not (old and new):
        yield Difference(number, "call", *_models(pair))
        return
    if old.model != new.model:
        yield Difference(number, "model", old.model, new.model)
    was, now = settings_of(old), settings_of(new)
    for name in was | now:
        if was.get(name) != now.get(name):
            yield Difference(number, "setting", was.get(name), now.get(name), name)
    for at, messages in enumerate(pair.messages):
        message = messages[1] or messages[0]
        assert message
        is_echo = replies_differ and message.role == "assistant"
        if messages[0] != messages[1] and not is_echo:
            difference = _text_difference(number, "message", messages)
            yield difference._replace(name=message.tool, role=message.role, message=at)
            return


def _models(pair: CallPair) -> tuple[str | None, str | None]:
    old, new = (call.model or "" if call else None for call in (pair.before, pair.after))
    return old, new


def _text_difference(number: int, part: Part, messages: MessagePair) -> Difference:
    old, new = (_text(message) if message else None for message in messages)
    if old is None or new is None or old == new:
        return Difference(number, part, old, new)
    line, removed, added = first_changed_lines(old, new)
    is_one_line = "\n" not in old + new
    return Difference(number, part, removed, added, line=None if is_one_line else line)


def _text(message: Message) -> str:
    calls = [f"{call.name}({_json(call.arguments)})" for call in message.tool_calls]
    return "\n".join(filter(None, [message.text, *calls]))


def _key(message: Message) -> _Key:
    return _Key(message.role, _text(message), message.tool)


def _json(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
