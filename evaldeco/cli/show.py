"""`evaldeco show` prints one run as JSON."""

from itertools import islice
from pathlib import Path

import click

from evaldeco.analysis.variants import rankings
from evaldeco.cli.output import Stdout
from evaldeco.cli.parameters import COUNT, REF, TEXT, database_option
from evaldeco.config import find_project
from evaldeco.shapes.rows import row_shapes
from evaldeco.shapes.runs import eval_shape, full_eval_shape, run_shape
from evaldeco.store.history import open_history
from evaldeco.store.refs import resolve


@click.command("show")
@click.argument("ref", type=REF, default="latest")
@click.option("--full", is_flag=True, help="Include each row. --status and --limit imply it.")
@click.option("--eval", "name", type=TEXT, metavar="NAME", help="Only this eval.")
@click.option("--status", type=click.Choice(["ok", "failed", "error"]), help="Only such rows.")
@click.option("--limit", type=COUNT, metavar="N", help="Rows of each eval.")
@database_option
def command(
    ref: str, full: bool, name: str | None, status: str | None, limit: int | None, db: Path | None
) -> None:
    """Print a run as JSON. REF defaults to latest.

    \b
    Example:
      evaldeco show --full --status error --limit 3 | jq '.evals[].results[].error'
    """
    stdout = Stdout()
    with open_history(find_project(db).database) as history:
        data = resolve(history, ref)
        with_rows = full or status or limit is not None
        evals = [
            full_eval_shape(data.run, record, islice(row_shapes(data, record, status), limit))
            if with_rows
            else eval_shape(record)
            for record in ([data.run.eval_named(name)] if name else data.run.evals)
        ]
        stdout.json(run_shape(data.run, evals, rankings(data)))
