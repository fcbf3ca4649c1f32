"""Draw outputs for a reviewer at random, and find which labels form a random sample.

An eval's rows are drawn in an order that hashes of their ids fix, so it depends on no output,
score or run, and is the same for every reviewer. Each start of that order is a random sample.
The labelled rows after a gap are not: they lack what the reviewer chose to skip, or the outputs
that have changed since they were labelled.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from evaldeco.records.labels import EvalLabels, Label, label_of
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.source import RunData


class Draw(NamedTuple):
    row: RowResult
    trial: Trial
    label: Label | None
    """A label that was given to a hand-picked output does not count here."""

    @property
    def needs_label(self) -> bool:
        """Say whether a reviewer must judge it. A crash fails for reviewers and scorers alike."""
        return not (self.label or self.trial.error)


class RandomSample(NamedTuple):
    draws: list[Draw]
    next: Draw | None
    """The sample ends at this draw, the first that needs a label."""
    ends_at_change: bool = False
    """That draw's row was in an earlier sample with another output, so this one lacks changes."""

    @property
    def labelled(self) -> int:
        return sum(1 for draw in self.draws if draw.label)


def drawing_order(data: RunData, eval_name: str) -> list[int]:
    """Return the positions of the eval's rows in the order in which they are drawn."""
    rows = sorted(data.row_scores(eval_name), key=lambda row: _lot("row", eval_name, row.id))
    return [row.position for row in rows]


def drawn_trial(eval_name: str, row: RowResult) -> Trial:
    """Draw one of the row's trials, so that each row has one output in the sample."""
    return row.trials[_lot("trial", eval_name, row.id) % len(row.trials)]


def draws(
    data: RunData, eval_name: str, positions: list[int], labels: EvalLabels
) -> Iterator[Draw]:
    """Yield the output that is drawn from each of these rows, reading one row at a time."""
    for position in positions:
        row = data.result(eval_name, position)
        trial = drawn_trial(eval_name, row)
        label = label_of(labels, row, trial)
        yield Draw(row, trial, label if label and label.random else None)


def random_sample(
    data: RunData, eval_name: str, order: list[int], labels: EvalLabels
) -> RandomSample:
    """Return the draws up to the first one that needs a label."""
    taken: list[Draw] = []
    for draw in draws(data, eval_name, order, labels):
        if draw.needs_label:
            # Crashes come free, so a sample that ran on through them would have too many.
            while taken and not taken[-1].label:
                taken.pop()
            earlier = labels.get(draw.row.id, {}).values()
            return RandomSample(taken, draw, ends_at_change=any(label.random for label in earlier))
        taken.append(draw)
    return RandomSample(taken, None)


def _lot(*names: str) -> int:
    return xxh3_64_intdigest("\0".join(names).encode())
