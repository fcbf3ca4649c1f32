"""A classifier's rows, as a run stores them."""

from msgspec import Raw

from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.values import dump


def row(position, expected, *outputs):
    trials = [Trial(Raw(dump(each)), 0, {}, number) for number, each in enumerate(outputs)]
    return RowResult(position, str(position), "", NULL, NULL, trials, Raw(dump(expected)))
