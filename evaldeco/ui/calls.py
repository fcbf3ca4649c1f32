"""Lay out two trials' model calls side by side, with what differs marked."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from evaldeco.analysis.call_changes import CallChanges, CallPair, MessagePair, settings_of
from evaldeco.dsl.trace import Usage
from evaldeco.reports.causes import SAME_CALLS, difference_text
from evaldeco.ui.passages import marked_views
from evaldeco.ui.views import View, messages_view

SHOWN_CALLS = 300


class Line(NamedTuple):
    """A line holds one part of a call, as it was in both trials."""

    before: View | None
    after: View | None
    is_named: bool = False
    """It is one of the differences that the summary names."""


class CallView(NamedTuple):
    number: int
    models: str
    is_equal: bool
    is_named: bool
    stretches: list[tuple[bool, list[Line]]]
    """The lines are grouped by whether they are equal, so that the equal ones can be folded."""


@dataclass(frozen=True)
class CallsView:
    changes: CallChanges

    @property
    def summary(self) -> list[str]:
        return [*map(difference_text, self.changes.differences)] or [SAME_CALLS]

    def calls(self, only_named: bool) -> Iterator[CallView]:
        """Yield the calls in which the named differences lie and, if asked, the others too."""
        named = {difference.call for difference in self.changes.differences}
        for number, pair in enumerate(self.changes.pairs, 1):
            if number in named or not (only_named or number > SHOWN_CALLS):
                lines = list(self._lines(number, pair))
                models = dict.fromkeys(
                    call.model or "unknown" for call in (pair.before, pair.after) if call
                )
                yield CallView(
                    number,
                    " → ".join(models),
                    all(map(_is_equal, lines)),
                    number in named,
                    [(equal, list(group)) for equal, group in groupby(lines, _is_equal)],
                )

    def _lines(self, number: int, pair: CallPair) -> Iterator[Line]:
        named = [each for each in self.changes.differences if each.call == number]
        parts, messages = {each.part for each in named}, {each.message for each in named}
        setups = _setup(pair.before), _setup(pair.after)
        yield _line(*setups, is_named=bool(parts & {"call", "model", "setting"}))
        for at, sides in enumerate(pair.messages):
            yield _line(*_turns(sides), is_named=at in messages)
        if any(pair.replies):
            yield _line(*_turns(pair.replies), is_named="reply" in parts)


def _is_equal(line: Line) -> bool:
    return line.before == line.after


def _setup(call: Usage | None) -> View | None:
    if call is None:
        return None
    fields = {"model": call.model or "unknown", **settings_of(call)}
    return View("fields", parts=tuple((name, View("data", text)) for name, text in fields.items()))


def _turns(messages: MessagePair) -> tuple[View | None, View | None]:
    old, new = (messages_view([message]) if message else None for message in messages)
    return old, new


def _line(old: View | None, new: View | None, is_named: bool) -> Line:
    return Line(*marked_views(old, new), is_named) if old and new else Line(old, new, is_named)
