"""`evaldeco dev` reruns the evals on every change, and serves the UI beside them."""

import sys
from pathlib import Path

import click

from evaldeco.cli.exits import Exit
from evaldeco.cli.parameters import TEXT, database_option, host_option, port_option
from evaldeco.config import find_project


@click.command("dev", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=TEXT, metavar="[PATTERN|PATH]... [RUN OPTIONS]")
@port_option
@host_option
@database_option
def command(arguments: tuple[str, ...], port: int, host: str, db: Path | None) -> None:
    """Run the evals again on every change, and follow them in the browser.

    Patterns, paths and other options, such as --limit, go to `evaldeco run`.

    \b
    Example:
      evaldeco dev qa --limit 20
    """
    from evaldeco.cli import run, run_flags
    from evaldeco.ui.server import serve
    from evaldeco.ui.settings import Settings
    from evaldeco.watch import Watcher

    # A mistyped option is refused now, and not by every rerun.
    flags = run.command.make_context("evaldeco run", list(arguments)).params
    if refused := [flag for flag in ("watch", "resume", "dry_run") if flags[flag]]:
        raise click.UsageError(f"dev cannot go with --{refused[0].replace('_', '-')}.")
    run_flags.check_together(flags | {"watch": True})
    serve(Settings(find_project(db), db, flags["gate"], Watcher(list(arguments), db)), host, port)
    sys.exit(Exit.INTERRUPTED)
