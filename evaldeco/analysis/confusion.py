"""Sort a classifier's rows by the class that they expect and the class that was predicted."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from evaldeco.metrics.classification import stored_class
from evaldeco.records.rows import RowResult

MOST_CLASSES = 100
"""An eval that expects more different values than this is taken for no classifier."""


class Confusion(NamedTuple):
    classes: list[str]
    """Some row expects each of these classes, which are sorted by name."""
    positions: dict[tuple[str, str | None], list[int]]
    """A row's position is listed once for each trial, by expected and predicted class.

    A crash, and an answer that is none of the classes, predict None.
    """

    def totals(self) -> Counter[str]:
        """Count the trials of each expected class."""
        return Counter(wanted for (wanted, _), each in self.positions.items() for _ in each)


def confusion_of(rows: Iterable[RowResult]) -> Confusion | None:
    """Return the confusion matrix, or None if the rows do not each expect one of a few classes."""
    trials, classes = [], set()
    for row in rows:
        wanted = stored_class(bytes(row.expected))
        classes.add(wanted or "")
        if wanted is None or len(classes) > MOST_CLASSES:
            return None
        trials += [(row.position, wanted, stored_class(bytes(t.output))) for t in row.trials]
    positions = defaultdict(list)
    for position, wanted, given in trials:
        positions[wanted, given if given in classes else None].append(position)
    return Confusion(sorted(classes), dict(positions)) if classes else None
