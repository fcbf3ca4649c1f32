"""Run a session under the command line's signals and progress bar, then report and exit."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from evaldeco.cli.exits import Exit
from evaldeco.cli.output import print_stderr
from evaldeco.cli.run_outcome import OutputOptions, report_outcome, resume_hint
from evaldeco.collect.settings import RULES
from evaldeco.dsl.options import check_options
from evaldeco.errors import EvaldecoError
from evaldeco.execute.local import abandoned_calls
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.records.rows import Failure
from evaldeco.records.runs import Run
from evaldeco.reports.progress import EvalProgress, showing_progress
from evaldeco.session.exit_guard import settle_exit
from evaldeco.session.requests import RunRequest
from evaldeco.session.session import Session
from evaldeco.session.signals import handling

GRACE_SECONDS = 0.8
"""After a signal the event loop gets so long, and then the run is ended without it."""


def flag_options(**flags: Any) -> dict[str, Any]:
    """Check the flags that set an eval's options, and return those that were given."""
    options = {key: value for key, value in flags.items() if value is not None}
    for key, value in options.items():
        check_options({key: value}, RULES, f"--{key}")
    return options


def run_and_report(
    request: RunRequest, output: OutputOptions, cleanup: ExitStack | None = None
) -> NoReturn:
    """Run the request and exit. `cleanup` is closed first, however the run ends."""
    session, display = Session(request), ExitStack()
    ending = threading.Lock()

    def end(failure: EvaldecoError | None = None) -> Exit:
        ending.acquire()  # Never released: whoever comes second waits for the process to exit.
        display.close()
        try:
            run = session.conclude()
            if failure:
                raise failure
            code = report_outcome(session, run, output)
        except EvaldecoError as error:
            print_stderr(f"{error}{resume_hint(session.run, output)}")
            code = Exit.NO_ANSWER
        settle_exit(code)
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
        print_stderr(
            f"{timeout.place}: an async function has blocked the event loop past its timeout, "
            "so no other row can run. Make it a plain def, which runs on a thread."
        )
        interrupt()

    session.on_blocked = give_up
    gc.freeze()  # The app's modules are no garbage, and need not be searched over and over.
    with handling(interrupt, signal.SIGINT, signal.SIGTERM):
        display.enter_context(showing_progress(lambda: _reading(session), sys.stderr))
        try:
            run_on_kept_loop(session.run_to_end())
        except EvaldecoError as error:
            sys.exit(end(error))
        sys.exit(end())


def run_aside(session: Session) -> Run:
    """Run a session that is only a step of the command, showing its progress and no report."""
    session.on_blocked = lambda timeout: session.interrupt()
    with (
        handling(session.interrupt_or_raise, signal.SIGINT, signal.SIGTERM),
        showing_progress(lambda: _reading(session), sys.stderr),
    ):
        run = run_on_kept_loop(session.run_to_end())
    if session.interrupted:
        raise KeyboardInterrupt
    return run


@contextmanager
def ending_at_once_when_stopped() -> Iterator[None]:
    """Let Ctrl-C or SIGTERM unwind the block, and then exit without waiting for any thread."""

    def stop() -> None:
        raise KeyboardInterrupt

    try:
        with handling(stop, signal.SIGTERM):
            yield
    except KeyboardInterrupt:
        os._exit(Exit.INTERRUPTED)


def _reading(session: Session) -> EvalProgress | None:
    if not session.plan:
        return None
    totals = session.run.eval_named(session.plan.name).totals
    total = session.request.source.row_count(session.plan)
    name = f"Rechecking {session.plan.name}" if session.is_rechecking else session.plan.name
    return EvalProgress(name, totals.total_tests, total, totals.errors, totals.score)
