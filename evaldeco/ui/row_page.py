"""One row: what went in, what came out, and how it has done across runs."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import msgspec

from evaldeco.analysis.compare import telling_trials
from evaldeco.analysis.grading import decode_scores, grade
from evaldeco.analysis.outcomes import Move, moves_along
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import Grade, RowResult
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run
from evaldeco.store.browsing import Sighting
from evaldeco.ui.cards import PairCard, RowCard, row_card
from evaldeco.ui.listing import Filters, Listing, listing_of, tab_labels
from evaldeco.ui.run_page import ROWS_LISTED
from evaldeco.ui.visit import Visit

RUNS_SEARCHED = 1000
RUNS_ALWAYS_LISTED = 8
RUNS_LISTED = 30


class Event(NamedTuple):
    sighting: Sighting
    grade: Grade
    move: Move
    skipped: int
    """How many runs between this event and the one before are not listed."""


class Neighbours(NamedTuple):
    number: int
    total: int
    previous: int | None
    next: int | None

    @property
    def page(self) -> int:
        return (self.number - 1) // ROWS_LISTED + 1


def find_row(visit: Visit, ref: str, position: int) -> tuple[Run, EvalRecord, RowResult]:
    run = visit.run(ref)
    record = run.eval_named(visit.text("eval") or next((each.name for each in run.evals), ""))
    if found := visit.rows(run, record.name).at(position):
        return run, record, found
    raise EvaldecoError(f"Run {run.label} has no row {position + 1:,} of {record.name}.")


def row(visit: Visit, ref: str, position: int) -> dict[str, Any]:
    run, record, row = find_row(visit, ref, position)
    baseline, filters, scorers = visit.baseline(run), Filters.of(visit), record.definition.scorers
    listing = listing_of(visit, run, record.name, baseline)
    card = row_card(row, scorers, listing.index.move(position) if listing else None)
    asked = visit.number("trial")
    card = replace(card, trial=next((t for t in row.trials if t.number + 1 == asked), card.trial))
    return {
        "run": run,
        "record": record,
        "baseline": baseline,
        "card": card,
        "trials": [row_card(msgspec.structs.replace(row, trials=[t]), scorers) for t in row.trials],
        "pair": _beside_baseline(listing, card) if listing else None,
        "neighbours": _neighbours(listing, filters, position) if listing else None,
        "tab": tab_labels(baseline, record.name).get(filters.tab),
        "events": _events(visit.rows(run, record.name).sightings(row, RUNS_SEARCHED), run),
    }


def _beside_baseline(listing: Listing, card: RowCard) -> PairCard | None:
    change, earlier = listing.index.change, listing.index.earlier.get(card.row.position)
    if not (listing.baseline and change and earlier and card.move):
        return None
    baseline = listing.visit.data(listing.baseline)
    old = baseline.result(change.before.name, earlier.position)
    trial, _ = telling_trials(old, card.row, fell=card.move.kind == "broke")
    before = RowCard(old, change.before.definition.scorers, trial)
    return PairCard(before, card, (baseline.has_outputs, True))


def _neighbours(listing: Listing, filters: Filters, position: int) -> Neighbours | None:
    """In the table that the row was opened from."""
    selected = listing.selected(filters)
    positions = [row.position for row in selected.rows] if selected else []
    if position not in positions:
        return None
    at, total = positions.index(position), len(positions)
    previous = positions[at - 1] if at > 0 else None
    following = positions[at + 1] if at + 1 < total else None
    return Neighbours(at + 1, total, previous, following)


def _events(sightings: list[Sighting], run: Run) -> list[Event]:
    """Newest first. Of a long history: its ends, this run, and both sides of each change."""

    @cache
    def graded(definition: str, scores: str, error: bool) -> Grade:
        scorers = msgspec.json.decode(definition, type=EvalDefinition).scorers
        return grade(scorers, decode_scores(scores), error)

    moves = moves_along([(each.digest, each.scores) for each in sightings])
    last = len(sightings) - 1
    here = next((at for at, s in enumerate(sightings) if s.run.run_id == run.run_id), last)
    changes = [at for at, move in enumerate(moves) if move.kind != "same"]
    telling = {here, *changes, *(at - 1 for at in changes if at)}
    telling |= set(range(len(sightings))[-RUNS_ALWAYS_LISTED:])
    nearest = sorted(telling, key=lambda at: abs(at - here))[:RUNS_LISTED]
    listed, events = sorted({*nearest, 0, last}), []
    for before, at in zip([-1, *listed], listed, strict=False):
        seen = sightings[at]
        found = graded(seen.definition, seen.scores, seen.error)
        events.append(Event(seen, found, moves[at], at - before - 1))
    return events[::-1]
