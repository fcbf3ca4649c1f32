"""Build the Run page: the verdict, and one of the run's evals as a table of rows."""

from typing import Any

from evaldeco.analysis.compare import Comparison
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.ui.cards import row_card
from evaldeco.ui.groups import GROUPS_LISTED, worst_groups
from evaldeco.ui.label_cards import agreement_card
from evaldeco.ui.listing import Filters, listing_of, tab_labels
from evaldeco.ui.matrix import matrix_of
from evaldeco.ui.visit import Visit

ROWS_LISTED = 50


def run(visit: Visit, ref: str) -> dict[str, Any]:
    run = visit.run(ref)
    baseline = visit.baseline(run)
    comparison = visit.comparison(baseline, run)
    # A page that follows the latest run must outlive a run that could not load its eval.
    record = run.eval(visit.text("eval")) or _most_telling(run, comparison)
    return {
        "run": run,
        "baseline": baseline,
        "choices": visit.run_choices(),
        "comparison": comparison,
        "changes": comparison.by_eval if comparison else {},
        "record": record,
        "agreement": agreement_card(visit, run, record) if record else None,
        **(_table(visit, run, record, baseline) if record else {}),
    }


def _most_telling(run: Run, comparison: Comparison | None) -> EvalRecord | None:
    """Return the first eval that regressed, but not in mid-run, when that would jump about."""
    changes = comparison.evals if comparison and run.status == "complete" else []
    fallen = [c.after for c in changes if c.has_regression]
    return next(iter(fallen + run.evals), None)


def _table(visit: Visit, run: Run, record: EvalRecord, baseline: Run | None) -> dict[str, Any]:
    filters, scorers = Filters.of(visit), record.definition.scorers
    listing = listing_of(visit, run, record.name, baseline)
    selected = listing.selected(filters) if listing else None
    page = visit.page(len(selected.rows) if selected else record.totals.total_tests, ROWS_LISTED)
    cards = None
    if listing and selected:
        data, move = visit.history.data(run), listing.index.move
        positions = [row.position for row in page.of(selected.rows)]
        cards = [row_card(data.result(record.name, at), scorers, move(at)) for at in positions]
    elif not (page.start or filters.narrowed or filters.sort or filters.tab != "all"):
        cards = [row_card(row, scorers) for row in visit.rows(run, record.name).first(page.size)]

    keys = (listing.keys() if listing else None) or []
    key = filters.by or next(iter(keys), "")
    groups = (listing.groups(key) if listing and key else None) or []
    matrix = None
    if listing and (confusion := listing.confusion(run)):
        matrix = matrix_of(confusion, listing.confusion(baseline))
    return {
        "matrix": matrix,
        "filters": filters,
        "tabs": tab_labels(baseline, record.name),
        "counts": selected.counts if selected else {},
        "page": page,
        "cards": cards,
        "histogram": selected.histogram if selected else None,
        "keys": keys,
        "key": key,
        "groups": worst_groups(groups),
        "more_groups": len(groups[GROUPS_LISTED:]),
    }
