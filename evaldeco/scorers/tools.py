"""`tool_calls`: did an agent call the expected tools, with the expected arguments?"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.structured import compare_fields
from evaldeco.scorers.values import as_data, as_items, as_text, parse_json, required

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace

Arguments = Literal["exact", "subset", "ignore"]
MAX_EXPECTED = 500
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
_HOLDER_KEYS = ("tool_calls", "function", "message", "messages", "choices", "output", "content")


class Call(NamedTuple):
    name: str
    arguments: Any = MISSING

    def __str__(self) -> str:
        return self.name + ("" if self.arguments is MISSING else f"({as_text(self.arguments)})")


@adjustable
def tool_calls(*, ordered: bool = False, arguments: Arguments = "exact") -> Scorer[..., Score]:
    modes = ("exact", "subset", "ignore")
    check_option(arguments in modes, f"arguments is one of {modes}, not {arguments!r}.")

    def tool_calls(output: Any, expected: Any = MISSING, trace: "Trace | None" = None) -> Score:
        """Matching tool calls, over the larger of the numbers made and expected."""
        wanted = _expected_calls(required(expected))
        made = (trace and _traced_calls(trace)) or _output_calls(output)
        fits = [
            [index for index, call in enumerate(made) if _fits(call, each, arguments)]
            for each in wanted
        ]
        pairs = _pair_in_order(fits) if ordered else _pair_in_any_order(fits)
        if len(pairs) == len(made) == len(wanted):
            return Score(1.0)
        met = set(pairs.values())
        missing = [str(call) for index, call in enumerate(wanted) if index not in met]
        unexpected = [str(call) for index, call in enumerate(made) if index not in pairs]
        details: dict[str, Any] = {"missing": missing, "unexpected": unexpected}
        if ordered and len(_pair_in_any_order(fits)) > len(pairs):
            details["reason"] = "called in another order"
        return Score(len(pairs) / max(len(made), len(wanted)), details)

    return scorer(tool_calls)


def _fits(call: Call, wanted: Call, arguments: Arguments) -> bool:
    if call.name != wanted.name:
        return False
    if arguments == "ignore" or wanted.arguments is MISSING:
        return True
    given = {} if call.arguments is MISSING else call.arguments
    fields = compare_fields(given, wanted.arguments, ignore_extra=arguments == "subset")
    return not any(problem for _, problem in fields)


def _pair_in_order(fits: list[list[int]]) -> dict[int, int]:
    """The longest common subsequence, as {made: wanted}, by Hunt and Szymanski's method."""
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
    """A maximum matching: first come, first served would let a loose call take a strict one's."""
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


def _expected_calls(expected: Any) -> list[Call]:
    if isinstance(expected, str) and expected.lstrip().startswith(("[", "{")):
        try:
            expected = parse_json(expected)
        except ValueError as error:
            raise ScorerError(f"the expected calls are not JSON: {error}") from None
    calls = []
    for item in as_items(expected):
        found = [Call(item.strip())] if isinstance(item, str) else list(_calls_in(item))
        if not found:
            raise ScorerError(
                f"{item!r:.80} is not a tool call. "
                'Expect a list of names, or of {"name": ..., "arguments": {...}}.'
            )
        calls += found
    if len(calls) > MAX_EXPECTED:
        raise ScorerError(f"the row expects {len(calls)} calls, and the limit is {MAX_EXPECTED}.")
    return calls


def _traced_calls(trace: "Trace") -> list[Call]:
    logged = [_call(entry["tool"], as_data(entry)) for entry in trace.logs if "tool" in entry]
    return logged or [
        _call(name, {"arguments": span.attributes.get("gen_ai.tool.call.arguments")})
        for span in trace.spans
        if (name := span.attributes.get("gen_ai.tool.name"))
    ]


def _output_calls(output: Any) -> list[Call]:
    if isinstance(output, str):  # an answer in words, unless it is JSON
        return list(_calls_in(as_items(output)))
    items = as_items(output)
    if all(isinstance(item, str) for item in items):
        return [Call(name) for name in items]
    return list(_calls_in(items))


def _calls_in(data: Any) -> Iterator[Call]:
    """Calls in plain form, or inside OpenAI, Anthropic or LangChain messages and responses."""
    if isinstance(data, list):
        for each in data:
            yield from _calls_in(each)
    elif isinstance(data, dict):
        name = data.get("name") or data.get("tool")
        is_message = "role" in data or "content" in data
        if isinstance(name, str) and not is_message:
            yield _call(name, data)
        else:
            # LangChain holds each call under both `tool_calls` and `content`.
            held = (list(_calls_in(data.get(key))) for key in _HOLDER_KEYS)
            yield from next(filter(None, held), [])


def _call(name: Any, fields: dict[str, Any]) -> Call:
    arguments = next((fields[k] for k in _ARGUMENT_KEYS if fields.get(k) is not None), MISSING)
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = parse_json(arguments or "{}")
    return Call(as_text(name), arguments)
