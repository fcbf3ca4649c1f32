"""`evaldeco note` sets or removes the note that makes a run a version."""

from pathlib import Path

import click

from evaldeco.cli.output import print_stderr
from evaldeco.cli.parameters import REF, TEXT, database_option
from evaldeco.config import find_project
from evaldeco.store.history import open_history
from evaldeco.store.refs import resolve_stored


@click.command("note")
@click.argument("ref", type=REF)
@click.argument("text", type=TEXT)
@database_option
def command(ref: str, text: str, db: Path | None) -> None:
    """Make a run a version by giving it a note. An empty TEXT removes the note.

    \b
    Example:
      evaldeco note latest "release-1"
    """
    with open_history(find_project(db).database) as history:
        run = resolve_stored(history, ref)
        history.set_note(run.run_id, text)
    print_stderr(
        f"Run {run.run_id} " + (f"is now {text.strip()}." if text.strip() else "has no note.")
    )
