"""`evaldeco ui` serves the stored runs to a browser."""

from pathlib import Path

import click

from evaldeco.cli.parameters import database_option, gate_option, host_option, port_option
from evaldeco.config import find_project
from evaldeco.dsl.options import Gate


@click.command("ui")
@port_option
@host_option
@gate_option
@database_option
def command(port: int, host: str, gate: Gate | None, db: Path | None) -> None:
    """Browse the stored runs. None of the project's code is run.

    \b
    Example:
      evaldeco ui --port 4000
    """
    from evaldeco.ui.server import serve
    from evaldeco.ui.settings import Settings

    serve(Settings(find_project(db, run_code=False), db, gate), host, port)
