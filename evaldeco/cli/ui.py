"""`evaldeco ui`"""

from pathlib import Path

import click

from evaldeco.cli.parameters import database_option, gate_option
from evaldeco.config import find_project
from evaldeco.dsl.options import Gate

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=3939,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Beyond loopback, the printed address carries a token that every visitor needs.",
)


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
