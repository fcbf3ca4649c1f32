"""`evaldeco export` writes a run as a baseline, a CSV, a JUnit file or an HTML report."""

from collections.abc import Iterable
from pathlib import Path

import click

from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import REF, database_option, gate_option
from evaldeco.config import find_project
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.reports.junit import junit_lines
from evaldeco.reports.spreadsheet import csv_lines
from evaldeco.reports.wording import baseline_weaknesses
from evaldeco.store.baseline_files import baseline_lines
from evaldeco.store.baselines import default_baseline
from evaldeco.store.history import History, open_history
from evaldeco.store.refs import own_base, resolve

_WRITERS = {"baseline": baseline_lines, "csv": csv_lines, "junit": junit_lines}


@click.command("export")
@click.argument("ref", type=REF, default="latest")
@click.option("--format", type=click.Choice([*_WRITERS, "html"]), required=True)
@click.option("--against", type=REF, metavar="REF", help="The baseline of an HTML report.")
@gate_option
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here instead of stdout. A failed export leaves the old file as it was.",
)
@database_option
def command(
    ref: str,
    format: str,
    against: str | None,
    gate: Gate | None,
    output: Path | None,
    db: Path | None,
) -> None:
    """Write a run in a format for git, CI or a spreadsheet. REF defaults to latest.

    \b
    Example:
      evaldeco export --format baseline -o baseline.json
    """
    if (against or gate) and format != "html":
        raise click.UsageError(f"--{'against' if against else 'gate'} goes with --format html.")
    stdout, project = Stdout(), find_project(db)
    with open_history(project.database) as history:
        data = resolve(history, ref)
        if format == "html":
            from evaldeco.ui.standalone import html_chunks

            baseline = _baseline(history, data.run, against)
            if baseline and baseline.run.run_id == data.run.run_id:
                raise EvaldecoError(f"{against} and {ref} are the same run.")
            chunks = html_chunks(data, baseline, gate or project.gate)
        else:
            chunks = _WRITERS[format](data)
        if format == "baseline":
            for weakness in baseline_weaknesses(data.run):
                print_stderr(weakness)
        if output is None:
            stdout.bytes(chunks)
        else:
            _write_whole(output, chunks)


def _baseline(history: History, run: Run, against: str | None) -> RunData | None:
    """Return the run that an HTML report compares with."""
    if against:
        return own_base(history, against, run) or resolve(history, against)
    return default_baseline(history, run)


def _write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file only once every chunk is written."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)
    except OSError as error:
        raise EvaldecoError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
