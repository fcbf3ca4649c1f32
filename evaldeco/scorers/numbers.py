"""`numeric` compares the number that an output ends on with the expected one."""

import re
from typing import TYPE_CHECKING, Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.values import as_data, as_items, as_text, required, zero

if TYPE_CHECKING:
    from decimal import Decimal


@adjustable
def numeric(*, tolerance: float = 0, relative: float = 0) -> Scorer[..., Score]:
    """Build a scorer that allows a difference of `tolerance`, or of `relative` times the answer."""
    for option in (tolerance, relative):
        valid = isinstance(option, int | float) and 0 <= option < float("inf")
        check_option(valid, f"a tolerance is a number of 0 or more, not {option!r}.")

    @built_in("numeric")
    def numeric(output: Any, expected: Any = MISSING) -> Score:
        """The last number in the output is the expected one."""
        from evaldeco.scorers.number_text import UnreadableNumber

        accepted = _accepted_numbers(required(expected))
        try:
            found = _only_number(output, "output")
        except UnreadableNumber as problem:
            return zero(f"the output's {problem}")
        if found is None:
            return zero("no number in the output")
        close = [each for each in accepted if _is_close(found, each, tolerance, relative)]
        shown = " or ".join(map(str, close[:1] or accepted))
        return Score(1.0 if close else 0.0, {"found": str(found), "expected": shown})

    return scorer(numeric)


def _accepted_numbers(expected: Any) -> "list[Decimal]":
    """Return the expected number, or each of a list of right answers."""
    from evaldeco.scorers.number_text import UnreadableNumber

    numbers = []
    for answer in _items(expected) or [None]:
        try:
            number = _only_number(answer, "expected value")
        except UnreadableNumber as problem:
            raise ScorerError(f"the expected {expected!r:.80} cannot be used: {problem}.") from None
        if number is None:
            raise ScorerError(f"the expected value has no number in it: {expected!r:.80}")
        numbers.append(number)
    return numbers


def _only_number(value: Any, role: str) -> "Decimal | None":
    """Return a text's final number. A list or an object has no end, so its numbers must agree."""
    from evaldeco.scorers.number_text import final_number

    if type(value) is str and not value.lstrip().startswith(("[", "{", "(")):
        return final_number(value)
    numbers = {final_number(as_text(leaf)) for leaf in _leaves(_items(value))} - {None}
    if len(numbers) > 1:
        raise ScorerError(
            f"the {role} {value!r:.80} holds several numbers. Compare them with json_match, or "
            "pick one in a scorer of your own: numeric(output['answer'], expected)."
        )
    return numbers.pop() if numbers else None


def _items(value: Any) -> list[Any]:
    # A parser would read "[1,500]" as two numbers.
    is_one_number = isinstance(value, str) and re.fullmatch(r"\s*[\[{]\d{1,3}(,\d{3})+.\s*", value)
    return [value] if is_one_number else as_items(value)


def _leaves(value: Any) -> list[Any]:
    data = as_data(value)
    if not isinstance(data, dict | list):
        return [data]
    return [
        leaf
        for each in (data.values() if isinstance(data, dict) else data)
        for leaf in _leaves(each)
    ]


def _is_close(found: "Decimal", wanted: "Decimal", tolerance: float, relative: float) -> bool:
    if found == wanted:
        return True
    from evaldeco.scorers.number_text import ARITHMETIC

    share = ARITHMETIC.multiply(wanted.copy_abs(), ARITHMETIC.create_decimal(str(relative)))
    allowed = max(ARITHMETIC.create_decimal(str(tolerance)), share)
    return ARITHMETIC.subtract(found, wanted).copy_abs() <= allowed
