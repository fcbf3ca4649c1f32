"""Build the Row page: what went in, what came out, and how the row has done across runs."""

from collections.abc import Sequence
from typing import Any

from evaldeco.analysis.outcomes import telling_trial
from evaldeco.analysis.row_index import RowIndex
from evaldeco.analysis.tally import total_spend
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.records.source import RunData
from evaldeco.ui.cards import PairCard, RowCard, row_card
from evaldeco.ui.compare_page import other_side
from evaldeco.ui.label_cards import label_card
from evaldeco.ui.row_events import bisect_command, events_of
from evaldeco.ui.trails import Trail, trail_from_compare, trail_from_table
from evaldeco.ui.visit import Visit

RUNS_SEARCHED = 1000


def find_row(visit: Visit, ref: str, position: int) -> tuple[Run, EvalRecord, RowResult]:
    run = visit.run(ref)
    record = visit.chosen_eval(run)
    if found := visit.rows(run, record.name).at(position):
        return run, record, found
    raise EvaldecoError(f"Run {run.label} has no row {position + 1:,} of {record.name}.")


def rechecks_of(visit: Visit, run: Run, record: EvalRecord, position: int) -> Sequence[Trial]:
    return visit.data(run).rechecks(record.name).get(position, ())


def trail_of(visit: Visit, run: Run, record: EvalRecord, position: int) -> Trail:
    baseline, evals = other_side(visit, run)
    if visit.text("via") == "compare":
        return trail_from_compare(visit, run, baseline, evals, (record.name, position))
    return trail_from_table(visit, run, baseline, (record.name, position))


def row(visit: Visit, ref: str, position: int) -> dict[str, Any]:
    run, record, row = find_row(visit, ref, position)
    baseline, evals = other_side(visit, run)
    index = visit.index(run, record.name, baseline, evals)
    card = row_card(row, record.definition.scorers, index.move(position) if index else None)
    rechecks, asked = rechecks_of(visit, run, record, position), visit.number("trial")
    card = card.showing(
        next((t for t in [*row.trials, *rechecks] if t.number + 1 == asked), card.trial)
    )
    appearances = visit.rows(run, record.name).appearances(row, RUNS_SEARCHED)
    events = events_of(appearances, run, every=bool(visit.text("history")))
    return {
        "run": run,
        "record": record,
        "baseline": baseline,
        "evals": evals,
        "card": card,
        "rechecks": rechecks,
        "spend": {
            "Task": total_spend(trial.task_spend for trial in row.trials),
            "Judge": total_spend(trial.judge_spend for trial in row.trials),
            "Simulator": total_spend(trial.simulator_spend for trial in row.trials),
            "Rechecks": total_spend(s for t in rechecks for s in t.spends),
        },
        "pair": _beside_baseline(visit.data(baseline), index, card) if baseline and index else None,
        "trail": trail_of(visit, run, record, position),
        "label": label_card(visit, record, card) if card.trial in row.trials else None,
        "events": events,
        "bisect": bisect_command(events, record.name, row.id),
    }


def _beside_baseline(baseline: RunData, index: RowIndex, card: RowCard) -> PairCard | None:
    change, earlier = index.change, index.earlier.get(card.row.position)
    if not (change and earlier):
        return None
    old = baseline.result(change.before.name, earlier.position)
    trial = telling_trial(old, card.move, earlier=True)
    before = RowCard(old, change.before.definition.scorers, trial)
    return PairCard(before, card, (baseline.has_outputs, True))
