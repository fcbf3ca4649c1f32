"""Do the work of `record_usage` in a run. Apps import that function, so this loads on first use."""

from msgspec.structs import replace

from evaldeco.dsl.scope import TrialScope
from evaldeco.errors import EvaldecoError, caller
from evaldeco.tracing.calls import counter_of, current_node
from evaldeco.tracing.sightings import Sighting
from evaldeco.tracing.tokens import Tokens, checked_amount, field_of, read_response, whole_count


def report(
    scope: TrialScope,
    response: object,
    model: str | None,
    counts: dict[str, int | None],
    cost: float | None,
) -> None:
    """Add the app's own account of a call to the trial's evidence."""
    reading = read_response(response)
    given = {name: whole_count(count) for name, count in counts.items() if count is not None}
    if reading.tokens is None and response is not None:
        if _is_chunk(response):
            return
        if not reading.model and field_of(response, "choices", "content", "candidates") is None:
            raise EvaldecoError(
                f"{caller()}: record_usage found no token counts in this "
                f"{type(response).__name__}. Pass a model's response, or input_tokens= and "
                "output_tokens=."
            )
    if given:
        tokens = replace(reading.tokens or Tokens(), vendor_counts=None, **given)
        reading = replace(reading, tokens=tokens)
    if model:
        reading = replace(reading, model=str(model))
    stated = None if cost is None else checked_amount(cost)
    counter_of(scope).add(Sighting("report", reading, current_node(scope), stated))


def _is_chunk(response: object) -> bool:
    """Tell a piece of a stream from a whole response. Azure's first piece has an empty kind."""
    return field_of(response, "object", "type") in ("chat.completion.chunk", "", "AIMessageChunk")
