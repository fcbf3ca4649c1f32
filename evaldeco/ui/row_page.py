"""One row: what went in, what came out, and how it has done across runs."""

import shlex
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from evaldeco.analysis.grading import decode_scores, grade
from evaldeco.analysis.outcomes import Move, telling_trial
from evaldeco.analysis.row_history import Reading, moves_along
from evaldeco.analysis.row_index import RowIndex
from evaldeco.analysis.tally import total_spend
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import Grade, RowResult, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run, ScorerInfo
from evaldeco.records.source import RunData
from evaldeco.store.browsing import Appearance
from evaldeco.ui.cards import PairCard, RowCard, row_card
from evaldeco.ui.compare_page import other_side
from evaldeco.ui.label_cards import label_card
from evaldeco.ui.trails import Trail, trail_from_compare, trail_from_table
from evaldeco.ui.visit import Visit

RUNS_SEARCHED = 1000
RUNS_ALWAYS_LISTED = 8
RUNS_LISTED = 30


class Event(NamedTuple):
    appearance: Appearance
    grade: Grade
    move: Move
    skipped: int
    """How many runs between this event and the one before are not listed."""


def find_row(visit: Visit, ref: str, position: int) -> tuple[Run, EvalRecord, RowResult]:
    run = visit.run(ref)
    record = run.eval_named(visit.text("eval") or next((each.name for each in run.evals), ""))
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
    events = _events(appearances, run, every=bool(visit.text("history")))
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
        "bisect": _bisect_command(events, record.name, row.id),
    }


def _beside_baseline(baseline: RunData, index: RowIndex, card: RowCard) -> PairCard | None:
    change, earlier = index.change, index.earlier.get(card.row.position)
    if not (change and earlier):
        return None
    old = baseline.result(change.before.name, earlier.position)
    trial = telling_trial(old, card.move, earlier=True)
    before = RowCard(old, change.before.definition.scorers, trial)
    return PairCard(before, card, (baseline.has_outputs, True))


def _events(appearances: list[Appearance], run: Run, every: bool) -> list[Event]:
    """Return the row's history, newest first."""

    @cache
    def scorers_of(definition: str) -> tuple[ScorerInfo, ...]:
        return msgspec.json.decode(definition, type=EvalDefinition).scorers

    grades = [
        grade(scorers_of(s.definition), decode_scores(s.scores), s.error) for s in appearances
    ]
    readings = [
        Reading(
            seen.run.run_id,
            seen.digest,
            scorers_of(seen.definition),
            found.means,
            seen.origin.run_id if seen.origin else None,
        )
        for seen, found in zip(appearances, grades, strict=True)
    ]
    moves = list(moves_along(readings))
    here = [seen.run.run_id for seen in appearances].index(run.run_id)
    listed = range(len(moves)) if every else _worth_listing(moves, here)
    return [
        Event(appearances[at], grades[at], moves[at], at - before - 1)
        for before, at in pairwise([-1, *listed])
    ][::-1]


def _bisect_command(events: Sequence[Event], eval_name: str, row_id: str) -> str | None:
    """Return the command that finds the row's newest break, if a commit is known to precede it."""
    at = next((at for at, event in enumerate(events) if event.move.kind == "broke"), len(events))
    commits = []
    for event in events[at:]:
        git = event.appearance.git
        commits.append(git.commit if git and not git.dirty else None)
        if len(commits) > 1 and (commits[-1] or event.move.kind != "same"):
            break
    if len(commits) < 2 or commits[-1] in (None, commits[0]):
        return None
    ends = [f"{commit:.10}" for commit in (commits[-1], commits[0]) if commit]
    return shlex.join(["evaldeco", "bisect", *ends, f"--eval={eval_name}", f"--where=id={row_id}"])


def _worth_listing(moves: list[Move], here: int) -> list[int]:
    """Choose from a long history: its ends, this run, and both sides of the nearest changes."""
    changes = [at for at, move in enumerate(moves) if move.kind != "same"]
    telling = {here, *changes, *(at - 1 for at in changes if at)}
    telling |= set(range(len(moves))[-RUNS_ALWAYS_LISTED:])
    nearest = sorted(telling, key=lambda at: abs(at - here))[:RUNS_LISTED]
    return sorted({*nearest, 0, len(moves) - 1})
