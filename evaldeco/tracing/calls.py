"""A trial's model calls, each counted once and priced, however many ways it was seen."""

import functools
from _thread import allocate_lock
from dataclasses import dataclass, field, replace
from typing import Any

from evaldeco.dsl.scope import TrialScope, first_use
from evaldeco.dsl.trace import Usage, trace_of

_Key = tuple[bool, int, int]


@dataclass(eq=False)
class SpanNode:
    """An open span, with the calls counted inside it so far."""

    parent: "SpanNode | None"
    inside: list[Usage] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Sighting:
    usage: Usage
    response_id: str | None
    index: int | None
    """Its place among the counted calls. A span that sums other calls has none."""


class CallCounter:
    """The calls of one trial's task, or of its scorers. A call reported by `record_usage` pairs
    with at most one span that has its counts, so equal calls are still counted apart."""

    def __init__(self, calls: list[Usage]) -> None:
        self._calls = calls
        self._unpaired: dict[_Key, dict[_Sighting, None]] = {}
        self._lock = allocate_lock()

    def add(
        self, usage: Usage, response_id: str | None, node: SpanNode | None, *, from_span: bool
    ) -> None:
        usage = priced(usage)
        with self._lock:
            twin = self._take_twin(usage, response_id, not from_span)
            if twin is None:
                self._remember(_Sighting(usage, response_id, len(self._calls)), from_span)
                self._calls.append(usage)
                while node:
                    node.inside.append(usage)
                    node = node.parent
            elif twin.index is not None:
                reported, traced = (twin.usage, usage) if from_span else (usage, twin.usage)
                self._calls[twin.index] = _merged(reported, traced)

    def add_echo(self, usage: Usage, node: SpanNode) -> None:
        """Note a span that only repeats, or sums, the calls already counted inside it."""
        with self._lock:
            if len(node.inside) > 1:  # the app may go on to report the same sum
                self._remember(_Sighting(usage, None, None), from_span=True)
            elif (twin := self._take_twin(usage, None, False)) and twin.index is not None:
                self._calls[twin.index] = _merged(twin.usage, usage)

    def _remember(self, sighting: _Sighting, from_span: bool) -> None:
        for key in _keys(sighting.usage, from_span):
            self._unpaired.setdefault(key, {})[sighting] = None

    def _take_twin(self, usage: Usage, id: str | None, from_span: bool) -> _Sighting | None:
        for key in _keys(usage, from_span):
            for each in reversed(self._unpaired.get(key, {})):
                if not (id and each.response_id) or id == each.response_id:
                    for its_key in _keys(each.usage, from_span):
                        del self._unpaired[its_key][each]
                    return each
        return None


def counter_of(scope: TrialScope) -> CallCounter:
    trace = trace_of(scope)
    with first_use:
        if scope.scoring:
            scope.judge_calls = scope.judge_calls or CallCounter(trace.judge_usage)
            return scope.judge_calls
        scope.task_calls = scope.task_calls or CallCounter(trace.usage)
        return scope.task_calls


def current_node(scope: TrialScope) -> SpanNode | None:
    """Return the innermost span that the trial has open."""
    return scope.span_collector.current_node() if scope.span_collector else None


def _merged(reported: Usage, traced: Usage) -> Usage:
    return priced(replace(reported, model=reported.model or traced.model))


def _keys(usage: Usage, from_span: bool) -> list[_Key]:
    """Instrumentations disagree on whether the input count includes the cache."""
    uncached = usage.input_tokens - usage.cached_tokens
    counts = {usage.input_tokens, uncached, uncached - usage.cache_write_tokens}
    return [(from_span, count, usage.output_tokens) for count in sorted(counts, reverse=True)]


def priced(usage: Usage) -> Usage:
    if usage.cost is not None or not (usage.tokens_known and _has_price(usage.model)):
        return usage
    return replace(usage, cost=_price(usage))


@functools.lru_cache(maxsize=1024)
def _has_price(model: str | None) -> bool:
    """Remembered, because the search for an unknown model takes a millisecond."""
    return bool(model and _price_list()) and _price(Usage(model)) is not None


def _price(usage: Usage) -> float | None:
    prices = _price_list()
    tokens = prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens or None,
        cache_write_tokens=usage.cache_write_tokens or None,
    )
    try:
        # "litellm" names no vendor: it reads both "gpt-4o" and "openai/gpt-4o".
        return float(prices.calc_price(tokens, usage.model, provider_id="litellm").total_price)
    except (LookupError, ValueError):
        return None


@functools.cache
def _price_list() -> Any:
    try:
        import genai_prices
    except ImportError:
        return None
    return genai_prices
