"""Define the JSON that `bisect` prints."""

from msgspec import Struct

from evaldeco.records.json_object import JsonObject
from evaldeco.shapes.rows import TrialShape, UserValue


class RowNameShape(Struct, JsonObject):
    eval: str
    id: str


class BrokenRowShape(RowNameShape):
    scorer: str
    input: UserValue
    expected: UserValue
    before: TrialShape
    after: TrialShape


class FirstBadShape(Struct, JsonObject, kw_only=True):
    commit: str | None
    """The commit and its author are None for changes that are not committed."""
    author: str | None
    subject: str
    last_good: str
    skipped: list[str]
    """These commits come just before, and could not run the rows. Any may be the cause."""
    sure: bool
    is_fork: bool
    """BAD branched off here, before GOOD got what makes these rows pass. Nothing broke them."""
    rows: list[BrokenRowShape]


class BisectShape(Struct, JsonObject, kw_only=True):
    good: str
    bad: str | None
    first_bad: list[FirstBadShape]
    failing_at_good: list[RowNameShape]
    flaky: list[RowNameShape]
    unexamined: list[RowNameShape]
    unloadable: dict[str, str]
    end_calls: int
    search_calls: int

    @property
    def names_a_commit(self) -> bool:
        return any(each.sure and not each.is_fork for each in self.first_bad)
