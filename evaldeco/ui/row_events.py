"""Choose the runs that a row's history lists, and the command that bisects its break."""

import shlex
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec

from evaldeco.analysis.grading import decode_scores, grade
from evaldeco.analysis.outcomes import Move
from evaldeco.analysis.row_history import ScoresInRun, moves_along
from evaldeco.records.rows import Grade
from evaldeco.records.runs import EvalDefinition, Run, ScorerInfo
from evaldeco.store.browsing import Appearance

RUNS_ALWAYS_LISTED = 8
RUNS_LISTED = 30


class Event(NamedTuple):
    appearance: Appearance
    grade: Grade
    move: Move
    skipped: int
    """So many runs between this event and the one before are not listed."""


def events_of(appearances: list[Appearance], run: Run, every: bool) -> list[Event]:
    """Return the row's history, newest first."""

    @cache
    def scorers_of(definition: str) -> tuple[ScorerInfo, ...]:
        return msgspec.json.decode(definition, type=EvalDefinition).scorers

    grades = [
        grade(scorers_of(s.definition), decode_scores(s.scores), s.error) for s in appearances
    ]
    readings = [
        ScoresInRun(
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


def bisect_command(events: Sequence[Event], eval_name: str, row_id: str) -> str | None:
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
