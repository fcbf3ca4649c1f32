"""What `run` and `rescore` share: see a session to its end, report it, and exit."""

import gc
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from msgspec import Struct

from evaldeco.cli.exits import Exit, exit_for
from evaldeco.cli.output import Answer, complain
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.records.rows import Failure
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.reports.document import BLANK, Block, Span, line
from evaldeco.reports.progress import Reading, showing_progress
from evaldeco.reports.run_report import next_steps, run_report
from evaldeco.reports.shapes import run_shape
from evaldeco.reports.terminal import show
from evaldeco.reports.wording import counted
from evaldeco.runner.lanes import abandoned_calls
from evaldeco.runner.loop import run_on_new_loop
from evaldeco.runner.settings import check_options
from evaldeco.session.session import RunRequest, Session
from evaldeco.session.signals import handling
from evaldeco.store.history import open_history

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison

GRACE_SECONDS = 0.8
"""After a signal, the time that the event loop gets before the run is ended without it."""


class Audience(Struct, frozen=True):
    answer: Answer
    wants_json: bool
    gate: Gate
    db_flag: Path | None


def flag_options(**flags: Any) -> dict[str, Any]:
    options = {key: value for key, value in flags.items() if value is not None}
    for key, value in options.items():
        check_options({key: value}, f"--{key}")
    return options


def run_and_report(
    request: RunRequest, audience: Audience, cleanup: ExitStack | None = None
) -> NoReturn:
    """`cleanup` is closed however the process is about to exit."""
    session, display = Session(request), ExitStack()
    ending = threading.Lock()

    def end(failure: EvaldecoError | None = None) -> Exit:
        ending.acquire()  # Never released: whoever comes second waits for the process to exit.
        display.close()
        try:
            run = session.conclude()
            if failure:
                raise failure
            code = _report(session, run, audience)
        except EvaldecoError as error:
            complain(f"{error}{_saved_so_far(session.run, audience)}")
            code = Exit.NO_ANSWER
        if cleanup:
            cleanup.close()
        if session.interrupted or abandoned_calls.is_set():
            os._exit(code)  # Python would wait for threads that user code left running.
        return code

    def interrupt() -> None:
        if not session.interrupted:
            session.interrupt()
            backstop = threading.Timer(GRACE_SECONDS, end)
            backstop.daemon = True
            backstop.start()

    def give_up(timeout: Failure) -> None:
        complain(
            f"{timeout.place}: an async function has blocked the event loop past its timeout, "
            "so no other row can run. Make it a plain def, which runs on a thread."
        )
        interrupt()

    session.on_blocked = give_up
    gc.freeze()  # The app's modules are no garbage, and need not be searched over and over.
    with handling(interrupt, signal.SIGINT, signal.SIGTERM):
        session.start()
        display.enter_context(showing_progress(lambda: _reading(session), sys.stderr))
        try:
            run_on_new_loop(session.execute())
        except EvaldecoError as error:
            sys.exit(end(error))
        sys.exit(end())


def _reading(session: Session) -> Reading | None:
    if not session.plan:
        return None
    totals = session.run.eval_named(session.plan.name).totals
    total = session.expected_rows(session.plan)
    return Reading(session.plan.name, totals.total_tests, total, totals.errors, totals.score)


def _db_option(audience: Audience) -> str:
    return f" --db {shlex.quote(str(audience.db_flag))}" if audience.db_flag else ""


def _saved_so_far(run: Run, audience: Audience) -> str:
    command = f"evaldeco run --resume {run.run_id}{_db_option(audience)}"
    return f"\nThe run was stopped. To go on from what it saved: {command}" * bool(run.total_tests)


def _report(session: Session, run: Run, audience: Audience) -> Exit:
    request, answer = session.request, audience.answer
    assert request.database
    with open_history(request.database) as history:
        data, baseline, comparison = history.data(run), request.against, None
        if not baseline and not audience.wants_json and (v := history.version_before(run.run_id)):
            baseline = history.data(v)
        if baseline and not session.interrupted:
            from evaldeco.analysis.compare import compare_runs

            comparison = compare_runs(baseline, data, audience.gate)

        closing = [*_early_stop(request), *next_steps(run, comparison, _db_option(audience))]
        if audience.wants_json:
            answer.json(run_shape(run) | _gate_shape(request, comparison, data))
            if run.status != "complete" or (request.early_stop and request.early_stop.certain):
                show(closing, sys.stderr)
            for error in run.load_errors:
                complain(error.message)
        else:
            answer.show(
                [*run_report(run, comparison), *_gate_blocks(request, comparison, data), *closing]
            )
    return _exit_code(session, run, comparison if request.against else None)


def _gate_shape(
    request: RunRequest, comparison: "Comparison | None", data: RunData
) -> dict[str, Any]:
    if not (request.against and comparison):
        return {}
    from evaldeco.reports.diff_shapes import diff_shape

    shape: dict[str, Any] = {"diff": diff_shape(comparison, request.against, data)}
    if early := request.early_stop:
        shape |= {"stopped_early": bool(early.certain), "calls_saved": early.calls_saved}
    return shape


def _gate_blocks(
    request: RunRequest, comparison: "Comparison | None", data: RunData
) -> Iterator[Block]:
    if comparison:
        from evaldeco.reports.diff_report import caveats, changed_rows, gate_line

        yield from caveats(comparison)
        if request.against:
            for change in comparison.evals:
                if any(scorer.regressed for scorer in change.scorers.values()):
                    yield from changed_rows(change, request.against, data, limit=3)
            yield BLANK
            yield gate_line(comparison)


def _early_stop(request: RunRequest) -> Iterator[Block]:
    if (early := request.early_stop) and early.certain:
        saved = counted(early.calls_saved, "call")
        certain = f": a regression in {' / '.join(early.certain)} is certain. Saved {saved}."
        yield line(Span("Stopped early", "bad"), certain)


def _exit_code(session: Session, run: Run, gate: "Comparison | None") -> Exit:
    early = session.request.early_stop
    if session.interrupted:
        return Exit.INTERRUPTED
    if not run.total_tests and not run.load_errors:
        complain(f"Nothing ran: no row matches {run.partial}." if run.partial else "Nothing ran.")
        return Exit.NO_ANSWER
    if not run.ok or (early and early.certain):
        return Exit.FAILED
    return exit_for(gate) if gate else Exit.OK
