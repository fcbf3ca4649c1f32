"""Read numbers, dates and times in each spelling that has only one reading.

Each function raises a ValueError whose message says how to write the value instead.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeVar

Number = TypeVar("Number", float, Decimal)

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES, 1) for n in (3, 4, 9)}
# "1,200" alone is left out: where the decimal mark is a comma, it is 1.2.
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}"
    r"(?:(?:,\d\d)*(?:,\d{3})+\.\d+|(?:,\d{2,3})+,\d{3}|(?:[\s'’]\d{3})+(?:\.\d+)?)"
)
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d))?(?:\s?([AaPp])[Mm])?"


def read_number(kind: type[Number], text: str) -> Number:
    try:
        return kind(_ungrouped(text))
    except (ValueError, ArithmeticError):
        raise ValueError("write a number with a decimal point, such as 1234.5") from None


def read_whole_number(text: str) -> int:
    # "12.0" is how pandas saves 12, but "12.000" may be twelve thousand.
    if not (match := re.fullmatch(r"([-+]?\d+)(\.00?)?", _ungrouped(text))):
        raise ValueError("write a whole number, such as 1234")
    return int(match[1])


def _ungrouped(text: str) -> str:
    text = text.replace("−", "-")
    return re.sub(r"[,\s'’]", "", text) if _GROUPED.fullmatch(text) else text


def read_date(text: str) -> date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    # pandas and spreadsheets save a date as its midnight.
    readings = _dates(re.sub(r"[T ]0?0:00(:00)?$", "", text))
    if len(readings) > 1:
        raise ValueError(f"it may be {' or '.join(sorted(map(str, readings)))}, so write which")
    if not readings:
        raise ValueError("write it like 2024-01-31")
    return readings.pop()


def _dates(text: str) -> set[date]:
    """Return each date that the text could mean. The year must have four digits."""
    parts = re.split(r"[-/.,\s]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    if len(parts) != 3:
        return set()
    first, second, third = parts
    readings = set()
    for year, month, day in [
        (first, second, third),
        (third, second, first),
        (third, first, second),
    ]:
        if len(year) == 4:
            with suppress(ValueError):
                readings.add(date(int(year), _MONTHS.get(month) or int(month), int(day)))
    return readings


def read_time(text: str) -> time:
    with suppress(ValueError):
        if not (clock := re.fullmatch(_CLOCK, text)):
            return time.fromisoformat(text)
        hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
        if not clock[4]:
            return time(hour, minute, second)
        if 1 <= hour <= 12:
            return time(hour % 12 + (12 if clock[4] in "Pp" else 0), minute, second)
    raise ValueError("write it like 09:30:00")


def read_datetime(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    day, *clock = re.split(r",?[\sT](?=\d\d?:\d\d)", text, maxsplit=1)
    return datetime.combine(read_date(day), read_time(clock[0]) if clock else time())
