"""Count each model call once, though the wire, a span and `record_usage` may all have seen it."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from evaldeco.tracing.tokens import Reading, Tokens

Source = Literal["wire", "span", "report"]
_SOURCES: tuple[Source, ...] = ("wire", "span", "report")


class SpanNode(Struct, frozen=True, eq=False):
    """A node marks a span's place in the tree of a trial's spans."""

    parent: "SpanNode | None"


class Sighting(Struct, eq=False):
    """A sighting is one piece of evidence for a model call."""

    source: Source
    reading: Reading
    node: SpanNode | None = None
    """The call happened in this span. A sighting that is itself a span has its own node."""
    cost: float | None = None
    """The app stated this cost."""
    is_model_span: bool = False
    address: str | None = None
    details: dict[str, Any] = {}
    """The call's `Usage` gets these further fields."""


class SeenCall(Struct, eq=False):
    """A seen call is one model call, with what each source says of it."""

    by_source: dict[Source, Sighting]
    cost: float | None = None

    @property
    def tokens(self) -> Tokens | None:
        """Return the counts that the vendor sent, else the app's, else a span's."""
        return next((each.reading.tokens for each in self._ranked() if each.reading.tokens), None)

    @property
    def model(self) -> str | None:
        return next((each.reading.model for each in self._ranked() if each.reading.model), None)

    def _ranked(self) -> list[Sighting]:
        return [self.by_source[s] for s in ("wire", "report", "span") if s in self.by_source]


def distinct_calls(sightings: Iterable[Sighting]) -> list[SeenCall]:
    """Return the calls that these sightings, given in order of time, are evidence of."""
    matcher = _Matcher()
    for sighting in sightings:
        matcher.add(sighting)
    return matcher.calls


class _Matcher:
    """Pair each sighting with one call at most, so that equal calls are still counted apart."""

    def __init__(self) -> None:
        self.calls: list[SeenCall] = []
        self._unseen_by: dict[Source, dict[SeenCall, None]] = {source: {} for source in _SOURCES}
        self._by_id: dict[str | None, SeenCall] = {}
        self._inside: dict[SpanNode, list[SeenCall]] = {}

    def add(self, sighting: Sighting) -> None:
        if sighting.source == "wire":
            self._open_call(sighting)
        elif sighting.source == "span" and (inside := self._wrapped_by(sighting)):
            if len(inside) == 1:
                self._attach(sighting, inside[0])
        elif call := self._twin_of(sighting):
            self._attach(sighting, call)
        elif parts := self._summed_by(sighting):
            self._attach_total(sighting, parts)
        else:
            self._open_call(sighting)

    def _open_call(self, sighting: Sighting) -> None:
        call = SeenCall({})
        self.calls.append(call)
        for unseen in self._unseen_by.values():
            unseen[call] = None
        self._attach(sighting, call)
        node = sighting.node
        while node:
            self._inside.setdefault(node, []).append(call)
            node = node.parent

    def _attach(self, sighting: Sighting, call: SeenCall) -> None:
        call.by_source[sighting.source] = sighting
        call.cost = call.cost if sighting.cost is None else sighting.cost
        self._unseen_by[sighting.source].pop(call, None)
        if sighting.reading.response_id:
            self._by_id[sighting.reading.response_id] = call

    def _attach_total(self, total: Sighting, parts: list[SeenCall]) -> None:
        """Take a total as seeing its parts, and share its cost among them by their tokens."""
        for call in parts:
            self._unseen_by[total.source].pop(call, None)
            if total.cost is not None:
                call.cost = total.cost * _size(call.tokens) / _size(total.reading.tokens)

    def _wrapped_by(self, span: Sighting) -> list[SeenCall]:
        """Return the calls inside a span, if it only repeats or sums them, as an agent's does."""
        inside = self._inside.get(span.node, []) if span.node else []
        if not span.is_model_span or any("wire" in call.by_source for call in inside):
            return inside
        output = sum(call.tokens.output for call in inside if call.tokens)
        return inside if span.reading.tokens and span.reading.tokens.output == output else []

    def _twin_of(self, sighting: Sighting) -> SeenCall | None:
        unseen, reading = self._unseen_by[sighting.source], sighting.reading
        same_id = self._by_id.get(reading.response_id)
        if same_id in unseen and _have_same_input(same_id.tokens, reading.tokens):
            return same_id
        if twin := next((call for call in reversed(unseen) if _is_twin(call, sighting)), None):
            return twin
        # Each chunk of a stream may carry the counts so far, and two spans may tell of one call.
        if same_id and _have_same_input(same_id.tokens, reading.tokens):
            return same_id
        return next((call for call in reversed(unseen) if _completes(call, sighting)), None)

    def _summed_by(self, sighting: Sighting) -> list[SeenCall]:
        """Return the latest calls, if the sighting is their total, such as an agent's usage."""
        total, parts, input, output = sighting.reading.tokens, [], 0, 0
        unseen = self._unseen_by[sighting.source]
        for call in reversed(self.calls if unseen else ()):
            if not (total and (tokens := call.tokens)) or input > total.input:
                break
            parts.append(call)
            input, output = input + tokens.input, output + tokens.output
            if len(parts) > 1 and (input, output) == (total.input, total.output) != (0, 0):
                return parts if any(part in unseen and _size(part.tokens) for part in parts) else []
        return []


def _is_twin(call: SeenCall, sighting: Sighting) -> bool:
    ours, theirs = call.tokens, sighting.reading.tokens
    if not (ours and theirs and _have_same_input(ours, theirs)):
        return False
    if "wire" in call.by_source:  # Wrappers make up their own ids, and may leave out reasoning.
        return True
    ids = {each.reading.response_id for each in (*call.by_source.values(), sighting)} - {None}
    return ours.output == theirs.output and len(ids) <= 1


def _completes(call: SeenCall, sighting: Sighting) -> bool:
    """Tell whether a sighting is of a captured call, where one of the two has no counts."""
    if "wire" not in call.by_source or (call.tokens and sighting.reading.tokens):
        return False
    ours, theirs = call.model or "", (sighting.reading.model or "").rpartition("/")[2]
    return theirs in ours


def _have_same_input(one: Tokens | None, other: Tokens | None) -> bool:
    """Compare input counts, allowing that sources disagree on whether they include the cache."""
    return not (one and other) or not _input_counts(one).isdisjoint(_input_counts(other))


def _input_counts(tokens: Tokens) -> set[int]:
    uncached = tokens.input - tokens.cache_read
    return {tokens.input, *filter(None, (uncached, uncached - tokens.cache_write))}


def _size(tokens: Tokens | None) -> int:
    return tokens.input + tokens.output if tokens else 0
