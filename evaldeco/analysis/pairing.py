"""Find which row of one run is which row of another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaldeco.records.rows import REPEAT_MARK, RowScores


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[RowScores, RowScores]]
    added: int
    removed: int
    edited: int
    later: Sequence[RowScores] = field(repr=False)
    """All the rows of the later run are kept here, paired or not."""


def pair_rows(before: Sequence[RowScores], after: Sequence[RowScores]) -> Pairing:
    if len(before) == len(after):  # Most runs have the same rows in the same order.
        pairs = list(zip(before, after, strict=True))
        if all(old.id == new.id and old.digest == new.digest for old, new in pairs):
            return Pairing(pairs, added=0, removed=0, edited=0, later=after)

    unpaired = {row.id: row for row in before}
    pairs, rest = [], []
    for row in after:
        old = unpaired.get(row.id)
        if old is not None and old.digest == row.digest:
            pairs.append((unpaired.pop(row.id), row))
        else:
            rest.append(row)

    # Repeats of one input are numbered as they come, so a shuffle or deletion renumbers them.
    repeats = defaultdict(list)
    for old in unpaired.values():
        repeats[first_of(old.id), old.digest].append(old)
    new = []
    for row in rest:
        if twins := repeats.get((first_of(row.id), row.digest)):
            pairs.append((unpaired.pop(twins.pop().id), row))
        else:
            new.append(row)

    edited = sum(row.id in unpaired for row in new)
    return Pairing(pairs, len(new) - edited, len(unpaired) - edited, edited, after)


def first_of(row_id: str) -> str:
    """Return the id of the first row that has the same input."""
    return row_id.partition(REPEAT_MARK)[0]
