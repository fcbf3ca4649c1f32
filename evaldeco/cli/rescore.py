"""`evaldeco rescore` scores a run's stored outputs again, as a new run."""

from pathlib import Path

import click
from msgspec.structs import replace

from evaldeco.cli import parameters
from evaldeco.cli.output import Stdout
from evaldeco.cli.run_outcome import OutputOptions
from evaldeco.cli.running import flag_options, run_and_report
from evaldeco.config import find_project
from evaldeco.session.budget import checked_budget
from evaldeco.session.requests import rescore_request
from evaldeco.store.history import checked_note, open_history


@click.command("rescore")
@click.argument("ref", type=parameters.REF, default="latest")
@parameters.note_option
@parameters.json_option
@parameters.concurrency_option
@parameters.timeout_option
@parameters.budget_option
@parameters.no_cache_option
@parameters.database_option
def command(
    ref: str,
    note: str | None,
    as_json: bool,
    concurrency: int | None,
    timeout: float | None,
    budget: float | None,
    no_cache: bool,
    db: Path | None,
) -> None:
    """Score a run's stored outputs with today's scorers, as a new run. No task is called.

    \b
    Example:
      evaldeco rescore baseline --note baseline
    """
    stdout, project, note = Stdout(), find_project(db), checked_note(note)
    options = flag_options(concurrency=concurrency, timeout=timeout)
    with open_history(project.database) as history:
        request = rescore_request(project, history, ref, options, use_cache=not no_cache)
        request = replace(request, note=note, budget=checked_budget(budget))
        run_and_report(request, OutputOptions(stdout, as_json, db))
