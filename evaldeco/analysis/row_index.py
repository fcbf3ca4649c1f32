"""Index an eval's rows without their text, so as to count, filter, sort and group them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct

from evaldeco.analysis.changes import EvalChange, RowChange
from evaldeco.analysis.grading import ROUNDING, decode_scores, grade, mean
from evaldeco.analysis.outcomes import ChangeKind, Move, kind_of, move_of
from evaldeco.records.rows import Grade, RowScores
from evaldeco.records.runs import EvalRecord, ScorerInfo
from evaldeco.records.source import RunData

BINS = 10
TABS = ("all", "broke", "in_doubt", "fixed", "failing", "errors", "flaky")
SORTS = ("score", "delta", "time")


class IndexedRow(Struct, frozen=True, gc=False):
    position: int
    grade: Grade


class Group(NamedTuple):
    value: str
    rows: list[IndexedRow]
    score: float | None
    broke: int
    fixed: int


def index_rows(scorers: Sequence[ScorerInfo], rows: Iterable[RowScores]) -> list[IndexedRow]:
    @cache
    def graded(scores: str, error: bool) -> Grade:
        return grade(scorers, decode_scores(scores), error)

    return [IndexedRow(row.position, graded(row.scores, row.has_error)) for row in rows]


@dataclass(frozen=True)
class RowIndex:
    rows: list[IndexedRow]
    change: EvalChange | None = None
    """The eval is compared with the baseline, where that has it."""

    @cached_property
    def earlier(self) -> dict[int, RowScores]:
        """Return the baseline's row for each position in this run."""
        return {new.position: old for old, new in self.change.pairing.pairs} if self.change else {}

    @cached_property
    def _moved(self) -> dict[int, RowChange]:
        """Return each row whose scores changed, by its position."""
        return {row.after.position: row for row in self.change.rows} if self.change else {}

    @cached_property
    def _kinds(self) -> dict[int, ChangeKind]:
        return {position: kind_of(row) for position, row in self._moved.items()}

    def move(self, position: int) -> Move | None:
        if self.change is None:
            return None
        if position in self._moved:
            return move_of(self._moved[position])
        return Move("same", 0.0) if position in self.earlier else Move("new")

    @cached_property
    def tabs(self) -> dict[str, list[IndexedRow]]:
        """Return each tab's rows in dataset order. Under `broke`, confirmed rows come first."""
        rows, kinds = self.rows, self._kinds
        confirmed = {at for at, row in self._moved.items() if row.standing == "confirmed"}
        of_kind = defaultdict(list)
        for row in rows:
            of_kind[kinds.get(row.position)].append(row)
        flaky = {row.position for row in of_kind["flaky"]}
        return {
            "all": rows,
            "broke": sorted(of_kind["broke"], key=lambda row: row.position not in confirmed),
            "in_doubt": of_kind["in_doubt"],
            "fixed": of_kind["fixed"],
            "failing": [row for row in rows if row.grade.short],
            "errors": [row for row in rows if row.grade.status == "error"],
            "flaky": [row for row in rows if row.grade.flaky or row.position in flaky],
        }

    @cached_property
    def histograms(self) -> dict[str, list[int]]:
        return {tab: histogram(rows) for tab, rows in self.tabs.items()}

    def ordered(
        self, rows: list[IndexedRow], by: str, descending: bool, durations: Mapping[int, float]
    ) -> list[IndexedRow]:
        """Sort the rows. Those without the value come last, and ties stay in dataset order."""
        moved, earlier = self._moved, self.earlier

        def delta(row: IndexedRow) -> float | None:
            at = row.position
            return move_of(moved[at]).delta if at in moved else 0.0 if at in earlier else None

        values: dict[str, Callable[[IndexedRow], float | None]] = {
            "score": lambda row: row.grade.score,
            "delta": delta,
            "time": lambda row: durations.get(row.position),
        }
        value, sign = values[by], -1 if descending else 1
        return sorted(rows, key=lambda row: float("inf") if (v := value(row)) is None else sign * v)

    def groups(self, values: Iterable[tuple[Iterable[str], list[int]]]) -> list[Group]:
        """Group the rows, largest group first. `values` pairs names with positions."""
        by_position = {row.position: row for row in self.rows}
        members: dict[str, list[IndexedRow]] = defaultdict(list)
        for names, positions in values:
            if rows := [by_position[at] for at in positions if at in by_position]:
                for name in names:
                    members[name] += rows
        groups = [self._group(name, rows) for name, rows in members.items()]
        return sorted(groups, key=lambda group: -len(group.rows))

    def _group(self, value: str, rows: list[IndexedRow]) -> Group:
        """Score a group like an eval, by the mean of its scorers' means."""
        means = [row.grade.means for row in rows]
        score = mean(mean([each.get(name) for each in means]) for name in set().union(*means))
        kinds = list(map(self._kinds.get, [row.position for row in rows]))
        return Group(value, rows, score, kinds.count("broke"), kinds.count("fixed"))


def index_of(data: RunData, record: EvalRecord, change: EvalChange | None) -> RowIndex:
    """Index an eval's rows. A comparison has read their scores already."""
    scores = change.pairing.later if change else data.row_scores(record.name)
    return RowIndex(index_rows(record.definition.scorers, scores), change)


def histogram(rows: list[IndexedRow]) -> list[int]:
    counts = [0] * BINS
    for score, count in Counter([row.grade.score for row in rows]).items():
        if score is not None:
            counts[bin_of(score)] += count
    return counts


def bin_of(score: float) -> int:
    return min(int(score * BINS + ROUNDING), BINS - 1)
