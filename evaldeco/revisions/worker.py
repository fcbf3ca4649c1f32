"""Load a revision's evals in its checkout, and call their tasks for the process that asks."""

import gc
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evaldeco.cluster import messages as m
from evaldeco.cluster.worker import Coordinator, TicketedJob, run_evals
from evaldeco.collect.collection import Collected, collect
from evaldeco.collect.discovery import eval_files
from evaldeco.collect.plan import Plan
from evaldeco.config import find_project
from evaldeco.errors import EvaldecoError
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Trial
from evaldeco.records.runs import LoadError, Selection
from evaldeco.revisions.isolation import Isolation, Trees
from evaldeco.tracing.capturing import capturing


class _Coordinator(Coordinator):
    """Send each output back as a pickle too, so that today's scorers get today's classes."""

    def finished(self, job: Job, trial: Trial) -> None:
        assert isinstance(job, TicketedJob)
        output = b""
        with suppress(Exception):  # The scorers then get what its stored JSON can give back.
            output = b"" if trial.error else pickle.dumps(job.output)
        self.tell(m.Finished(job.ticket, trial, output))


def main() -> None:
    coordinator = _Coordinator()
    trees = msgspec.json.decode(Path(sys.argv.pop()).read_bytes(), type=Trees)
    if not isinstance(load := coordinator.orders.get(), m.Load):
        return
    Isolation(trees, lambda reason: coordinator.tell(m.Refused(reason))).install()
    root = Path(load.root).resolve()
    try:
        collected = _collect(root, [root / path for path in load.paths], Path(trees.checkout))
    except EvaldecoError as error:
        collected = Collected([], [LoadError(str(error))])
    plans = [_for_today(plan, root, load.scorers.get(plan.name, ())) for plan in collected.plans]
    gc.freeze()
    coordinator.tell(m.Ready([plan.definition for plan in plans], collected.load_errors))
    with capturing():
        run_on_kept_loop(run_evals(replace(collected, plans=plans), root, coordinator))


def _collect(root: Path, asked: Sequence[Path], checkout: Path) -> Collected:
    """Collect from the paths that were asked for or, where those are new, from the project's."""
    project = find_project()
    own = project.paths if project.root == root else [root]
    paths = asked if asked and all(map(Path.exists, asked)) else list(filter(Path.exists, own))
    # An eval file that git ignores is linked into the checkout, and is no part of the project.
    files = [file for file in eval_files(paths) if file.resolve().is_relative_to(checkout)]
    return collect(root, files, project.defaults, Selection()) if files else Collected([], [])


def _for_today(plan: Plan, root: Path, scorers: Sequence[str]) -> Plan:
    """Keep only the named scorers, which take a fixture and so must run beside the task."""
    file = Path(plan.case.file)
    file = file.relative_to(root) if file.is_relative_to(root) else file
    return replace(
        plan,
        definition=replace(plan.definition, file=file.as_posix()),
        scorers=tuple(each for each in plan.scorers if each.fixtures and each.name in scorers),
    )
