"""`evaldeco run`"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from evaldeco.cli import parameters
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import REF, TEXT
from evaldeco.cli.resumed_gate import with_gate_of
from evaldeco.cli.run_outcome import OutputOptions
from evaldeco.cli.running import (
    ending_at_once_when_stopped,
    flag_options,
    run_and_report,
    run_aside,
)
from evaldeco.config import Project, find_project
from evaldeco.records.runs import Selection
from evaldeco.records.source import RunData
from evaldeco.session.budget import checked_budget
from evaldeco.session.requests import RunRequest, gated, resume_request, run_request
from evaldeco.store.baselines import has_usable_version
from evaldeco.store.history import checked_note, open_history
from evaldeco.store.refs import resolve_for_next_run, resolve_stored, revision_named

_NEEDS = {
    "gate": "against",
    "max_rechecks": "against",
    "allow_missing": "against",
    "stop_early": "against",
    "seed": "stop_early",
    "force": "resume",
}
_EXCLUSIVE = [("workers", "dask"), ("watch", "resume"), ("cache", "no_cache")]


@click.command("run")
@click.argument("targets", nargs=-1, type=TEXT, metavar="[PATTERN|PATH]...")
@parameters.note_option
@parameters.json_option
@click.option("--watch", is_flag=True, help="Run again whenever the project changes.")
@click.option("--dry-run", is_flag=True, help="Estimate calls, cost and time. Call nothing.")
@click.option("--tag", multiple=True, type=TEXT, help="Only evals with this tag.")
@click.option(
    "--where", multiple=True, type=TEXT, metavar="KEY=VALUE", help="Only rows with this metadata."
)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the first rows of each eval."
)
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
    type=click.IntRange(0, 10**9),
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
        from evaldeco.watch import watch_in_terminal

        arguments = [each for each in sys.argv[sys.argv.index("run") + 1 :] if each != "--watch"]
        watch_in_terminal(arguments, flags["db"])
    folder, environment = Path.cwd(), dict(os.environ)  # The user's code may change both.
    stdout, project, note = Stdout(), find_project(flags["db"]), checked_note(flags["note"])
    selection, use_cache = _selection(project, flags), not flags["no_cache"]
    with (
        ending_at_once_when_stopped() if flags["against"] or flags["resume"] else nullcontext(),
        open_history(project.database) as history,
        ExitStack() as cleanup,
    ):
        if flags["resume"]:
            flags = with_gate_of(resolve_stored(history, flags["resume"]), history, flags)
            _check_needs(flags)
        against = flags["against"]
        commit = revision_named(history, against) if against else None
        if flags["resume"]:
            request = resume_request(
                project, history, flags["resume"], selection, flags["force"], use_cache, note
            )
        else:
            request = run_request(project, history, selection, use_cache)
        since = flags["watched_since"]
        if note and since and has_usable_version(history, note, since):
            note = None  # Or each save would move the baseline.
        gate = flags["gate"] or project.gate
        request = replace(request, note=note or request.note, gate=gate, watched_since=since)
        request = replace(request, budget=checked_budget(flags["budget"]))
        gating, base = _gating(flags), None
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


def _gating(flags: dict[str, Any]) -> Callable[[RunRequest, RunData], RunRequest]:
    return partial(
        gated,
        early_stop_seed=(flags["seed"] or 0) if flags["stop_early"] else None,
        max_rechecks=flags["max_rechecks"],
        allow_missing=flags["allow_missing"],
    )


def _check_needs(flags: dict[str, Any]) -> None:
    for flag, needed in _NEEDS.items():
        if flag == "gate" and (flags["watch"] or flags["watched_since"]):
            continue  # A watcher has no exit code, and compares with the default baseline.
        if flags[flag] is not None and flags[flag] is not False and not flags[needed]:
            raise click.UsageError(f"--{flag} needs --{needed}.".replace("_", "-"))


def check_together(flags: dict[str, Any]) -> None:
    if not flags["resume"]:  # The run that is resumed may supply `--against`.
        _check_needs(flags)
    for one, other in _EXCLUSIVE:
        if flags[one] and flags[other]:
            raise click.UsageError(f"--{one} cannot go with --{other}.".replace("_", "-"))
    if flags["resume"] and any(
        flags[key] for key in ("targets", "tag", "where", "limit", "failed")
    ):
        raise click.UsageError("--resume runs the evals and rows of REF, so it takes no filter.")


def _selection(project: Project, flags: dict[str, Any]) -> Selection:
    def is_path(target: str) -> bool:
        return target.endswith(".py") or "/" in target or os.sep in target or target in (".", "..")

    def from_root(target: str) -> str:
        path = Path(target).resolve()
        return str(path.relative_to(project.root) if path.is_relative_to(project.root) else path)

    return Selection(
        patterns=tuple(target for target in flags["targets"] if not is_path(target)),
        paths=tuple(from_root(target) for target in flags["targets"] if is_path(target)),
        tags=flags["tag"],
        where=parameters.where_pairs(flags["where"]),
        limit=flags["limit"],
        failed=flags["failed"],
        options=flag_options(
            **{key: flags[key] for key in ("trials", "concurrency", "timeout", "cache")}
        ),
    )
