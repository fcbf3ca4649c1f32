"""Find a row's place in the list that it was opened from, with the ways on and back."""

from typing import NamedTuple

from evaldeco.records.runs import Run
from evaldeco.ui import compare_page, links, run_page
from evaldeco.ui.links import Address
from evaldeco.ui.listing import Filters, listing_of, tab_label, tab_labels
from evaldeco.ui.visit import Visit

RowPlace = tuple[str, int]
"""A row's place is an eval's name and a position in it."""


class Trail(NamedTuple):
    up: Address
    up_label: str
    place: str = ""
    """The place reads like "2 of 3 in Broke", and is empty if the list does not hold the row."""
    previous: Address | None = None
    next: Address | None = None


def trail_from_table(visit: Visit, run: Run, baseline: Run | None, row: RowPlace) -> Trail:
    eval_name, filters = row[0], Filters.of(visit)
    listing = listing_of(visit, run, eval_name, baseline)
    selected = listing.selected(filters) if listing else None
    rows = [(eval_name, each.position) for each in selected.rows] if selected else []
    up = Trail(links.run(run.run_id, _query(visit), eval=eval_name), eval_name)
    tab = tab_labels(baseline, eval_name).get(filters.tab) if filters.tab != "all" else None
    return _among(visit, run, row, rows, up, tab, run_page.ROWS_LISTED)


def trail_from_compare(
    visit: Visit, run: Run, baseline: Run | None, evals: tuple[str, str] | None, row: RowPlace
) -> Trail:
    comparison, tab = visit.comparison(baseline, run, evals), visit.text("tab")
    changed = compare_page.changed_rows(comparison).get(tab, []) if comparison else []
    rows = [(change.after.name, each.after.position) for change, each in changed]
    address = Address("/compare", {"to": run.run_id, **_query(visit)}).but(via=None, eval=None)
    up = Trail(address, "Compare")
    return _among(visit, run, row, rows, up, tab_label(tab), compare_page.ROWS_LISTED)


def _among(
    visit: Visit,
    run: Run,
    row: RowPlace,
    rows: list[RowPlace],
    trail: Trail,
    tab: str | None,
    page_size: int,
) -> Trail:
    def address(at: int) -> Address | None:
        if not 0 <= at < len(rows):
            return None
        eval_name, position = rows[at]
        return links.row(run.run_id, position, _query(visit) | {"eval": eval_name})

    if row not in rows:
        return trail
    at = rows.index(row)
    return trail._replace(
        up=trail.up.but(page=at // page_size + 1 if at >= page_size else None),
        place=f"{at + 1:,} of {len(rows):,}" + (f" in {tab}" if tab else ""),
        previous=address(at - 1),
        next=address(at + 1),
    )


def _query(visit: Visit) -> dict[str, object]:
    """Return the parameters that describe the list, without those that belong to this one row."""
    return visit.here.but(trial=None, history=None).fields
