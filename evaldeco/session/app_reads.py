"""Keep in a run's record what its app reads, and find what has changed since."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from evaldeco.collect.collection import Collected
from evaldeco.provenance.environment import value_hash
from evaldeco.provenance.opened_files import content_hash
from evaldeco.provenance.reads import Access, Reads, observing
from evaldeco.records.runs import Run
from evaldeco.session.recorder import Change


@contextmanager
def recording_reads(
    collected: Collected, eval_name: str, change_run: Callable[[Change], None]
) -> Iterator[None]:
    """Record what the project read when it was imported, and what this eval's task reads."""
    imported = collected.reads
    if imported is None:  # Only a run of a project can be resumed.
        yield
        return
    by_task, is_pending = Reads(imported.root), False

    def update(run: Run) -> Run:
        nonlocal is_pending
        is_pending = False
        # Values count as they were after import, since that is when a resumed run checks them.
        names = sorted(imported.variables | by_task.variables)
        variables = {name: value_hash(name, collected.environment) for name in names}
        task_files = by_task.files | run.task_files.get(eval_name, {})
        # An earlier eval of this run has already taken out the files that it wrote.
        import_files = run.import_files if run.task_files else imported.files
        written = imported.written | by_task.written
        return replace(
            run,
            variables=variables | run.variables,
            import_files=_without(import_files, written),
            task_files=run.task_files | {eval_name: _without(task_files, written)},
        )

    def hear(access: Access) -> None:
        nonlocal is_pending
        if by_task.add(access) and not is_pending:
            is_pending = True
            change_run(update)

    change_run(update)
    with observing(imported.root, hear, tasks=True):
        yield


def changed_read(run: Run, collected: Collected) -> str | None:
    """Describe a file or a variable that the run's app read, and that has changed since."""
    assert collected.reads
    root = collected.reads.root
    for name, value in run.variables.items():
        if value_hash(name, collected.environment) != value:
            return f"The environment variable {name}"
    readers = {f"task {name!r}": files for name, files in run.task_files.items()}
    for reader, files in {**readers, "the project's import": run.import_files}.items():
        for name, content in files.items():
            if content_hash(root / name) != content:
                return f"{name}, which {reader} reads,"
    return None


def _without(files: dict[str, str], names: set[str]) -> dict[str, str]:
    return {name: content for name, content in files.items() if name not in names}
