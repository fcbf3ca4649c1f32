"""OpenTelemetry spans as a trial's `Span`s and model calls. Loaded once the app loads the SDK."""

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
from evaldeco.dsl.trace import Span, Usage, trace_of
from evaldeco.records.redaction import Redactor
from evaldeco.tracing.calls import CallCounter, SpanNode, counter_of

UNFINISHED = "still open when the trial ended"
_MODEL_OPERATIONS = {"chat", "text_completion", "generate_content", "embeddings"}
_RECORD_ONLY = StaticSampler(Decision.RECORD_ONLY)


def recording(start_span: Callable[..., Any]) -> Callable[..., Any]:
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
    """Hears the spans that one trial opens, on whichever thread they end."""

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
    usage = _usage_in(attributes)
    if usage is None:
        return
    # An agent's span sums the calls inside it, and two instrumentations may wrap one call.
    is_own_call = not node.inside or (
        attributes.get("gen_ai.operation.name") in _MODEL_OPERATIONS
        and usage.output_tokens != sum(each.output_tokens for each in node.inside)
    )
    if is_own_call:
        counter.add(usage, attributes.get("gen_ai.response.id"), node.parent, from_span=True)
    else:
        counter.add_echo(usage, node)


def _usage_in(attributes: Mapping[str, Any]) -> Usage | None:
    def count(*names: str) -> int | None:
        values = (str(attributes.get(f"gen_ai.usage.{name}")).removesuffix(".0") for name in names)
        return next((int(value) for value in values if value.isdecimal()), None)

    prompt = count("input_tokens", "prompt_tokens")
    completion = count("output_tokens", "completion_tokens")
    if prompt is None and completion is None:
        return None
    read = count("cache_read.input_tokens", "cache_read_input_tokens") or 0
    written = count("cache_creation.input_tokens", "cache_creation_input_tokens") or 0
    if read + written > (prompt or 0):  # against the convention, the cache was counted apart
        prompt = (prompt or 0) + read + written
    model = attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model")
    return Usage(
        str(model) if model else None,
        prompt or 0,
        completion or 0,
        read,
        cache_write_tokens=written,
    )
