"""Two runs, or two evals: the verdict, then the changed rows side by side."""

from typing import Any

from evaldeco.analysis.compare import Comparison, EvalChange
from evaldeco.records.runs import Run
from evaldeco.ui.cards import PairCard, broke_and_fixed, pair_card
from evaldeco.ui.verdicts import row_counts
from evaldeco.ui.visit import Visit

ROWS_LISTED = 20
TEXT_LIMIT = 4000
"""Of each output here. The row's own page shows more."""


def compare(visit: Visit) -> dict[str, Any]:
    if visit.history.latest() is None:
        return {"after": None}
    after = visit.run(visit.text("to") or "latest")
    before, evals = _other_side(visit, after)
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


def _other_side(visit: Visit, after: Run) -> tuple[Run | None, tuple[str, str] | None]:
    """Return the run to compare with, and the two evals if the address names any.

    An eval named on one side only stands for both. Only two evals can come from the same run.
    """
    old, new = visit.text("from_eval"), visit.text("to_eval")
    if not (old or new):
        return visit.baseline(after), None
    before = visit.run(visit.text("from")) if visit.text("from") else visit.baseline(after) or after
    return before, (before.eval_named(old or new).name, after.eval_named(new or old).name)


def _rows(visit: Visit, comparison: Comparison) -> dict[str, Any]:
    broke, fixed = row_counts(*comparison.evals)
    counts = {"broke": broke, "fixed": fixed}
    tab = visit.text("tab")
    if tab not in counts:
        tab = "fixed" if fixed and not broke else "broke"
    page = visit.page(counts[tab], ROWS_LISTED)
    skip = page.start
    cards: list[tuple[EvalChange, PairCard]] = []
    sides = visit.data(comparison.before), visit.data(comparison.after)
    for change in comparison.evals:
        rows = broke_and_fixed(change)[tab]
        shown = rows[skip : skip + page.size - len(cards)]
        cards += [(change, pair_card(change, row, *sides)) for row in shown]
        skip = max(skip - len(rows), 0)
    return {"counts": counts, "tab": tab, "page": page, "cards": cards, "text_limit": TEXT_LIMIT}
