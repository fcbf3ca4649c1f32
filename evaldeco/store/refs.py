"""Find the run that a user's ref names."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from evaldeco.analysis.baselines import is_usable
from evaldeco.errors import EvaldecoError, short_path, suggest
from evaldeco.provenance.git import commit_named, fetch_advice
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.records.values import encodable
from evaldeco.store.history import RESERVED_NOTES, History


class UnknownRef(EvaldecoError):
    pass


def resolve(history: History, ref: str) -> RunData:
    """Return a stored run, or else the run in a file, or else a git revision's run."""
    ref = encodable(ref)
    if run := _stored(history, ref):
        return history.data(run)
    if os.path.isfile(ref):
        from evaldeco.store.files import read_run_file

        return read_run_file(Path(ref))
    return history.data(_of_revision(history, ref))


def resolve_for_next_run(history: History, ref: str) -> RunData:
    """Resolve a ref as the run about to start will see it, once that run is the latest."""
    if ref == "prev-version" and (version := history.version_before(None)):
        return history.data(version)
    return resolve(history, ref)


def own_base(history: History, ref: str, run: Run) -> RunData | None:
    """Return the run that gated `run`, if the ref is a git revision and it is one of its runs."""
    own = history.by_id(run.against) if run.against else None
    git = own.git if own else None
    if own and git and git.commit and not git.dirty and git.commit == revision_named(history, ref):
        return history.data(own)
    return None


def resolve_stored(history: History, ref: str) -> Run:
    """Return the run that the ref names, which must be in the database and not in a file."""
    if run := _stored(history, encodable(ref)):
        return run
    if os.path.isfile(ref):
        raise UnknownRef(f"{ref} is a file, and this needs a run in the database.")
    return _of_revision(history, encodable(ref))


def revision_named(history: History, ref: str) -> str | None:
    """Return the commit that the ref names, unless it names a run or a file, which come first."""
    if ref in RESERVED_NOTES or _stored(history, encodable(ref)) or os.path.isfile(ref):
        return None
    return commit_named(Path.cwd(), ref)


def runs_at_commit(history: History, commit: str) -> Iterator[Run]:
    """Yield the usable runs that were made on a clean tree at this commit, the best first."""
    return filter(is_usable, history.at_commit(commit))


def _of_revision(history: History, ref: str) -> Run:
    if not (commit := revision_named(history, ref)):
        raise _unknown(history, ref)
    if run := next(runs_at_commit(history, commit), None):
        return run
    raise UnknownRef(
        f"{ref} is commit {commit:.10}, and no usable run was made there on a clean tree. "
        f"`{shlex.join(['evaldeco', 'run', '--against', ref])}` makes one."
    )


def _stored(history: History, ref: str) -> Run | None:
    if ref in RESERVED_NOTES:
        latest = history.latest()
        return history.version_before(latest.run_id) if latest and ref != "latest" else latest
    if run := history.by_id(ref) or history.by_note(ref.strip()):
        return run
    matches = history.by_prefix(ref) if ref else []
    if len(matches) > 1:
        ids = ", ".join(run.run_id for run in matches)
        raise UnknownRef(f"{ref!r} begins the id of several runs: {ids}. Give more of it.")
    return matches[0] if matches else None


def _unknown(history: History, ref: str) -> UnknownRef:
    fetch = fetch_advice(Path.cwd(), ref)
    if history.latest() is None:
        return UnknownRef(
            f"Unknown ref {ref!r}: there is no such file, and no runs in "
            f"{short_path(history.path)}.{fetch or ' Start with `evaldeco run`.'}"
        )
    if ref.endswith(".json"):
        return UnknownRef(f"Unknown ref {ref!r}: there is no file {Path(ref).absolute()}.")
    if ref == "prev-version":
        return UnknownRef(
            "There is no prev-version: no complete, unfiltered run before the latest has a note. "
            "Tag one with `evaldeco note REF TEXT`."
        )
    return UnknownRef(
        f"Unknown ref {ref!r}.{suggest(ref, [*RESERVED_NOTES, *history.notes()])}{fetch} A ref is "
        "latest, prev-version, a note, a run id or its start (see `evaldeco list`), a file, or a "
        "git revision."
    )
