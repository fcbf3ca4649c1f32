"""`tool_calls` checks that an agent called the expected tools with the expected arguments."""

from typing import TYPE_CHECKING, Any, Literal

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import current_scope
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.records.tool_calls import UNNAMED, FoundCall, read_call, tool_calls_in
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.structured import compare_fields
from evaldeco.scorers.values import as_data, as_items, as_text, parse_cell, required

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace

Arguments = Literal["exact", "subset", "ignore"]
MAX_EXPECTED = 500
_MESSAGE_KEYS = {
    *("role", "messages", "parts", "choices", "candidates", "stopReason", "parallel_tool_calls"),
    *("tool_calls", "toolCalls", "tools_called", "function_call", "function_calls"),
}


@adjustable
def tool_calls(*, ordered: bool = False, arguments: Arguments = "exact") -> Scorer[..., Score]:
    """Build a scorer that compares the tool calls that were made with the expected ones."""
    modes = ("exact", "subset", "ignore")
    check_option(arguments in modes, f"arguments is one of {modes}, not {arguments!r}.")

    @built_in("tool_calls")
    def tool_calls(output: Any, expected: Any = MISSING, trace: "Trace | None" = None) -> Score:
        """The score is the matching calls, over the larger of the numbers made and expected."""
        wanted = _expected_calls(required(expected))
        made = _calls_made(output, trace)
        fits = [
            [index for index, call in enumerate(made) if _fits(call, each, arguments)]
            for each in wanted
        ]
        pairs = _pair_in_order(fits) if ordered else _pair_in_any_order(fits)
        if len(pairs) == len(made) == len(wanted):
            return Score(1.0)
        met = set(pairs.values())
        missing = [_shown(call) for index, call in enumerate(wanted) if index not in met]
        unexpected = [_shown(call) for index, call in enumerate(made) if index not in pairs]
        details: dict[str, Any] = {"missing": missing, "unexpected": unexpected}
        if ordered and len(_pair_in_any_order(fits)) > len(pairs):
            details["reason"] = "called in another order"
        return Score(len(pairs) / max(len(made), len(wanted)), details)

    return scorer(tool_calls)


def _shown(call: FoundCall) -> str:
    return call.name if call.arguments is None else f"{call.name}({as_text(call.arguments)})"


def _fits(call: FoundCall, wanted: FoundCall, arguments: Arguments) -> bool:
    if call.name != wanted.name:
        return False
    if arguments == "ignore" or wanted.arguments is None:
        return True
    given = {} if call.arguments is None else call.arguments
    fields = compare_fields(given, wanted.arguments, ignore_extra=arguments == "subset")
    return not any(problem for _, problem in fields)


def _pair_in_order(fits: list[list[int]]) -> dict[int, int]:
    """Return the longest common subsequence as {made: wanted}, by Hunt and Szymanski's method."""
    from bisect import bisect_left

    # For each length, the last link of the chain that ends soonest: (made, wanted, link before).
    chains: list[tuple[int, int, Any]] = []
    for wanted, candidates in enumerate(fits):
        for made in reversed(candidates):
            length = bisect_left(chains, made, key=lambda chain: chain[0])
            if length == len(chains) or made < chains[length][0]:
                before = chains[length - 1] if length else None
                chains[length : length + 1] = [(made, wanted, before)]
    pairs, link = {}, chains[-1] if chains else None
    while link:
        made, wanted, link = link
        pairs[made] = wanted
    return pairs


def _pair_in_any_order(fits: list[list[int]]) -> dict[int, int]:
    """Return a maximum matching, so that a loose expectation cannot take a strict one's call."""
    pairs: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        untried = [made for made in fits[wanted] if made not in tried]
        tried.update(untried)
        for made in sorted(untried, key=pairs.__contains__):
            if made not in pairs or place(pairs[made], tried):
                pairs[made] = wanted
                return True
        return False

    for wanted in range(len(fits)):
        place(wanted, set())
    return pairs


def _expected_calls(expected: Any) -> list[FoundCall]:
    if isinstance(expected, str) and expected.lstrip().startswith(("[", "{")):
        try:
            expected = parse_cell(expected)
        except ValueError as error:
            raise ScorerError(f"the expected calls are not JSON: {error}") from None
    calls = []
    for item in as_items(expected):
        found = [FoundCall(item.strip())] if isinstance(item, str) else _calls_in(item)
        if not found or any(_is_misread(call, item) for call in found):
            raise ScorerError(
                f"{item!r:.80} is not a tool call. "
                'Expect a list of names, or of {"name": ..., "arguments": {...}}.'
            )
        calls += found
    if len(calls) > MAX_EXPECTED:
        raise ScorerError(f"the row expects {len(calls)} calls, and the limit is {MAX_EXPECTED}.")
    return calls


def _is_misread(call: FoundCall, item: Any) -> bool:
    """Tell whether an expected call says more than was read, and so would accept too much."""
    if call.name == UNNAMED or not set(call.name).isdisjoint(",;("):
        return True
    fields = item.get("function", item) if isinstance(item, dict) else None
    if call.arguments is not None or not isinstance(fields, dict):
        return False
    stated = [value for key, value in fields.items() if key != "type" and value is not None]
    return call.name in stated and len(stated) > 1


def _calls_made(output: Any, trace: "Trace | None") -> list[FoundCall]:
    """Return the calls that were made. Finding none counts only if they could have been seen."""
    if trace is None:
        if not (scope := current_scope.get()):
            return _output_calls(output)
        from evaldeco.dsl.trace import trace_of

        trace = trace_of(scope)  # Another scorer has called this one.
    made = _traced_calls(trace) or _output_calls(output)
    if not (made or _shows_what_the_model_did(trace) or _could_hold_calls(output)):
        raise ScorerError(
            "no model call was seen, and the output is not a list of calls or a model's message, "
            "so the tools that were called are unknown. Record each with log(tool=name, "
            "arguments=...), or log(tool=None) where there was none."
        )
    return made


def _traced_calls(trace: "Trace") -> list[FoundCall]:
    logged = [as_data(entry) for entry in trace.logs if entry.get("tool") is not None]
    in_logs = [read_call({**entry, "name": as_text(entry["tool"])}) for entry in logged]
    asked = [FoundCall(call.name, call.arguments) for call in trace.tool_calls]
    return in_logs or _span_calls(trace, asked) or asked


def _span_calls(trace: "Trace", asked: list[FoundCall]) -> list[FoundCall]:
    """Return the spans' calls. One that omits its arguments gets those that the model asked for."""
    calls, unmatched = [], list(asked)
    for span in trace.spans:
        if name := span.attributes.get("gen_ai.tool.name"):
            arguments = span.attributes.get("gen_ai.tool.call.arguments")
            call = read_call({"name": name, "arguments": arguments})
            if request := next((each for each in unmatched if each.name == call.name), None):
                unmatched.remove(request)
            calls.append(request if request and arguments is None else call)
    return calls


def _shows_what_the_model_did(trace: "Trace") -> bool:
    # A captured call without a reply was an embedding, or could not be read.
    has_model_call = any(call.reply or call.duration_ms is None for call in trace.usage)
    return has_model_call or bool(trace.logged("tool"))


def _could_hold_calls(output: Any) -> bool:
    """Tell whether the output is an empty list, or has a shape in which calls would show."""
    items = as_items(output)
    if not items:
        return as_text(output).strip() == "[]"
    return any(isinstance(item, dict) and not _MESSAGE_KEYS.isdisjoint(item) for item in items)


def _output_calls(output: Any) -> list[FoundCall]:
    items = as_items(output)
    # Text is an answer in words, or spells calls in full. Only a real list may hold bare names.
    if not isinstance(as_data(output), str) and all(isinstance(item, str) for item in items):
        return [FoundCall(name) for name in items]
    return [call for item in items for call in _calls_in(item)]


def _calls_in(item: Any) -> list[FoundCall]:
    """Return the calls in one item of a list, where {"name": "search"} alone is a call too."""
    if isinstance(item, dict):
        match [(key, value) for key, value in item.items() if value is not None]:
            case [("name" | "tool_name", str(name))] if " " not in name:
                return [FoundCall(name)]
    return tool_calls_in(item)
