"""`evaldeco label` records a reviewer's verdict on an output, or draws the next to review."""

from pathlib import Path

import click

from evaldeco.analysis.sampling import Draw, drawing_order, random_sample
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import REF, TEXT, database_option
from evaldeco.config import find_project
from evaldeco.errors import EvaldecoError, short_path
from evaldeco.records.labels import PassOrFail, output_hash
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.shapes.labels import draw_shape
from evaldeco.store.history import open_history
from evaldeco.store.labels import LabelFile, run_to_label


@click.command("label")
@click.argument("ref", type=REF)
@click.argument("row_name", type=TEXT, metavar="[ROW]", required=False)
@click.argument("verdict", type=click.Choice(["pass", "fail"]), required=False)
@click.option("--eval", "name", type=TEXT, metavar="NAME", help="The eval, if the run has several.")
@click.option("--trial", "number", type=int, metavar="N", help="The trial, counted from 1.")
@click.option("--comment", type=TEXT, help="Why it passes or fails.")
@click.option("--by", type=TEXT, metavar="NAME", help="The reviewer. [default: git's user.name]")
@click.option("--next", "show_next", is_flag=True, help="Print the next output drawn at random.")
@click.option("--random", is_flag=True, help="ROW is the one that --next printed.")
@database_option
def command(
    ref: str,
    row_name: str | None,
    verdict: PassOrFail | None,
    name: str | None,
    number: int | None,
    comment: str | None,
    by: str | None,
    show_next: bool,
    random: bool,
    db: Path | None,
) -> None:
    """Label an output pass or fail. ROW is the row's id, or its number if it was given no id.

    \b
    Example:
      evaldeco label latest 4 fail --comment "Misses the negation"
      evaldeco label latest --next
    """
    if (row_name is not None) if show_next else (verdict is None):
        raise click.UsageError("Give either a ROW and pass or fail, or --next.")
    if random and number is not None:
        raise click.UsageError("With --random the trial is drawn too, so leave out --trial.")
    stdout = Stdout()
    project = find_project(db)
    labels = LabelFile(project.root)
    with open_history(project.database) as history:
        data = run_to_label(history, ref)
        name = _eval_name(data.run, name)
        if row_name is None or verdict is None:
            draw = _next_draw(data, name, labels)
            stdout.json(draw_shape(data.run.run_id, name, draw) if draw else None)
            return
        row = _row_named(data, name, row_name)
        trial = (
            _drawn_trial(row, _next_draw(data, name, labels))
            if random
            else _picked_trial(row, number)
        )
    labels.add(name, row, trial, verdict, comment=comment, by=by, random=random)
    print_stderr(f"Row {row_name} of {name} is labelled {verdict} in {short_path(labels.path)}.")


def _eval_name(run: Run, given: str | None) -> str:
    names = [record.name for record in run.evals]
    if given is None and len(names) != 1:
        raise EvaldecoError(
            f"Name an eval with --eval. Run {run.label} has: {', '.join(names) or 'none'}."
        )
    return run.eval_named(given or names[0]).name


def _row_named(data: RunData, eval_name: str, name: str) -> RowResult:
    rows = data.row_scores(eval_name)
    for row in rows:
        if row.id == name:
            return data.result(eval_name, row.position)
    for row in rows:
        # Ids may be numbers too, so a row that was given one does not answer to its place.
        if str(row.position + 1) == name.replace(",", ""):
            found = data.result(eval_name, row.position)
            if not found.has_given_id:
                return found
    raise EvaldecoError(
        f"Run {data.run.label} has no row {name!r} in {eval_name}. "
        "`evaldeco show --full` gives each row's id."
    )


def _next_draw(data: RunData, eval_name: str, labels: LabelFile) -> Draw | None:
    order = drawing_order(data, eval_name)
    return random_sample(data, eval_name, order, labels.of_eval(eval_name)).next


def _drawn_trial(row: RowResult, draw: Draw | None) -> Trial:
    if draw is None or draw.row.id != row.id:
        raise EvaldecoError(
            f"Row {row.id} is not the one that --next prints. Label it without --random."
        )
    return draw.trial


def _picked_trial(row: RowResult, number: int | None) -> Trial:
    """Return the trial with this number, which may be left out if all have the same output."""
    trials = [trial for trial in row.trials if number in (None, trial.number + 1)]
    outputs = {output_hash(row, trial): trial for trial in trials if not trial.error}
    if not trials or len(outputs) > 1:
        problem = "has trials with different outputs" if trials else f"has no trial {number}"
        raise EvaldecoError(f"Row {row.id} {problem}. Give --trial, from 1 to {len(row.trials)}.")
    return next(iter(outputs.values()), trials[0])
