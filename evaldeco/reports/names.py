"""Shorten long names without losing the part in which they differ."""

from collections.abc import Iterable, Sequence

from evaldeco.analysis.variants import families
from evaldeco.records.runs import EvalRecord
from evaldeco.reports.document import one_line

NARROWEST = 9
_LEAD_IN = 4
"""So many characters are kept before a difference, to place it."""


def eval_labels(records: Sequence[EvalRecord], width: int = 72) -> dict[str, str]:
    """Return a label for each eval's name. A variant goes by the values that set it apart."""
    labels = {record.name: record.name for record in records}
    for name, family in families(records).items():
        count = max(len(varying_params(family, width)), 1)
        columns = varying_params(family, max(width // count, NARROWEST)).values()
        start = "" if len(family) == len(records) else f"{name}: "
        for record, values in zip(family, zip(*columns, strict=True), strict=False):
            labels[record.name] = start + ", ".join(values)
    shortened = shortened_apart(labels.values(), width)
    return {name: shortened[label] for name, label in labels.items()}


def varying_params(family: Sequence[EvalRecord], width: int) -> dict[str, list[str]]:
    """Return each variant's value, cut to `width`, for the params that tell the variants apart."""
    columns = {}
    for name in dict.fromkeys(name for each in family for name in each.definition.params):
        values = [one_line(each.definition.params.get(name, "-")) for each in family]
        if len(labels := shortened_apart(values, width)) > 1:
            columns[name] = [labels[value] for value in values]
    return columns


def shortened_apart(names: Iterable[str], width: int) -> dict[str, str]:
    """Return, for each name, a label of at most `width` characters that no other name has."""
    distinct = list(dict.fromkeys(names))
    labels = [_shortened(name, distinct, width) for name in distinct]
    for label in set(labels):
        twins = [index for index, each in enumerate(labels) if each == label]
        for number, index in enumerate(twins if len(twins) > 1 else (), start=1):
            labels[index] = f"{label[: width - len(str(number)) - 2]} #{number}"
    return dict(zip(distinct, labels, strict=True))


def _shortened(name: str, names: list[str], width: int) -> str:
    if len(name) <= width:
        return name
    from rapidfuzz.distance import Prefix

    shared = max((Prefix.similarity(name, each) for each in names if each != name), default=0)
    if shared < width - 2:
        return f"{name[: width - 1]}…"
    head = name[: width // 3]
    room = width - len(head) - 1
    rest = name[min(shared - min(_LEAD_IN, room // 3), len(name) - room) :]
    return f"{head}…{rest if len(rest) <= room else rest[: room - 1] + '…'}"
