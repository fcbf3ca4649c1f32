"""Find the metadata values that broken rows share more often than chance would have them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import exp, fsum, lgamma
from typing import NamedTuple

import msgspec

from evaldeco.analysis.changes import EvalChange
from evaldeco.analysis.outcomes import kind_of
from evaldeco.records.source import RunData

MIN_ROWS = 3
MIN_SHARE = 0.25
"""A value is named only if so many of the broken rows, and such a share of them, have it."""
MIN_RISK_RATIO = 2
"""Its rows must also break this many times as often as the other rows."""
FALSE_LEADS = 0.05
"""Where rows break at random, this bounds the chance that any value is named."""
MAX_NAMED = 3
_MAX_VALUE_LENGTH = 100

Value = str | int | float | bool


class Gathering(NamedTuple):
    key: str
    value: Value
    broken: int
    """So many of the `all_broken` rows have the value."""
    all_broken: int
    rows: int
    """So many of the `all_rows` that were compared have the value."""
    all_rows: int


def gatherings(change: EvalChange, after: RunData) -> list[Gathering]:
    """Return where the eval's broken rows gather, with the clearest case first."""
    broken = {row.after.position for row in change.rows if kind_of(row) == "broke"}
    if len(broken) < MIN_ROWS:
        return []
    metadata = dict(after.metadata(change.after.name))
    compared = [metadata[new.position] for _, new in change.pairing.pairs]
    return gatherings_among([metadata[at] for at in sorted(broken)], compared)


def gatherings_among(broken: list[str], compared: list[str]) -> list[Gathering]:
    """Do the work of `gatherings`, given each row's metadata as JSON."""
    in_broken, in_all = _counts(broken), _counts(compared)
    tested = sum(MIN_ROWS <= rows < len(compared) for rows in in_all.values())
    candidates = [
        Gathering(key, value, count, len(broken), in_all[key, value, kind], len(compared))
        for (key, value, kind), count in in_broken.items()
        if count >= max(MIN_ROWS, MIN_SHARE * len(broken))
    ]
    chances = [(_chance(each), each) for each in candidates if _is_riskier(each)]
    chances.sort(key=lambda each: (each[0], -each[1].broken, each[1].rows))
    return [each for chance, each in chances if chance * tested <= FALSE_LEADS][:MAX_NAMED]


def _counts(metadata: Iterable[str]) -> Counter[tuple[str, Value, type]]:
    counts: Counter[tuple[str, Value, type]] = Counter()
    for text, rows in Counter(metadata).items():
        for each in dict.fromkeys(_values(text)):
            counts[each] += rows
    return counts


def _values(metadata: str) -> Iterator[tuple[str, Value, type]]:
    """Yield each key with its short, plain values. The type keeps True apart from 1."""
    for key, held in (msgspec.json.decode(metadata) or {}).items():
        for value in held if isinstance(held, list) else [held]:
            text = str(value) if isinstance(value, Value) else ""
            if 0 < len(text) <= _MAX_VALUE_LENGTH and text.isprintable():
                yield key, value, type(value)


def _is_riskier(found: Gathering) -> bool:
    others, others_broken = found.all_rows - found.rows, found.all_broken - found.broken
    return others > 0 and found.broken * others >= MIN_RISK_RATIO * others_broken * found.rows


def _chance(found: Gathering) -> float:
    """Return the chance that so many broken rows have the value, by Fisher's one-sided test."""
    rows, broken, whole = found.rows, found.all_broken, found.all_rows
    draws = _log_choose(whole, broken)
    return fsum(
        exp(_log_choose(rows, count) + _log_choose(whole - rows, broken - count) - draws)
        for count in range(found.broken, min(rows, broken) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
