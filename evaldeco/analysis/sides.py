"""Read a row whose score moved from both of the runs that were compared."""

from typing import NamedTuple

from evaldeco.analysis.changes import EvalChange, RowChange
from evaldeco.analysis.outcomes import move_of, telling_trial
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import ScorerInfo
from evaldeco.records.source import RunData


class Side(NamedTuple):
    row: RowResult
    scorers: tuple[ScorerInfo, ...]
    trial: Trial
    """This trial shows the change best."""


def both_sides(
    change: EvalChange, row: RowChange, before: RunData, after: RunData
) -> tuple[Side, Side]:
    old = before.result(change.before.name, row.before.position)
    new = after.result(change.after.name, row.after.position)
    move = move_of(row)
    return (
        Side(old, change.before.definition.scorers, telling_trial(old, move, earlier=True)),
        Side(new, change.after.definition.scorers, telling_trial(new, move)),
    )
