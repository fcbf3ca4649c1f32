"""Lay out a trial's trace: its spans as a timeline, its model calls and its logs."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from evaldeco.analysis.call_changes import call_pairs
from evaldeco.dsl.trace import Span, Usage
from evaldeco.records.model_calls import calls_in
from evaldeco.ui.values import decoded
from evaldeco.ui.views import View, messages_view

SHOWN_ENTRIES = 300
"""This many entries of each kind are shown."""


class _Stored(Struct):
    logs: list[Raw] = []
    usage: list[Usage] = []
    judge_usage: list[Usage] = []
    simulator_usage: list[Usage] = []
    spans: list[Raw] = []


class Bar(NamedTuple):
    span: Span
    depth: int
    start: float
    width: float
    """Both are percentages of the whole trace."""


class CallTurns(NamedTuple):
    """These are the turns that one captured call added to the conversation."""

    number: int
    model: str | None
    turns: View


class TraceView(NamedTuple):
    bars: list[Bar]
    length_ms: float
    calls: list[tuple[str, Usage]]
    logs: list[Any]
    left_out: int
    task_turns: list[CallTurns]
    judge_turns: list[CallTurns]


def trace_view(trace: Raw) -> TraceView:
    stored = msgspec.json.decode(trace, type=_Stored)
    spans = [_span(each) for each in stored.spans[:SHOWN_ENTRIES]]
    length = max((span.start_ms + span.duration_ms for span in spans), default=0)
    scale = 100 / length if length else 0
    bars = [
        Bar(span, depth, round(span.start_ms * scale, 2), round(span.duration_ms * scale, 2))
        for span, depth in _as_a_tree(spans)
    ]
    calls = [("Task", each) for each in stored.usage]
    calls += [("Simulator", each) for each in stored.simulator_usage]
    calls += [("Judge", each) for each in stored.judge_usage]
    logs = [decoded(each) for each in stored.logs[:SHOWN_ENTRIES]]
    left_out = sum(len(each[SHOWN_ENTRIES:]) for each in (stored.spans, calls, stored.logs))
    captured = calls_in(trace)
    turns = _call_turns(captured.task), _call_turns(captured.judge)
    return TraceView(bars, length, calls[:SHOWN_ENTRIES], logs, left_out, *turns)


def _call_turns(calls: list[Usage]) -> list[CallTurns]:
    captured = [call for call in calls if call.duration_ms is not None][:SHOWN_ENTRIES]
    return [
        CallTurns(number, call.model, messages_view([*(m for _, m in pair.messages), call.reply]))
        for number, (call, pair) in enumerate(
            zip(captured, call_pairs([], captured), strict=True), 1
        )
    ]


def _span(stored: Raw) -> Span:
    try:
        return msgspec.json.decode(stored, type=Span)
    except msgspec.ValidationError:  # Only an excerpt of it was stored.
        return Span("(too large to store)", 0, 0, id="")


def _as_a_tree(spans: list[Span]) -> list[tuple[Span, int]]:
    """Put each span under its parent, with its depth. A parent is always opened first."""
    paths: dict[str | None, tuple[int, ...]] = {}
    placed = []
    for number, span in enumerate(spans):
        paths[span.id] = path = (*paths.get(span.parent_id, ()), number)
        placed.append((path, span))
    return [(span, len(path) - 1) for path, span in sorted(placed, key=lambda each: each[0])]
