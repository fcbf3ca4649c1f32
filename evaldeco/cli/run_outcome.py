"""Report a run that has ended, and choose the exit code."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict, replace

from evaldeco.analysis.variants import rankings
from evaldeco.cli.exits import Exit, exit_for
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.reports.document import Block, Phrase, line
from evaldeco.reports.run_report import next_steps, run_report
from evaldeco.reports.terminal import show
from evaldeco.reports.wording import budget_text, counted
from evaldeco.session.requests import RunRequest
from evaldeco.session.session import Session
from evaldeco.shapes.runs import EvalShape, RunShape, run_shape
from evaldeco.store.baselines import default_baseline
from evaldeco.store.history import open_history

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison


class OutputOptions(Struct, frozen=True):
    stdout: Stdout
    wants_json: bool
    db_flag: Path | None


def _db_option(output: OutputOptions) -> str:
    return f" --db {shlex.quote(str(output.db_flag))}" if output.db_flag else ""


def resume_hint(run: Run, output: OutputOptions) -> str:
    """Return a line that says how to resume a stopped run, or "" if it saved no row."""
    if not run.total_tests:
        return ""
    command = f"evaldeco run --resume {run.run_id}{_db_option(output)}"
    return f"\nThe run was stopped. To go on from what it saved: {command}"


def report_outcome(session: Session, run: Run, output: OutputOptions) -> Exit:
    """Print the run and its comparison with any baseline, and return the exit code."""
    request, stdout = session.request, output.stdout
    assert request.database
    with open_history(request.database) as history:
        if run.status == "complete" and not run.total_tests and not run.load_errors:
            history.delete(run.run_id)  # Or it would be the latest, and hide the one before.
            raise EvaldecoError(
                f"Nothing ran: no row matches {run.partial}. A key of --where is that of a row's "
                "metadata or input, or `id` or `expected`."
            )
        if request.against and run.against != request.against.run.run_id:  # It was run afresh.
            request = replace(request, against=default_baseline(history, run))
        data, baseline, comparison = history.data(run), request.against, None
        if not baseline and not output.wants_json:
            baseline = default_baseline(history, run)
        if baseline and not session.interrupted:
            from evaldeco.analysis.compare import compare_runs

            comparison = compare_runs(baseline, data, request.gate)

        closing = [*_early_stop(request), *next_steps(run, comparison, _db_option(output))]
        if output.wants_json:
            stdout.json(_shape(request, comparison, data))
            _warn_beside_json(request, run, closing)
        else:
            stdout.show(
                [*run_report(data, comparison), *_gate_blocks(request, comparison, data), *closing]
            )
    return _exit_code(session, run, comparison if request.against else None)


def _warn_beside_json(request: RunRequest, run: Run, closing: list[Block]) -> None:
    """Say on stderr why the run is not whole, since a person may never read the JSON."""
    if run.budget and run.budget.stopped:
        print_stderr(budget_text(run.budget))
    if run.status != "complete" or (request.early_stop and request.early_stop.certain):
        show(closing, sys.stderr)
    for error in run.load_errors:
        print_stderr(error.message)


def _shape(
    request: RunRequest, comparison: "Comparison | None", data: RunData
) -> RunShape[EvalShape]:
    plain = run_shape(data.run, rankings=rankings(data))
    if not (request.against and comparison):
        return plain
    from evaldeco.shapes.commands import GatedRunShape
    from evaldeco.shapes.diffs import diff_shape

    diff = diff_shape(comparison, request.against, data)
    shape = GatedRunShape(**asdict(plain), diff=diff)
    if early := request.early_stop:
        shape.stopped_early, shape.calls_saved = bool(early.certain), early.calls_saved
    return shape


def _gate_blocks(
    request: RunRequest, comparison: "Comparison | None", data: RunData
) -> Iterator[Block]:
    if comparison:
        from evaldeco.reports.diff_report import caveats, gate_report

        yield from caveats(comparison)
        if request.against:
            yield from gate_report(comparison, request.against, data)


def _early_stop(request: RunRequest) -> Iterator[Block]:
    if (early := request.early_stop) and early.certain:
        saved = counted(early.calls_saved, "call")
        certain = f": a regression in {' / '.join(early.certain)} is certain. Saved {saved}."
        yield line(Phrase("Stopped early", "bad"), certain)


def _exit_code(session: Session, run: Run, gate: "Comparison | None") -> Exit:
    early = session.request.early_stop
    if session.interrupted:
        return Exit.INTERRUPTED
    if run.budget and run.budget.stopped:
        return Exit.NO_ANSWER
    if not run.ok or (early and early.certain):
        return Exit.FAILED
    return exit_for(gate) if gate else Exit.OK
