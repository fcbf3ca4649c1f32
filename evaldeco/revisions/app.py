"""Open the app of another revision, so that today's evals can call its tasks."""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evaldeco.cluster import messages as m
from evaldeco.cluster.pool import Shipment
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Backend
from evaldeco.execute.fixtures import tear_down_seconds
from evaldeco.records.runs import EvalDefinition, LoadError
from evaldeco.revisions.checkout import MissingSubmodule, checked_out
from evaldeco.revisions.executor import RevisionExecutor
from evaldeco.revisions.isolation import Trees
from evaldeco.revisions.process import LocalPool, LocalRelay
from evaldeco.revisions.repository import Repository
from evaldeco.session.signals import handling


class Today(NamedTuple):
    """A revision's app is started with these facts about today's project."""

    repository: Repository
    root: Path
    folder: Path
    """The command was started in this folder."""
    environment: Mapping[str, str]
    """The environment is from before today's app was imported, which may have added to it."""
    paths: Sequence[str]
    plans: Sequence[Plan]
    row_files: Sequence[str]
    """Rows name these files of the working tree, so the revision may read them."""


class RevisionApp(NamedTuple):
    """A revision's app is what its checkout declares, with the back end that calls its tasks."""

    root: Path
    """The project has this root in the checkout."""
    evals: dict[str, EvalDefinition]
    """The revision declares these evals, whether or not today's project does."""
    load_errors: list[LoadError]
    backend: Backend | None = None

    def obstacle(self, plan: Plan) -> str | None:
        """Say why the revision cannot run one of today's evals, unless it simply lacks it."""
        if plan.name not in self.evals:
            errors = [each for each in self.load_errors if each.eval in (None, plan.case.name)]
            return "\n".join(error.message for error in errors) or None
        then = {(each.name, each.fingerprint) for each in self.evals[plan.name].scorers}
        beside_task = {name for each in plan.scorers if each.fixtures for name in each.names}
        for each in plan.definition.scorers:
            if each.name in beside_task and (each.name, each.fingerprint) not in then:
                return (
                    f"The scorer {each.name!r} of {plan.name!r} takes a fixture, so it must run in "
                    "the revision's own process, and its code there is not today's."
                )
        return None

    def obstacles(self, plans: Sequence[Plan]) -> str:
        """Return each different obstacle to these evals on a line of its own. There may be none."""
        return "\n".join(dict.fromkeys(filter(None, map(self.obstacle, plans))))

    def can_run(self, plan: Plan) -> bool:
        return plan.name in self.evals and not self.obstacle(plan)

    def adopted(self, plan: Plan) -> Plan:
        """Return today's plan, described as having the revision's task."""
        code = self.evals[plan.name].task_fingerprint
        return replace(plan, definition=replace(plan.definition, task_fingerprint=code))


@contextmanager
def opened_app(today: Today, commit: str, label: str) -> Iterator[RevisionApp]:
    """Check the commit out and import its evals. Any thread may exit the context."""
    top = today.repository.top
    if not today.folder.is_relative_to(top):
        raise EvaldecoError(f"To run {label}, start in a folder of {top}.")
    with ExitStack() as outer:
        outer.callback(_close_undisturbed, stack := ExitStack())
        try:
            checkout = stack.enter_context(checked_out(today.repository, commit))
        except MissingSubmodule as error:
            yield RevisionApp(today.root, {}, [LoadError(str(error))])
            return
        folder = checkout.top / today.folder.relative_to(top)
        folder.mkdir(parents=True, exist_ok=True)
        trees = Trees(str(top), str(checkout.top), [*checkout.shared, *today.row_files])
        (argument := checkout.scratch / "trees.json").write_bytes(msgspec.json.encode(trees))
        load = m.Load(
            root=os.path.relpath(today.root, today.folder),
            paths=list(today.paths),
            scorers={p.name: [s.name for s in p.scorers if s.fixtures] for p in today.plans},
        )
        shipment = Shipment(None, str(folder), load, tear_down_seconds(today.plans))
        pool = LocalPool(LocalRelay(argument, today.environment), shipment, label)
        stack.enter_context(pool.serving())
        loaded = pool.loaded.result()
        evals = {each.name: each for each in loaded.evals}
        root = checkout.top / today.root.relative_to(top)
        yield RevisionApp(root, evals, loaded.load_errors, partial(RevisionExecutor, pool))


def _close_undisturbed(stack: ExitStack) -> None:
    """Close the stack, so that even a second Ctrl-C leaves no checkout behind."""
    with handling(lambda: None, signal.SIGINT, signal.SIGTERM):
        stack.close()
