"""Define the options and argument types that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from evaldeco.dsl.options import GATES


class _Text(click.types.StringParamType):
    """Decode an argument as UTF-8, which arrives as surrogates where the locale says ASCII."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value).encode(errors="surrogateescape").decode(errors="backslashreplace")


class _Ref(_Text):
    """Refuse an empty ref, so that an unset shell variable cannot turn a gate off."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not str(value).strip():
            self.fail("it is empty, and should name a run.", param, ctx)
        return super().convert(value, param, ctx)


def where_pairs(options: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Return the key and the value of each `--where`."""
    if malformed := [each for each in options if "=" not in each]:
        raise click.UsageError(f"--where takes KEY=VALUE, not {malformed[0]!r}.")
    return tuple(each.partition("=")[::2] for each in options)


TEXT, REF = _Text(), _Ref()
COUNT, POSITIVE_COUNT = click.IntRange(0, 10**9), click.IntRange(1, 10**9)

database_option = click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The database. [default: EVALDECO_DB, else db_path, else .evaldeco/runs.db]",
)
gate_option = click.option(
    "--gate",
    type=click.Choice(GATES),
    help="auto rechecks the rows that moved; threshold fails on any drop; noise on a drop that "
    "chance does not explain. [default: auto]",
)
allow_missing_option = click.option(
    "--allow-missing", is_flag=True, help="Give a verdict although evals, scorers or rows are gone."
)
note_option = click.option("--note", type=TEXT, help="Make the run a version with this note.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the run as JSON.")
concurrency_option = click.option(
    "--concurrency", type=int, metavar="N", help="Trials at once. [default: 8]"
)
timeout_option = click.option(
    "--timeout", type=float, metavar="S", help="Seconds for one call. [default: 600]"
)
budget_option = click.option(
    "--budget", type=float, metavar="DOLLARS", help="Start no trial once this much is paid."
)
no_cache_option = click.option(
    "--no-cache", is_flag=True, help="Call @cached functions, and keep nothing."
)
where_option = click.option(
    "--where", multiple=True, type=TEXT, metavar="KEY=VALUE", help="Only rows with this metadata."
)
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
