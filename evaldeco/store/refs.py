"""From what a user calls a run to the run."""

import os
from pathlib import Path

from evaldeco.errors import EvaldecoError, short_path, suggest
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.records.values import encodable
from evaldeco.store.history import RESERVED_NOTES, History


class UnknownRef(EvaldecoError):
    pass


def resolve(history: History, ref: str) -> RunData:
    """A stored run, or else the run in a file."""
    ref = encodable(ref)
    if run := _stored(history, ref):
        return history.data(run)
    if os.path.isfile(ref):
        from evaldeco.store.files import read_run_file

        return read_run_file(Path(ref))
    raise _unknown(history, ref)


def resolve_for_next_run(history: History, ref: str) -> RunData:
    """The run about to start will be the latest, so today's latest may be its prev-version."""
    if ref == "prev-version" and (version := history.version_before(None)):
        return history.data(version)
    return resolve(history, ref)


def resolve_stored(history: History, ref: str) -> Run:
    if run := _stored(history, encodable(ref)):
        return run
    if os.path.isfile(ref):
        raise UnknownRef(f"{ref} is a file, and this needs a run in the database.")
    raise _unknown(history, ref)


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
    if history.latest() is None:
        return UnknownRef(
            f"Unknown ref {ref!r}: there is no such file, and no runs in "
            f"{short_path(history.path)}. Start with `evaldeco run`."
        )
    if ref.endswith(".json"):
        return UnknownRef(f"Unknown ref {ref!r}: there is no file {Path(ref).absolute()}.")
    if ref == "prev-version":
        return UnknownRef(
            "There is no prev-version: no complete, unfiltered run before the latest has a note. "
            "Tag one with `evaldeco note REF TEXT`."
        )
    return UnknownRef(
        f"Unknown ref {ref!r}.{suggest(ref, [*RESERVED_NOTES, *history.notes()])} A ref is latest, "
        "prev-version, a note, a run id or its start (see `evaldeco list`), or a file."
    )
