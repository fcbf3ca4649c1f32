"""`evaldeco run` runs the project's evals, stores the results and gates them on a baseline."""

import os
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, NoReturn

import click
from msgspec.structs import replace

from evaldeco.cli import parameters
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import COUNT, POSITIVE_COUNT, REF, TEXT
from evaldeco.cli.resumed_gate import with_gate_of
from evaldeco.cli.run_flags import Flags, check_needs, check_together, gating_of, selection_of
from evaldeco.cli.run_outcome import OutputOptions
from evaldeco.cli.running import ending_at_once_when_stopped, run_and_report, run_aside
from evaldeco.config import Project, find_project
from evaldeco.records.runs import Selection
from evaldeco.session.budget import checked_budget
from evaldeco.session.requests import RunRequest, resume_request, run_request
from evaldeco.store.baselines import has_usable_version
from evaldeco.store.history import History, checked_note, open_history
from evaldeco.store.refs import resolve_for_next_run, resolve_stored, revision_named


@click.command("run")
@click.argument("targets", nargs=-1, type=TEXT, metavar="[PATTERN|PATH]...")
@parameters.note_option
@parameters.json_option
@click.option("--watch", is_flag=True, help="Run again whenever the project changes.")
@click.option("--dry-run", is_flag=True, help="Estimate calls, cost and time. Call nothing.")
@click.option("--tag", multiple=True, type=TEXT, help="Only evals with this tag.")
@parameters.where_option
@click.option("--limit", type=POSITIVE_COUNT, metavar="N", help="Only the first rows of each eval.")
@click.option(
    "--failed", type=REF, metavar="REF", help="Only rows that had an error or fell short in REF."
)
@click.option("--trials", type=int, metavar="N", help="Times to run each row. [default: 1]")
@parameters.concurrency_option
@parameters.timeout_option
@parameters.budget_option
@click.option(
    "--cache", is_flag=True, default=None, help="Replay every model request that is unchanged."
)
@parameters.no_cache_option
@click.option(
    "--resume", type=REF, metavar="REF", help="Reuse REF's finished trials and run the rest."
)
@click.option("--force", is_flag=True, help="Resume although the task's code has changed.")
@click.option(
    "--against", type=REF, metavar="REF", help="Compare with REF, and exit 1 on a regression."
)
@parameters.gate_option
@parameters.allow_missing_option
@click.option(
    "--max-rechecks",
    type=COUNT,
    metavar="N",
    help="The most extra trials. [default: the run's own trials, and at least 100]",
)
@click.option("--stop-early", is_flag=True, help="End once a regression is certain.")
@click.option(
    "--seed", type=int, metavar="N", help="For the row order of --stop-early. [default: 0]"
)
@click.option(
    "--workers", type=click.IntRange(1, 256), metavar="N", help="Run on N local processes."
)
@click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option("--watched-since", hidden=True)
@parameters.database_option
def command(**flags: Any) -> None:
    """Run the project's evals and store the results.

    A PATTERN is a regex on eval names. An argument with a path separator or ending in .py is a
    PATH. Exits 0 when every row is ok, 1 when not, and 2 when nothing ran.

    \b
    Example:
      evaldeco run --note baseline
      evaldeco run 'qa|summary' --against baseline
      evaldeco run --against main
    """
    check_together(flags)
    if flags["watch"]:
        _watch(flags["db"])
    folder, environment = Path.cwd(), dict(os.environ)  # The user's code may change both.
    stdout, project, note = Stdout(), find_project(flags["db"]), checked_note(flags["note"])
    selection = selection_of(project, flags)
    with (
        ending_at_once_when_stopped() if flags["against"] or flags["resume"] else nullcontext(),
        open_history(project.database) as history,
        ExitStack() as cleanup,
    ):
        if flags["resume"]:
            flags = with_gate_of(resolve_stored(history, flags["resume"]), history, flags)
            check_needs(flags)
        against = flags["against"]
        commit = revision_named(history, against) if against else None
        request = _request(project, history, selection, note, flags)
        gating, base = gating_of(flags), None
        if commit:
            from evaldeco.revisions.baseline import open_base
            from evaldeco.revisions.runs import Caller, Revisions

            caller = Caller(print_stderr, run_aside, folder, environment)
            revisions = Revisions(project.root, history, request, caller)
            request = replace(revisions.request, max_rechecks=flags["max_rechecks"])
            base = open_base(revisions, against, commit, cleanup, flags["stop_early"])
        ungated_source = request.source
        if against and not commit:
            request = gating(request, resolve_for_next_run(history, against))
        output = OutputOptions(stdout, flags["as_json"], flags["db"])
        if flags["dry_run"]:
            from evaldeco.cli.dry_run import dry_run

            dry_run(replace(request, source=ungated_source), history, output, base)
        if flags["workers"] or flags["dask"]:
            from evaldeco.cluster import dask_backend

            cluster = dask_backend(project, request, flags["workers"], flags["dask"])
            request = replace(request, backend=cleanup.enter_context(cluster))
        run_and_report(base.gate(request, gating) if base else request, output, cleanup)


def _request(
    project: Project, history: History, selection: Selection, note: str | None, flags: Flags
) -> RunRequest:
    """Load the evals, and return the request for a fresh or a resumed run without a baseline."""
    use_cache, since = not flags["no_cache"], flags["watched_since"]
    if flags["resume"]:
        request = resume_request(
            project, history, flags["resume"], selection, flags["force"], use_cache, note
        )
    else:
        request = run_request(project, history, selection, use_cache)
    if note and since and has_usable_version(history, note, since):
        note = None  # Or each save would move the baseline.
    return replace(
        request,
        note=note or request.note,
        gate=flags["gate"] or project.gate,
        watched_since=since,
        budget=checked_budget(flags["budget"]),
    )


def _watch(database: Path | None) -> NoReturn:
    """Repeat this very command, less `--watch`, whenever the project changes."""
    from evaldeco.watch import watch_in_terminal

    arguments = [each for each in sys.argv[sys.argv.index("run") + 1 :] if each != "--watch"]
    watch_in_terminal(arguments, database)
