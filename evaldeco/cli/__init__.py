"""Start the command line. Each command is a module, imported only when it is the one run."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from evaldeco import __version__
from evaldeco.cli.exits import Exit
from evaldeco.errors import EvaldecoError, suggest
from evaldeco.session.exit_guard import guard_exit, settle_exit

COMMANDS = [
    "init",
    "run",
    "dev",
    "ui",
    "show",
    "diff",
    "bisect",
    "list",
    "note",
    "rescore",
    "label",
    "agreement",
    "export",
    "prune",
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}.{suggest(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"evaldeco.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EvaldecoError as error:
            from evaldeco.cli.output import print_stderr

            print_stderr(str(error))
            ctx.exit(Exit.NO_ANSWER)
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="A REF is latest, prev-version, a note, a run id or its start, an exported file, "
    "or a git revision.",
)
@click.version_option(__version__, prog_name="evaldeco")
def evaldeco() -> None:
    """Did my change make the app worse, and on which rows?

    \b
    Example:
      evaldeco run --note baseline
      evaldeco run --against baseline
    """


def main() -> None:
    gc.set_threshold(50_000)  # At 700, searching for cycles is a tenth of a short command's time.
    # UTF-8 whatever the locale says, so that no script's text is lost on the way in or out.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    guard_exit()
    try:
        evaldeco.main(prog_name="evaldeco", windows_expand_args=False)
    except SystemExit as ending:
        settle_exit(ending.code if isinstance(ending.code, int) else Exit.NO_ANSWER)
        raise
    except Exception:
        # Exit 1 means a regression, so a fault of evaldeco's own must never give it.
        sys.excepthook(*sys.exc_info())
        os._exit(Exit.NO_ANSWER)
