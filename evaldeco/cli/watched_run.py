"""The program that a watcher starts: `evaldeco run`, with a journal of the files it touches."""

import os
import sys

import click

from evaldeco import cli
from evaldeco.errors import EvaldecoError
from evaldeco.watch.auditing import Auditor
from evaldeco.watch.journal import Entry, JournalWriter
from evaldeco.watch.process import end_with_the_watcher


def _problem_behind(error: BaseException | None) -> str:
    while error and not isinstance(error, EvaldecoError | click.ClickException):
        error = error.__context__
    if isinstance(error, click.ClickException):
        return error.format_message()
    return str(error or "")


def main() -> None:
    journal = JournalWriter(sys.argv.pop(1))
    end_with_the_watcher()
    sys.addaudithook(Auditor(journal).hear)
    process_id = os.getpid()
    try:
        cli.main()
    except SystemExit as ending:
        if os.getpid() == process_id:  # And not a fork that user code made.
            journal.add(Entry("end", _problem_behind(ending)))
        raise


if __name__ == "__main__":
    main()
