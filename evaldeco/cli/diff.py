"""`evaldeco diff` compares two runs, and exits with the verdict."""

import sys
from pathlib import Path

import click

from evaldeco.analysis.advice import advice
from evaldeco.analysis.compare import compare_runs
from evaldeco.cli.exits import exit_for
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import REF, TEXT, allow_missing_option, database_option, gate_option
from evaldeco.config import find_project
from evaldeco.dsl.options import Gate
from evaldeco.reports.diff_report import SHOWN_ROWS, diff_report
from evaldeco.reports.markdown import markdown
from evaldeco.reports.verdict_wording import gate_text
from evaldeco.shapes.diffs import diff_shape
from evaldeco.store.history import open_history
from evaldeco.store.refs import own_base, resolve


@click.command("diff")
@click.argument("old", type=REF, metavar="FROM")
@click.argument("new", type=REF, metavar="[TO]", default="latest")
@gate_option
@allow_missing_option
@click.option(
    "--format", type=click.Choice(["json", "table", "markdown"]), default="json", show_default=True
)
@click.option("--full", is_flag=True, help="Every row that changed, not only the worst.")
@click.option(
    "--evals", type=TEXT, nargs=2, metavar="A B", help="Pair eval A of FROM with B of TO."
)
@database_option
def command(
    old: str,
    new: str,
    gate: Gate | None,
    allow_missing: bool,
    format: str,
    full: bool,
    evals: tuple[str, str] | None,
    db: Path | None,
) -> None:
    """Compare two runs row by row. TO defaults to latest.

    Exits 0 when no scorer regressed, 1 when one did, and 2 when there is no honest verdict.

    \b
    Example:
      evaldeco diff baseline --format table
    """
    stdout = Stdout()
    project = find_project(db)
    with open_history(project.database) as history:
        before, after = resolve(history, old), resolve(history, new)
        before = own_base(history, old, after.run) or before
        comparison = compare_runs(
            before, after, gate or project.gate, evals, allow_missing=allow_missing
        )
        report = diff_report(comparison, before, after, None if full else SHOWN_ROWS)
        if format == "table":
            stdout.show(report)
        elif format == "markdown":
            stdout.bytes([markdown(report).encode()])
        else:
            stdout.json(diff_shape(comparison, before, after, full))
            if comparison.no_verdict:
                print_stderr(" ".join([gate_text(comparison), *advice(comparison)]))
            elif after.run.partial:
                print_stderr(
                    f"{new} is partial ({after.run.partial}), so only its rows are compared."
                )
    if before.run.run_id == after.run.run_id and not evals:
        print_stderr(f"{old} and {new} are the same run.")
    sys.exit(exit_for(comparison))
