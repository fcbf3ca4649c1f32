"""`evaluate` and `aevaluate` run one eval through the same session as the command line."""

import asyncio
import re
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Unpack

from evaldeco.api.history import Side, baseline_for, gated_diff
from evaldeco.api.summaries import EvalSummary
from evaldeco.collect.collection import Collected
from evaldeco.collect.green_threads import refuse_green_threads
from evaldeco.collect.plan import plans_of
from evaldeco.config import find_project
from evaldeco.dsl.eval_case import define_case
from evaldeco.dsl.options import EvalOptions
from evaldeco.dsl.scorer import Scorers
from evaldeco.errors import EvaldecoError
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.provenance.git import git_state
from evaldeco.records.identity import identify_paths_from
from evaldeco.records.runs import Selection
from evaldeco.records.values import encodable
from evaldeco.session.budget import checked_budget
from evaldeco.session.requests import RunRequest, gated
from evaldeco.session.session import Session
from evaldeco.session.signals import handling
from evaldeco.session.sources.fresh import Fresh
from evaldeco.store.cache import ResultFiles
from evaldeco.store.history import checked_note


def evaluate(
    name: str,
    *,
    task: Callable[..., Any],
    data: object = None,
    scorers: Scorers | None = None,
    save: bool = False,
    note: str | None = None,
    against: Side | None = None,
    budget: float | None = None,
    **options: Unpack[EvalOptions],
) -> EvalSummary:
    """Run one eval and return its summary. It is stored only with `save=True` or a `note`.

    With `against`, it is gated as by `run --against`, and the summary has the `diff`.
    With `budget`, no trial starts once so many dollars are paid, and the summary is not `ok`.
    It works inside a running event loop too, as in a notebook, by using another on a thread.
    """
    session = _session(name, task, data, scorers, save, note, against, budget, options)
    with handling(session.interrupt_or_raise, signal.SIGINT):
        if asyncio._get_running_loop() is None:
            run_on_kept_loop(session.run_to_end())
        else:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(copy_context().run, run_on_kept_loop, session.run_to_end()).result()
    if session.interrupted:
        raise KeyboardInterrupt
    return _summary(session)


async def aevaluate(
    name: str,
    *,
    task: Callable[..., Any],
    data: object = None,
    scorers: Scorers | None = None,
    save: bool = False,
    note: str | None = None,
    against: Side | None = None,
    budget: float | None = None,
    **options: Unpack[EvalOptions],
) -> EvalSummary:
    """Do as `evaluate` does, with async tasks and scorers on the caller's own event loop."""
    session = _session(name, task, data, scorers, save, note, against, budget, options)
    await session.run_to_end()
    return _summary(session)


def _session(
    name: str,
    task: Callable[..., Any],
    data: object,
    scorers: Scorers | None,
    save: bool,
    note: str | None,
    against: Side | None,
    budget: float | None,
    options: EvalOptions,
) -> Session:
    refuse_green_threads()
    case = define_case(task, name, data, scorers, options)
    project = find_project()
    identify_paths_from(project.root)
    plans = list(plans_of(case, project.defaults, {}))
    if len(plans) > 1:
        raise EvaldecoError(
            f"{case.place}: evaluate runs one eval, and these params make {len(plans)}. "
            "Call it once for each."
        )
    selection = Selection(patterns=(f"^{re.escape(plans[0].name)}$",))  # Other evals are not gone.
    stored = save or note is not None
    request = RunRequest(
        Collected(plans, []),
        project.database if stored else None,
        selection,
        Fresh(selection),
        gate=project.gate,
        note=checked_note(note and encodable(note)),
        git=git_state(project.root) if stored else None,
        cache=ResultFiles(project.database),
        budget=checked_budget(budget),
        keep_rows=True,
    )
    if against is None:
        return Session(request)
    return Session(gated(request, baseline_for(project, against, plans[0].name)))


def _summary(session: Session) -> EvalSummary:
    """Return the summary. A dataset's error is raised, with the rows that were paid for."""
    run = session.run
    summary = EvalSummary.of(session.kept, run.evals[0])
    for error in session.dataset_errors:
        if run.total_tests:
            vars(error)["summary"] = summary
            error.add_note(f"The {run.total_tests:,} rows that ran are in this error's `summary`.")
        raise error
    if baseline := session.request.against:
        summary._gated = gated_diff(baseline, session.kept, session.request.gate)
    return summary
