"""`evaldeco agreement` measures how far each scorer of a run agrees with the labels."""

from pathlib import Path

import click

from evaldeco.analysis.agreement import eval_agreement
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import REF, TEXT, database_option
from evaldeco.config import find_project
from evaldeco.reports.agreement_report import agreement_report
from evaldeco.shapes.labels import AgreementShape, eval_agreement_shape
from evaldeco.store.history import open_history
from evaldeco.store.labels import LabelFile, run_to_label


@click.command("agreement")
@click.argument("ref", type=REF, default="latest")
@click.option("--eval", "name", type=TEXT, metavar="NAME", help="Only this eval.")
@click.option("--format", type=click.Choice(["json", "table"]), default="json", show_default=True)
@database_option
def command(ref: str, name: str | None, format: str, db: Path | None) -> None:
    """Set each scorer of a run against the labels. REF defaults to latest.

    \b
    Example:
      evaldeco agreement --format table
    """
    stdout = Stdout()
    project = find_project(db)
    labels = LabelFile(project.root)
    with open_history(project.database) as history:
        data = run_to_label(history, ref)
        records = [data.run.eval_named(name)] if name else data.run.evals
        evals = [eval_agreement(data, record, labels.of_eval(record.name)) for record in records]
    if format == "table":
        stdout.show(block for each in evals for block in agreement_report(each))
    else:
        stdout.json(AgreementShape(data.run.run_id, list(map(eval_agreement_shape, evals))))
    if not any(each.outputs for each in evals):
        print_stderr(
            f"No output of {data.run.label} has a label. "
            "Review some in `evaldeco ui`, or with `evaldeco label`."
        )
