"""Run the real command line in a process forked from one that has imported it, which is quicker."""

import multiprocessing
import os
import sys

PRELOADED = [
    __name__,
    *(f"evaldeco.cli.{name}" for name in ("run", "diff", "export", "rescore")),
    "evaldeco.scorers",
    *("evaldeco.reports.diff_report", "evaldeco.ui.standalone", "rich.console", "rich.table"),
]


def cli(project, *arguments, **env):
    """Return the exit code, and all that the command printed."""
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(PRELOADED)
    log = project.root / ".output"
    env = project.env | env
    process = context.Process(target=_main, args=(project.root, env, log, arguments))
    process.start()
    process.join()
    return process.exitcode, log.read_text(encoding="utf-8")


def _main(root, env, log, arguments):
    from evaldeco.cli import main

    os.chdir(root)
    os.environ.clear()
    os.environ.update(env)
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["evaldeco", *map(str, arguments)]
    main()
