"""Choose the rows that `--failed`, `--where` and `--limit` let through."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from itertools import islice

from evaldeco.analysis.grading import grade_row
from evaldeco.collect.plan import Plan
from evaldeco.datasets import file_of, read_rows
from evaldeco.datasets.columns import fold
from evaldeco.execute.rows import LiveRow
from evaldeco.records.runs import Selection
from evaldeco.records.source import RunData


def filter_text(selection: Selection) -> str | None:
    flags = [f"--failed {selection.failed}"] if selection.failed else []
    flags += [f"--where {key}={value}" for key, value in selection.where]
    flags += [f"--limit {selection.limit}"] if selection.limit else []
    return " ".join(flags) or None


def failed_rows(data: RunData) -> dict[str, set[str]]:
    """Return, by eval, the ids of the rows that had an error or fell short."""
    failed = defaultdict(set)
    for record in data.run.evals:
        for row in data.results(record.name):
            grade = grade_row(record.definition.scorers, row)
            if grade.short or grade.status != "ok":
                failed[record.name].add(row.id)
    return dict(failed)


def filtered(
    rows: Iterator[LiveRow], selection: Selection, ids: set[str] | None
) -> Iterator[LiveRow]:
    if ids is not None:
        rows = (row for row in rows if row.result.id in ids)
    if selection.where:
        wanted = defaultdict(set)
        for key, value in selection.where:
            wanted[key].add(value)
        rows = (row for row in rows if all(_spellings(row, key) & wanted[key] for key in wanted))
    return islice(rows, selection.limit) if selection.limit else rows


def count_rows(plan: Plan, selection: Selection, ids: dict[str, set[str]] | None) -> int | None:
    """Count the rows of lists and files ahead of the run, which repeats no code of the user's."""
    if ids is not None or selection.where:
        return None
    count = 0
    for dataset in plan.case.datasets:
        if dataset.transforms or not (file_of(dataset) or isinstance(dataset.source, Sized)):
            return selection.limit
        with suppress(Exception):  # The run reports it on getting there.
            rows = read_rows(dataset, plan.task.parameters, wait=lambda awaitable: None)
            count += sum(1 for _ in islice(rows, selection.limit))
    return min(count, selection.limit or count)


def _spellings(row: LiveRow, key: str) -> set[str]:
    """Return the ways to type the row's value for a metadata key, input field, id or expected."""
    fields = row.input if isinstance(row.input, Mapping) else {}
    named = [
        ("id", row.result.id),
        ("expected", row.expected),
        *fields.items(),
        *row.metadata.items(),
    ]
    known = {fold(name): value for name, value in named}
    value = known.get(fold(key), ())
    values = value if isinstance(value, list | tuple | set) else [value]
    lower_bools = {str(value).lower() for value in values if isinstance(value, bool)}
    return {str(value) for value in values} | lower_bools
