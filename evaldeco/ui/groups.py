"""Name and order the groups that a metadata key divides rows into."""

import re
from hashlib import blake2b
from math import inf

import msgspec

from evaldeco.analysis.row_index import Group
from evaldeco.ui.notation import on_one_line

NO_VALUE = "(none)"
GROUPS_LISTED = 50

_NUMBERED = re.compile(r"v?\d{1,9}(\.\d{1,9})*", re.ASCII)
_NO_DECIMAL = re.compile(r"^v|\..*\.|\.\d+0$")
"""A prefix, a second dot or a trailing zero shows that 1.10 is a version, and comes after 1.2."""


def group_names(metadata: str, key: str) -> list[str]:
    """Name the groups that a row with this metadata is in. A list puts it in several."""
    value = msgspec.json.decode(metadata).get(key)
    values = value if isinstance(value, list) else [value]
    names = (_name(on_one_line(each)) for each in values if each not in (None, ""))
    return list(dict.fromkeys(names)) or [NO_VALUE]


def worst_groups(groups: list[Group]) -> list[Group]:
    """Return the groups that score worst, worst first. Numbers and versions go by their value."""
    worst = sorted(groups, key=lambda g: inf if g.score is None else g.score)[:GROUPS_LISTED]
    named = [group for group in worst if group.value != NO_VALUE]
    rest = [group for group in worst if group.value == NO_VALUE]
    values = [group.value for group in named]
    if all(map(_NUMBERED.fullmatch, values)) and any(map(_NO_DECIMAL.search, values)):
        return sorted(named, key=lambda g: [*map(int, g.value.lstrip("v").split("."))]) + rest
    try:
        return sorted(named, key=lambda group: float(group.value)) + rest
    except ValueError:
        return worst


def _name(text: str) -> str:
    """Return a name that survives an address and a form, and differs for different texts."""
    if len(text) <= 100 and text.isprintable():
        return text
    start = " ".join("".join(char if char.isprintable() else " " for char in text[:80]).split())
    return f"{start}… #{blake2b(text.encode(), digest_size=6).hexdigest()}"
