"""List the rows that an address selects from an eval, in the order that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from evaldeco.analysis.confusion import Confusion, confusion_of
from evaldeco.analysis.row_index import (
    BINS,
    SORTS,
    TABS,
    Group,
    IndexedRow,
    RowIndex,
    bin_of,
    histogram,
)
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import Run
from evaldeco.ui.groups import group_names
from evaldeco.ui.visit import Visit

T = TypeVar("T")

SEARCH_LIMIT = 500


class Filters(NamedTuple):
    tab: str
    q: str
    by: str
    value: str
    bin: int | None
    sort: str
    expected: str
    predicted: str
    """With `expected`, this names a cell of the confusion matrix. It is empty for "other"."""

    @classmethod
    def of(cls, visit: Visit) -> "Filters":
        tab, search, sort = visit.text("tab"), visit.text("q"), visit.text("sort")
        bin = visit.number("bin")
        if len(search) > SEARCH_LIMIT:
            raise EvaldecoError(f"A search takes up to {SEARCH_LIMIT} characters. Shorten it.")
        return cls(
            tab if tab in TABS else "all",
            search.strip(),
            visit.text("by"),
            visit.text("value"),
            bin if bin is not None and bin < BINS else None,
            sort if sort.removeprefix("-") in SORTS else "",
            visit.text("expected"),
            visit.text("predicted"),
        )

    @property
    def narrowed(self) -> bool:
        return bool(self.q or self.value or self.expected or self.bin is not None)


class Selected(NamedTuple):
    rows: list[IndexedRow]
    counts: dict[str, int]
    """Each tab has so many rows under the other filters."""
    histogram: list[int]
    """The histogram follows every filter but its own, so that another bar can be chosen."""


@dataclass(frozen=True)
class Listing:
    """A listing selects and groups an eval's rows. A method gives None if its work is put off."""

    visit: Visit
    run: Run
    eval_name: str
    baseline: Run | None
    index: RowIndex

    def selected(self, filters: Filters) -> Selected | None:
        if not (filters.narrowed or filters.sort):
            return self._select(filters)
        return self._remembered(filters, lambda: self._select(filters))

    def keys(self) -> list[str] | None:
        return self._remembered("keys", self.visit.rows(self.run, self.eval_name).metadata_keys)

    def groups(self, key: str) -> list[Group] | None:
        def compute() -> list[Group]:
            stored = self.visit.rows(self.run, self.eval_name).metadata()
            return self.index.groups((group_names(each, key), at) for each, at in stored)

        return self._remembered(("groups", key), compute)

    def confusion(self, run: Run | None) -> Confusion | None:
        """Return the confusion matrix of this run or of its baseline, if the eval has metrics."""
        if not (run and (record := run.eval(self.eval_name)) and record.definition.metrics):
            return None
        return self.visit.remembered(
            ("confusion", self.eval_name),
            [run],
            lambda: confusion_of(self.visit.data(run).results(self.eval_name)),
        )

    def _select(self, filters: Filters) -> Selected:
        tabs = self.index.tabs
        for positions in self._narrowings(filters):
            tabs = _only(positions, tabs)
        is_whole = tabs is self.index.tabs
        bars = self.index.histograms[filters.tab] if is_whole else histogram(tabs[filters.tab])
        if filters.bin is not None:
            scores = ((row.position, row.grade.score) for row in tabs["all"])
            in_bin = {at for at, s in scores if s is not None and bin_of(s) == filters.bin}
            tabs = _only(in_bin, tabs)
        rows, sort = tabs[filters.tab], filters.sort
        if sort:
            by, stored = sort.removeprefix("-"), self.visit.rows(self.run, self.eval_name)
            durations = stored.durations() if by == "time" else {}
            rows = self.index.ordered(rows, by, sort.startswith("-"), durations)
        return Selected(rows, {tab: len(rows) for tab, rows in tabs.items()}, bars)

    def _narrowings(self, filters: Filters) -> list[set[int]]:
        found = []
        if filters.q:
            found.append(self.visit.rows(self.run, self.eval_name).matching(filters.q))
        if filters.value:
            groups = [g for g in self.groups(filters.by) or [] if g.value == filters.value]
            found.append({row.position for group in groups for row in group.rows})
        if filters.expected:
            confusion = self.confusion(self.run)
            cell = filters.expected, filters.predicted or None
            found.append(set(confusion.positions.get(cell, ()) if confusion else ()))
        return found

    def _remembered(self, what: object, compute: Callable[[], T]) -> T | None:
        return self.visit.remembered((what, self.eval_name), [self.baseline, self.run], compute)


def _only(positions: set[int], tabs: dict[str, list[IndexedRow]]) -> dict[str, list[IndexedRow]]:
    return {tab: [row for row in rows if row.position in positions] for tab, rows in tabs.items()}


def listing_of(visit: Visit, run: Run, eval_name: str, baseline: Run | None) -> Listing | None:
    index = visit.index(run, eval_name, baseline)
    return Listing(visit, run, eval_name, baseline, index) if index else None


def tab_label(tab: str) -> str:
    return tab.replace("_", " ").capitalize()


def tab_labels(baseline: Run | None, eval_name: str) -> dict[str, str]:
    labels = {tab: tab_label(tab) for tab in TABS}
    if baseline and baseline.eval(eval_name):
        return labels
    return {
        tab: label for tab, label in labels.items() if tab not in ("broke", "in_doubt", "fixed")
    }
