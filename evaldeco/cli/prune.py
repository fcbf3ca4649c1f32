"""`evaldeco prune` deletes old runs from the database."""

from pathlib import Path

import click

from evaldeco.cli.output import print_stderr
from evaldeco.cli.parameters import COUNT, database_option
from evaldeco.config import find_project
from evaldeco.reports.wording import counted
from evaldeco.store.history import open_history


@click.command("prune")
@click.option("--keep", type=COUNT, required=True, metavar="N", help="Newest runs to keep.")
@database_option
def command(keep: int, db: Path | None) -> None:
    """Delete old runs. Versions and runs in progress are always kept.

    \b
    Example:
      evaldeco prune --keep 50
    """
    with open_history(find_project(db).database) as history:
        print_stderr(f"Deleted {counted(len(history.prune(keep)), 'run')}.")
