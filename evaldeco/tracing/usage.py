"""Define `record_usage`, which reports a model call that capture cannot see, or its real cost."""

from evaldeco.dsl.scope import current_scope


def record_usage(
    response: object = None,
    /,
    *,
    model: str | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    cost: float | None = None,
) -> None:
    """Count one model call in the current trial. Outside a run, this does nothing.

    Pass a vendor's response, a LangChain message, the usage of either, or plain counts. Keywords
    win over the response. `input_tokens` includes `cached_tokens`, and `cost` is in US dollars.
    """
    if scope := current_scope.get():
        from evaldeco.tracing.reporting import report

        counts = {"input": input_tokens, "output": output_tokens, "cache_read": cached_tokens}
        report(scope, response, model, counts, cost)
