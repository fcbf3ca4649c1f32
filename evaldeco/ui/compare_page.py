"""Build the Compare page: the verdict on two runs or evals, and their changed rows."""

from collections import defaultdict
from typing import Any

from evaldeco.analysis.changes import EvalChange, RowChange
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.gathering import Gathering, gatherings
from evaldeco.analysis.outcomes import rows_by_kind
from evaldeco.records.runs import Run
from evaldeco.ui.cards import pair_card
from evaldeco.ui.visit import Visit

ROWS_LISTED = 20


def compare(visit: Visit) -> dict[str, Any]:
    if visit.history.latest() is None:
        return {"after": None}
    after = visit.run(visit.text("to") or "latest")
    before, evals = other_side(visit, after)
    is_itself = before and evals and (before.run_id, evals[0]) == (after.run_id, evals[1])
    baseline = None if is_itself else before
    comparison = visit.comparison(baseline, after, evals)
    return {
        "before": before,
        "baseline": baseline,
        "after": after,
        "evals": evals,
        "choices": visit.run_choices(),
        "comparison": comparison,
        **(_rows(visit, comparison) if comparison else {}),
    }


def other_side(visit: Visit, after: Run) -> tuple[Run | None, tuple[str, str] | None]:
    """Return the run to compare with, and the two evals if the address names any.

    An eval named on one side only stands for both. Only two evals can come from the same run.
    """
    old, new = visit.text("from_eval"), visit.text("to_eval")
    if not (old or new):
        return visit.baseline(after), None
    before = visit.run(visit.text("from")) if visit.text("from") else visit.baseline(after) or after
    return before, (before.eval_named(old or new).name, after.eval_named(new or old).name)


def changed_rows(comparison: Comparison) -> dict[str, list[tuple[EvalChange, RowChange]]]:
    """Return the rows of each of the page's tabs, in the order in which it lists them."""
    tabs: dict[str, list[tuple[EvalChange, RowChange]]] = defaultdict(list)
    for change in comparison.evals:
        for tab, rows in rows_by_kind(change).items():
            tabs[tab] += [(change, row) for row in rows]
    tabs["broke"].sort(key=lambda each: each[1].standing != "confirmed")
    return {tab: rows for tab, rows in tabs.items() if rows or tab in ("broke", "fixed")}


def _gathered(visit: Visit, comparison: Comparison) -> dict[str, list[Gathering]]:
    """Return where the broken rows gather, for each eval in which they do."""
    if comparison.ranking:
        return {}

    def compute() -> dict[str, list[Gathering]]:
        data = visit.data(comparison.after)
        found = {change.after.name: gatherings(change, data) for change in comparison.evals}
        return {name: each for name, each in found.items() if each}

    what = "gathered", *(change.name for change in comparison.evals)
    return visit.remembered(what, [comparison.before, comparison.after], compute) or {}


def _rows(visit: Visit, comparison: Comparison) -> dict[str, Any]:
    tabs, tab = changed_rows(comparison), visit.text("tab")
    if tab not in tabs:
        tab = next((name for name, rows in tabs.items() if rows), "broke")
    page = visit.page(len(tabs[tab]), ROWS_LISTED)
    sides = visit.data(comparison.before), visit.data(comparison.after)
    return {
        "counts": {name: len(rows) for name, rows in tabs.items()},
        "tab": tab,
        "gathered": _gathered(visit, comparison) if tab == "broke" else {},
        "page": page,
        "cards": [(change, pair_card(change, row, *sides)) for change, row in page.of(tabs[tab])],
    }
