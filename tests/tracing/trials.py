"""A trial without a run around it, and the spans that tests open in it."""

from contextlib import contextmanager

from opentelemetry.sdk.trace import TracerProvider

from evaldeco.dsl.scope import TrialScope, current_scope
from evaldeco.dsl.trace import settled_trace, trace_of
from evaldeco.tracing.capturing import capturing

tracer = TracerProvider(shutdown_on_exit=False).get_tracer("app")


@contextmanager
def trial():
    scope = TrialScope(0, None)
    token = current_scope.set(scope)
    try:
        with capturing():
            yield trace_of(scope)
    finally:
        current_scope.reset(token)
        settled_trace(scope)


def model_span(input, output, operation="chat", **more):
    attributes = {"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output}
    attributes |= {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-4o", **more}
    return tracer.start_as_current_span(operation, attributes=attributes)


def tokens(calls):
    return [(call.input_tokens, call.output_tokens) for call in calls]
