"""`evaldeco list` prints the stored runs as JSON."""

from pathlib import Path

import click

from evaldeco.cli.output import Stdout
from evaldeco.cli.parameters import POSITIVE_COUNT, database_option
from evaldeco.config import find_project
from evaldeco.shapes.runs import listed_run_shape
from evaldeco.store.history import open_history


@click.command("list")
@click.option("--limit", type=POSITIVE_COUNT, default=20, metavar="N", help="[default: 20]")
@click.option("--versions", is_flag=True, help="Only runs with a note.")
@database_option
def command(limit: int, versions: bool, db: Path | None) -> None:
    """List runs as JSON, newest first.

    \b
    Example:
      evaldeco list --versions | jq -r '.[].note'
    """
    stdout = Stdout()
    with open_history(find_project(db).database) as history:
        stdout.json([listed_run_shape(run) for run in history.runs(limit, versions=versions)])
