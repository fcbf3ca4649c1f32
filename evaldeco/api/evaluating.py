"""`evaluate` and `aevaluate`: one eval, through the same runner as the command line."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Unpack

from evaldeco.api.summaries import EvalSummary
from evaldeco.collect.collection import Collected
from evaldeco.collect.plan import plans_of
from evaldeco.config import find_project
from evaldeco.dsl.eval_case import define_case
from evaldeco.dsl.options import EvalOptions
from evaldeco.dsl.scorer import Scorers
from evaldeco.errors import EvaldecoError
from evaldeco.execute.loop import run_on_new_loop
from evaldeco.provenance.git import git_state
from evaldeco.records.identity import identify_paths_from
from evaldeco.records.runs import Selection
from evaldeco.records.values import encodable
from evaldeco.session.requests import RunRequest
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
    **options: Unpack[EvalOptions],
) -> EvalSummary:
    """Run one eval and return its summary. It is stored only with `save=True` or a `note`.

    It works inside a running event loop too, as in a notebook, by using another on a thread.
    """
    session = _session(name, task, data, scorers, save, note, options)

    def interrupt() -> None:
        if session.interrupted:
            raise KeyboardInterrupt  # The first did not get through: a task blocks the loop.
        session.interrupt()

    with handling(interrupt, signal.SIGINT):
        if asyncio._get_running_loop() is None:
            run_on_new_loop(session.run_to_end())
        else:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(copy_context().run, run_on_new_loop, session.run_to_end()).result()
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
    **options: Unpack[EvalOptions],
) -> EvalSummary:
    """Do as `evaluate` does, with async tasks and scorers on the caller's own event loop."""
    session = _session(name, task, data, scorers, save, note, options)
    await session.run_to_end()
    return _summary(session)


def _session(
    name: str,
    task: Callable[..., Any],
    data: object,
    scorers: Scorers | None,
    save: bool,
    note: str | None,
    options: EvalOptions,
) -> Session:
    case = define_case(task, name, data, scorers, options)
    project = find_project()
    identify_paths_from(project.root)
    plans = list(plans_of(case, project.defaults, {}))
    if len(plans) > 1:
        raise EvaldecoError(
            f"{case.place}: evaluate runs one eval, and these params make {len(plans)}. "
            "Call it once for each."
        )
    stored = save or note is not None
    request = RunRequest(
        Collected(plans, []),
        project.database if stored else None,
        Selection(),
        Fresh(Selection()),
        note=checked_note(note and encodable(note)),
        git=git_state(project.root) if stored else None,
        cache=ResultFiles(project.database),
        keep_rows=True,
    )
    return Session(request)


def _summary(session: Session) -> EvalSummary:
    """A dataset that fails before any row is a mistake to raise. Later, paid work is at stake."""
    run = session.run
    summary = EvalSummary.of(session.kept, run.evals[0])
    for error in session.dataset_errors:
        if run.total_tests:
            vars(error)["summary"] = summary
            error.add_note(f"The {run.total_tests:,} rows that ran are in this error's `summary`.")
        raise error
    return summary
