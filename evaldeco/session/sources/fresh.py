"""Supply an ordinary run with every trial of every row that the filters let through."""

from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.backend import Sink
from evaldeco.execute.rows import LiveRow, rows_of
from evaldeco.execute.trial import Job
from evaldeco.records.runs import Run, Selection
from evaldeco.session.filters import count_rows, filter_text, filtered
from evaldeco.session.sources.base import JobSource, Rows


class Fresh(JobSource):
    def __init__(self, selection: Selection, only_ids: dict[str, set[str]] | None = None) -> None:
        """`only_ids` holds the ids of the rows to run, by eval."""
        self._selection, self._only_ids = selection, only_ids
        self._row_counts: dict[str, int | None] = {}

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        ids = None if self._only_ids is None else self._only_ids.get(plan.name, set())
        with closing(rows_of(plan, wait)) as rows:
            yield from filtered(rows, self._selection, ids)

    def jobs(self, plan: Plan, rows: Iterator[LiveRow], sink: Sink) -> Iterator[Job]:
        numbers, count = range(plan.settings.trials), 0
        for row in rows:
            count += 1
            for number in numbers:
                yield Job(row, number)
        self._row_counts[plan.name] = count

    def row_count(self, plan: Plan) -> int | None:
        if plan.name not in self._row_counts:
            count = count_rows(plan, self._selection, self._only_ids)
            self._row_counts.setdefault(plan.name, count)  # `jobs` may have finished meanwhile.
        return self._row_counts[plan.name]

    def annotate(self, run: Run) -> Run:
        return replace(run, partial=filter_text(self._selection))
