"""`run --dry-run` reads the datasets and counts the calls, without making any."""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from evaldeco.analysis.estimates import estimate, run_to_estimate_from
from evaldeco.analysis.rechecks import default_cap
from evaldeco.cli.exits import Exit
from evaldeco.cli.run_outcome import OutputOptions
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.execute.trial import Job
from evaldeco.records.failures import load_error_from
from evaldeco.records.json_object import OMITTED
from evaldeco.records.rows import Failure, Trial
from evaldeco.records.runs import LoadError
from evaldeco.reports.document import BLANK, Phrase, Table, line
from evaldeco.reports.run_report import load_error_blocks
from evaldeco.reports.wording import cost_text, counted, duration_text
from evaldeco.session.requests import RunRequest
from evaldeco.session.sources.base import JobSource, waiting_on
from evaldeco.shapes.commands import DryRunShape, PlannedEvalShape
from evaldeco.store.history import History

if TYPE_CHECKING:
    from evaldeco.revisions.baseline import Base

RUNS_SEARCHED = 50


def dry_run(
    request: RunRequest, history: History, output: OutputOptions, base: "Base | None" = None
) -> NoReturn:
    """Print what the request would take, and exit."""
    evals, errors = run_on_kept_loop(_count(request, history))
    shape = DryRunShape(
        calls=sum(each.calls for each in evals),
        base_calls=base.calls if base else OMITTED,
        max_rechecks=_max_rechecks(request, evals, base),
        estimated_cost=_total([each.estimated_cost for each in evals]),
        estimated_seconds=_total([each.estimated_seconds for each in evals]),
        evals=evals,
        load_errors=errors,
    )
    if output.wants_json:
        output.stdout.json(shape)
    else:
        blocks = [_table(evals), *load_error_blocks(errors), BLANK]
        blocks += map(line, [_calls_text(shape, base), _estimates_text(evals)])
        output.stdout.show(list(load_error_blocks(errors))[1:] if errors and not evals else blocks)
    sys.exit(Exit.FAILED if errors else Exit.OK)


def _max_rechecks(
    request: RunRequest, evals: Sequence[PlannedEvalShape], base: "Base | None"
) -> int | None:
    """Return the most extra trials that the gate may make, or None if it rechecks nothing."""
    if not (request.against or base) or request.gate != "auto":
        return None
    if request.max_rechecks is not None:
        return request.max_rechecks
    trials = sum(each.rows * each.trials for each in evals)
    return default_cap(trials, both_sides=bool(base and base.can_be_called))


def _table(evals: Sequence[PlannedEvalShape]) -> Table:
    rows = [
        [
            Phrase(each.name, "strong"),
            *(Phrase(f"{count:,}") for count in (each.rows, each.trials, each.calls)),
            Phrase(", ".join(each.scorers)),
            Phrase(each.place, "quiet"),
        ]
        for each in evals
    ]
    return Table(["Eval", "Rows", "Trials", "Calls", "Scorers", ""], rows, frozenset({1, 2, 3}))


def _calls_text(shape: DryRunShape, base: "Base | None") -> str:
    text = f"A run would make {counted(shape.calls, 'task call')}"
    if base and base.calls:
        text += f", {base.calls:,} to run {base.name} first"
    if shape.max_rechecks is not None:
        text += f", and at most {shape.max_rechecks:,} more to recheck the rows that move"
    return f"{text}. Nothing was called or stored."


def _total(estimates: Sequence[float | None]) -> float | None:
    return None if None in estimates else sum(filter(None, estimates))


def _estimates_text(evals: Sequence[PlannedEvalShape]) -> str:
    """Say what the run would cost and take, as far as earlier runs can tell."""

    def about(estimates: Sequence[float | None], text_of: Callable[[float], str]) -> str:
        known = [each for each in estimates if each is not None]
        if not known:
            return "unknown"
        text, others = f"about {text_of(sum(known))}", len(estimates) - len(known)
        return f"{text}, and unknown for {counted(others, 'eval')}" if others else text

    if not any(each.estimated_from for each in evals):
        return "No earlier run can tell what it would cost or take. Try one with --limit 10."
    cost = about([each.estimated_cost for each in evals], cost_text)
    time = about([each.estimated_seconds for each in evals], lambda s: duration_text(1000 * s))
    return f"Going by earlier runs, with no call replayed: cost {cost}; time {time}."


class _Reused:
    """This sink counts the trials that need no call."""

    def __init__(self) -> None:
        self.trials = 0

    def finished(self, job: Job, trial: Trial) -> None:
        self.trials += 1

    def unscored(self, job: Job) -> None:
        """Keep nothing."""

    def blocked(self, timeout: Failure) -> None:
        """Hear nothing, since nothing is called."""


def _rows_and_calls(source: JobSource, plan: Plan, wait: Wait) -> tuple[int, int]:
    """Count an eval's rows, and the trials for which `--resume` has no output."""
    finished = _Reused()
    jobs = source.jobs(plan, source.rows(plan, wait), finished)
    has_output = Counter(job.trial is not None for job in jobs)
    return (finished.trials + has_output.total()) // plan.settings.trials, has_output[False]


async def _count(
    request: RunRequest, history: History
) -> tuple[list[PlannedEvalShape], list[LoadError]]:
    evals, errors = [], list(request.collected.load_errors)
    runs = history.runs(RUNS_SEARCHED)
    for plan in request.collected.plans:
        request.collected.enter(plan)
        wait = waiting_on(asyncio.get_running_loop())
        try:
            count, calls = await asyncio.to_thread(_rows_and_calls, request.source, plan, wait)
        except Exception as error:
            errors.append(load_error_from(error, plan.case.place, plan.name))
            continue
        settings, source, cost, seconds = plan.settings, None, None, None
        if earlier := run_to_estimate_from(runs, plan.name):
            source, cost, seconds = estimate(
                history.data(earlier),
                plan.name,
                calls,
                settings.concurrency,
                settings.rate_limit,
            )
        evals.append(
            PlannedEvalShape(
                name=plan.name,
                rows=count,
                trials=plan.settings.trials,
                calls=calls,
                scorers=[scorer.name for scorer in plan.definition.scorers],
                place=plan.definition.place,
                estimated_cost=cost,
                estimated_seconds=seconds,
                estimated_from=source,
            )
        )
    return evals, errors
