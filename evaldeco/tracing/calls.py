"""Gather the evidence of a trial's model calls, and turn it into the calls of its trace.

Evidence is only collected while the app runs. Reading replies, matching and pricing wait until
the trace is needed, so that none of that work shows in the task's latency.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from evaldeco.dsl.scope import TrialScope, first_use, is_simulating, open_recordings
from evaldeco.dsl.trace import Usage, trace_of
from evaldeco.tracing.messages import MessageReader
from evaldeco.tracing.prices import price
from evaldeco.tracing.sightings import SeenCall, Sighting, SpanNode, distinct_calls
from evaldeco.tracing.tokens import Tokens

if TYPE_CHECKING:
    from evaldeco.tracing.exchanges import Exchange

Evidence: TypeAlias = "Sighting | Exchange"


class CallCounter:
    """Count the model calls of one trial's task, its simulated user, or its scorers."""

    def __init__(self, calls: list[Usage], is_simulator: bool = False) -> None:
        self._is_simulator = is_simulator
        self.messages = MessageReader()
        self._evidence: list[Evidence] = []
        self._calls = calls
        self._from_earlier_run = list(calls)
        self._settled = 0

    def add(self, evidence: Evidence) -> None:
        """Take note of a request, a span or a report. Safe to call from any thread."""
        self._evidence.append(evidence)
        for recording in open_recordings.get():
            kept = recording.simulator_evidence if self._is_simulator else recording.evidence
            kept.append(evidence)

    def settle(self) -> None:
        """Bring the trace's list of calls up to date with the evidence."""
        if (count := len(self._evidence)) > self._settled:
            calls = distinct_calls(sightings_in(self._evidence[:count]))
            self._calls[:] = [*self._from_earlier_run, *map(_usage_of, calls)]
            self._settled = count


def sightings_in(evidence: Iterable[Evidence]) -> list[Sighting]:
    """Read the replies among the evidence, and leave out the requests that were refused."""
    sightings = (each if isinstance(each, Sighting) else each.sighting() for each in evidence)
    return [sighting for sighting in sightings if sighting]


def counter_of(scope: TrialScope, by_simulator: bool = False) -> CallCounter:
    """Return the counter that a call made now belongs to."""
    trace = trace_of(scope)
    with first_use:
        if scope.scoring:
            scope.judge_calls = scope.judge_calls or CallCounter(trace.judge_usage)
            return scope.judge_calls
        if by_simulator or is_simulating.get():
            scope.simulator_calls = scope.simulator_calls or CallCounter(
                trace.simulator_usage, True
            )
            return scope.simulator_calls
        scope.task_calls = scope.task_calls or CallCounter(trace.usage)
        return scope.task_calls


def current_node(scope: TrialScope) -> SpanNode | None:
    """Return the innermost span that the trial has open."""
    return scope.span_collector.current_node() if scope.span_collector else None


def _usage_of(call: SeenCall) -> Usage:
    model, tokens = call.model, call.tokens
    first = next(iter(call.by_source.values()))
    counts = tokens or Tokens()
    return Usage(
        model,
        counts.input,
        counts.output,
        counts.cache_read,
        price(model, tokens, first.address) if call.cost is None else call.cost,
        counts.cache_write,
        tokens_known=tokens is not None,
        **first.details,
    )
