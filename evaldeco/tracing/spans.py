"""Record OpenTelemetry spans in a trial's trace. This is loaded once the app loads the SDK."""

import copy
import functools
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor, SynchronousMultiSpanProcessor
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler
from opentelemetry.trace import StatusCode, get_current_span

from evaldeco.dsl.scope import TrialScope, current_scope, first_use
from evaldeco.dsl.trace import Span, trace_of
from evaldeco.records.redaction import Redactor
from evaldeco.tracing.calls import CallCounter, counter_of
from evaldeco.tracing.sightings import Sighting, SpanNode
from evaldeco.tracing.tokens import read_span

UNFINISHED = "still open when the trial ended"
_MODEL_SPANS = ("chat", "text_completion", "generate_content", "embeddings", "LLM", "EMBEDDING")
_RECORD_ONLY = StaticSampler(Decision.RECORD_ONLY)


def collecting_spans(start_span: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the SDK's `Tracer.start_span`, so that every provider is heard and none is changed."""

    @functools.wraps(start_span)
    def wrapper(tracer: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_scope.get()
        if scope is None:
            return start_span(tracer, *args, **kwargs)
        with first_use:
            collector = scope.span_collector = scope.span_collector or SpanCollector(scope)
        both = SynchronousMultiSpanProcessor()  # type: ignore[no-untyped-call]
        both.add_span_processor(collector)
        both.add_span_processor(tracer.span_processor)
        tracer = copy.copy(tracer)
        tracer.span_processor = both
        span = start_span(tracer, *args, **kwargs)
        if span.is_recording():
            return span
        # The app's sampler dropped it. The trial needs every step; the exporter still gets none.
        tracer.sampler, tracer.span_processor = _RECORD_ONLY, collector
        return start_span(tracer, *args, **kwargs)

    return wrapper


class SpanCollector(SpanProcessor):
    """Hear the spans that one trial opens, on whichever thread they end."""

    def __init__(self, scope: TrialScope) -> None:
        self._scope = scope
        self._spans = trace_of(scope).spans
        self._redactor = Redactor()
        self._nodes: dict[int, SpanNode] = {}
        self._open: dict[int, tuple[CallCounter, int | None]] = {}
        self._origin_ns = 0
        self._lock = threading.Lock()

    def current_node(self) -> SpanNode | None:
        return self._nodes.get(get_current_span().get_span_context().span_id)

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        parent = self._nodes.get(span.parent.span_id) if span.parent else None
        self._nodes[span.context.span_id] = SpanNode(parent)
        # A judge's spans give their tokens, but are no steps of the task.
        index = None if self._scope.scoring else self._list(span, has_parent=parent is not None)
        self._open[span.context.span_id] = (counter_of(self._scope), index)

    def on_end(self, span: Any) -> None:
        counter, index = self._open.pop(span.context.span_id, (None, None))
        if counter:
            _count(span.attributes, self._nodes[span.context.span_id], counter)
        if index is None:
            return
        failed = span.status.status_code is StatusCode.ERROR
        details: dict[str, Any] = {
            "name": self._redactor.text(span.name),
            "duration_ms": (span.end_time - span.start_time) / 1e6,
            "error": self._redactor.text(span.status.description or "error") if failed else None,
            "attributes": self._redactor.fields(span.attributes),
        }
        with self._lock:
            self._spans[index] = replace(self._spans[index], **details)

    def _list(self, span: Any, has_parent: bool) -> int:
        """List the span as it opens, so that a trial that times out shows where it hung."""
        with self._lock:
            if not self._spans or span.start_time < self._origin_ns:
                shift = (self._origin_ns - span.start_time) / 1e6
                self._spans[:] = [replace(s, start_ms=s.start_ms + shift) for s in self._spans]
                self._origin_ns = span.start_time
            self._spans.append(
                Span(
                    name=self._redactor.text(span.name),
                    start_ms=(span.start_time - self._origin_ns) / 1e6,
                    duration_ms=0.0,
                    id=f"{span.context.span_id:016x}",
                    parent_id=f"{span.parent.span_id:016x}" if has_parent else None,
                    error=UNFINISHED,
                )
            )
            return len(self._spans) - 1


def _count(attributes: Mapping[str, Any], node: SpanNode, counter: CallCounter) -> None:
    """Add a span that has token counts to the evidence of the trial's model calls."""
    reading = read_span(attributes)
    if reading.tokens:
        kind = attributes.get("gen_ai.operation.name") or attributes.get("openinference.span.kind")
        counter.add(Sighting("span", reading, node, is_model_span=kind in _MODEL_SPANS))
