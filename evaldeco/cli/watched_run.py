"""A watcher starts this program, which is `evaldeco run` with a journal of its files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from evaldeco import cli
from evaldeco.cli.run import command
from evaldeco.errors import EvaldecoError
from evaldeco.provenance import audit
from evaldeco.watch.auditing import Auditor
from evaldeco.watch.journal import Entry, JournalWriter
from evaldeco.watch.process import end_with_the_watcher


def main() -> None:
    journal, process_id, problem = JournalWriter(sys.argv.pop(1)), os.getpid(), ""

    @contextmanager
    def noting_problem() -> Iterator[None]:
        """Keep an error's message, since the command line prints it and passes on only a code."""
        nonlocal problem
        try:
            yield
        except (EvaldecoError, click.UsageError) as error:
            problem = str(error) if isinstance(error, EvaldecoError) else error.format_message()
            raise

    for step in ("parse_args", "invoke"):
        setattr(command, step, noting_problem()(getattr(command, step)))
    end_with_the_watcher()
    audit.listen(Auditor(journal).handlers)
    try:
        cli.main()
    except SystemExit:
        if os.getpid() == process_id:  # And not a fork that user code made.
            journal.add(Entry("end", problem))
        raise


if __name__ == "__main__":
    main()
