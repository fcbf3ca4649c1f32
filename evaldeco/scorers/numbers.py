"""`numeric`: the last number in a text, compared in decimal arithmetic."""

import functools
import re
from collections import deque
from typing import TYPE_CHECKING, Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.values import as_text, required, zero

if TYPE_CHECKING:
    from decimal import Context, Decimal

_NUMBER = r"""
    (?P<minus> (?<![0-9A-Za-z)%-]) [-−] [$€£¥]? )?        # not the dash of "3-5" or "GPT-4"
    (?<![\dA-Za-z^]) (?<!\d\.)                            # not the 2 of "CO2" or "m^2"
    (?:
        (?<!\d/) (?P<top>\d+) / (?P<bottom>0*[1-9]\d*+) (?![/.,]\d)       # not a date
      | (?P<digits>
            (?: \d{1,3} (?:,\d\d){0,8} (?:,\d{3})+ (?!\d) (?:\.\d+)?      # 1,000 and 1,00,000
              | \d+ (?:\.\d+)?
              | (?<![.\dA-Za-z]) \.\d+
            )
            (?: [eE][-+]?\d{1,3} (?!\d) )?
        )
    )
"""


@adjustable
def numeric(*, tolerance: float = 0, relative: float = 0) -> Scorer[..., Score]:
    for option in (tolerance, relative):
        valid = isinstance(option, int | float) and 0 <= option < float("inf")
        check_option(valid, f"a tolerance is a number of 0 or more, not {option!r}.")

    def numeric(output: Any, expected: Any = MISSING) -> Score:
        """The last number in the output is the expected one."""
        reference = as_text(required(expected))
        if _has_decimal_comma(reference):
            raise ScorerError(f"the expected {reference!r} has a decimal comma. Write a point.")
        wanted = _last_number(reference)
        if wanted is None:
            raise ScorerError(f"the expected value has no number in it: {expected!r:.80}")
        found = _last_number(as_text(output))
        if found is None:
            return zero("no number in the output")
        arithmetic = _arithmetic()
        share = arithmetic.multiply(wanted.copy_abs(), arithmetic.create_decimal(str(relative)))
        allowed = max(arithmetic.create_decimal(str(tolerance)), share)
        close = arithmetic.subtract(found, wanted).copy_abs() <= allowed
        return Score(float(close), {"found": str(found), "expected": str(wanted)})

    return scorer(numeric)


def _has_decimal_comma(text: str) -> bool:
    """Whether its only number has a comma that cannot be a thousands separator."""
    number = re.fullmatch(r"\D*(\d[\d.]*,\d+)\D*", text) if "," in text else None
    return bool(number and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", number[1]))


def _last_number(text: str) -> "Decimal | None":
    matches = deque(_pattern().finditer(text), maxlen=1)
    if not matches:
        return None
    last, arithmetic = matches[0], _arithmetic()
    if last["top"]:
        number = arithmetic.divide(_exact(last["top"]), _exact(last["bottom"]))
    else:
        number = _exact(last["digits"].replace(",", ""))
    if number != number.to_integral_value():
        number = arithmetic.plus(number)  # Rounds it. A whole number stays exact.
    return number.copy_negate() if last["minus"] else number


def _exact(digits: str) -> "Decimal":
    from decimal import Decimal

    return Decimal(digits)


@functools.cache
def _arithmetic() -> "Context":
    """Rounds to the 15 digits that a float holds, so that 0.1 + 0.2 is 0.3."""
    from decimal import MAX_EMAX, MIN_EMIN, Context

    return Context(prec=15, Emax=MAX_EMAX, Emin=MIN_EMIN)


@functools.cache
def _pattern() -> re.Pattern[str]:
    return re.compile(_NUMBER, re.VERBOSE)
