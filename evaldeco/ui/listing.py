"""The rows that an address selects from an eval, in the order that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from typing import NamedTuple, TypeVar

import msgspec

from evaldeco.analysis.row_index import BINS, SORTS, TABS, Group, IndexedRow, RowIndex, bin_of
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import Run
from evaldeco.ui.notation import on_one_line
from evaldeco.ui.visit import Visit

T = TypeVar("T")

SEARCH_LIMIT = 500
NO_VALUE = "(none)"


class Filters(NamedTuple):
    tab: str
    q: str
    by: str
    value: str
    bin: int | None
    sort: str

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
        )

    @property
    def narrowed(self) -> bool:
        return bool(self.q or self.value or self.bin is not None)


class Selected(NamedTuple):
    rows: list[IndexedRow]
    counts: dict[str, int]
    """For each tab, under the other filters."""


@dataclass(frozen=True)
class Listing:
    """Each method gives None where the visit puts the work off."""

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
        @cache
        def names(metadata: str) -> list[str]:
            value = msgspec.json.decode(metadata).get(key)
            values = value if isinstance(value, list) else [value]
            found = (_group_name(on_one_line(each)) for each in values if each not in (None, ""))
            return list(dict.fromkeys(found)) or [NO_VALUE]

        def compute() -> list[Group]:
            stored = self.visit.rows(self.run, self.eval_name).metadata()
            return self.index.groups((at, names(metadata)) for at, metadata in stored)

        return self._remembered(("groups", key), compute)

    def _select(self, filters: Filters) -> Selected:
        tabs = self.index.tabs
        for positions in self._narrowings(filters):
            tabs = {tab: [r for r in rows if r.position in positions] for tab, rows in tabs.items()}
        rows, sort = tabs[filters.tab], filters.sort
        if sort:
            rows = self.index.ordered(rows, sort.removeprefix("-"), sort.startswith("-"))
        return Selected(rows, {tab: len(rows) for tab, rows in tabs.items()})

    def _narrowings(self, filters: Filters) -> list[set[int]]:
        found = []
        if filters.q:
            found.append(self.visit.rows(self.run, self.eval_name).matching(filters.q))
        if filters.value:
            groups = [g for g in self.groups(filters.by) or [] if g.value == filters.value]
            found.append({row.position for group in groups for row in group.rows})
        if filters.bin is not None:
            scores = ((row.position, row.grade.score) for row in self.index.rows)
            found.append({at for at, s in scores if s is not None and bin_of(s) == filters.bin})
        return found

    def _remembered(self, what: object, compute: Callable[[], T]) -> T | None:
        return self.visit.remembered((what, self.eval_name), [self.baseline, self.run], compute)


def listing_of(visit: Visit, run: Run, eval_name: str, baseline: Run | None) -> Listing | None:
    index = visit.index(run, eval_name, baseline)
    return Listing(visit, run, eval_name, baseline, index) if index else None


def tab_labels(baseline: Run | None, eval_name: str) -> dict[str, str]:
    labels = {tab: tab.capitalize() for tab in TABS}
    if baseline and baseline.eval(eval_name):
        return labels | {"failing": "Still failing"}
    return {tab: label for tab, label in labels.items() if tab not in ("broke", "fixed")}


def _group_name(text: str) -> str:
    """Short enough for an address, and still different for different texts."""
    if len(text) <= 100:
        return text
    return f"{text[:80]}… #{blake2b(text.encode(), digest_size=6).hexdigest()}"
