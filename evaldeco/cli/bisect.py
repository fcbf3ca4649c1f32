"""`evaldeco bisect` searches the git history for the commit that broke each row."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from evaldeco.cli import parameters
from evaldeco.cli.exits import Exit
from evaldeco.cli.output import Stdout, print_stderr
from evaldeco.cli.parameters import POSITIVE_COUNT, REF, TEXT, where_pairs
from evaldeco.cli.running import ending_at_once_when_stopped, flag_options, run_aside
from evaldeco.config import find_project
from evaldeco.errors import EvaldecoError
from evaldeco.records.failures import load_error_from
from evaldeco.records.runs import Selection
from evaldeco.reports.bisect_report import bisect_report
from evaldeco.revisions.bisecting import bisect
from evaldeco.revisions.runs import Caller, Revisions
from evaldeco.session.requests import RunRequest, run_request
from evaldeco.store.history import History, open_history
from evaldeco.store.refs import resolve, revision_named


@click.command("bisect")
@click.argument("good", type=REF, metavar="GOOD")
@click.argument("bad", type=REF, metavar="[BAD]", required=False)
@click.option(
    "--eval", "patterns", multiple=True, type=TEXT, metavar="PATTERN", help="Only these evals."
)
@parameters.where_option
@click.option(
    "--max-rows",
    type=POSITIVE_COUNT,
    default=20,
    show_default=True,
    metavar="N",
    help="The most broken rows to follow.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@parameters.concurrency_option
@parameters.timeout_option
@parameters.database_option
def command(good: str, bad: str | None, **flags: Any) -> None:
    """Find the commit that broke each row. BAD defaults to the working tree.

    GOOD and BAD are git revisions, or runs that were made on a clean tree. Exits 0 when it names
    a commit, and 2 when it cannot.

    \b
    Example:
      evaldeco bisect v1.4
      evaldeco bisect main~20 main --eval qa --where id=refund-7
    """
    caller = Caller(print_stderr, run_aside, Path.cwd(), dict(os.environ))
    stdout, project = Stdout(), find_project(flags["db"])
    options = flag_options(concurrency=flags["concurrency"], timeout=flags["timeout"])
    selection = Selection(flags["patterns"], where=where_pairs(flags["where"]), options=options)
    with ending_at_once_when_stopped(), open_history(project.database) as history:
        start, end = _commit(history, good), bad and _commit(history, bad)
        request = run_request(project, history, selection, use_cache=False)
        revisions = Revisions(project.root, history, request, caller)
        _check_rows(request, revisions)
        commit = revisions.repository.commit
        found = bisect(revisions, commit(start), commit(end) if end else None, flags["max_rows"])
        if flags["as_json"]:
            stdout.json(found)
        else:
            stdout.show(bisect_report(found))
        sys.exit(Exit.OK if found.names_a_commit else Exit.NO_ANSWER)


def _check_rows(request: RunRequest, revisions: Revisions) -> None:
    """Refuse to search unless every eval and its rows load, and some row is selected."""
    errors = request.collected.load_errors + [
        load_error_from(revisions.rows.errors[plan.name], plan.case.place, plan.name)
        for plan in request.collected.plans
        if plan.name in revisions.rows.errors
    ]
    if errors:
        causes = "\n".join(error.message for error in errors)
        raise EvaldecoError(f"Today's rows and scorers are needed, and cannot load:\n{causes}")
    if not revisions.calls(revisions.plans):
        raise EvaldecoError("Nothing ran: no row matches --where.")


def _commit(history: History, ref: str) -> str:
    """Return the commit of a git revision, or of a run that was made on a clean tree."""
    if commit := revision_named(history, ref):
        return commit
    git = resolve(history, ref).run.git
    if not (git and git.commit) or git.dirty:
        raise EvaldecoError(f"{ref} was not run on a clean tree at a commit. Give a git revision.")
    return git.commit
