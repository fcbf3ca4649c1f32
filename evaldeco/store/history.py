"""Find, note and prune the stored runs, and read their rows."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from evaldeco.analysis.grading import scored_run
from evaldeco.errors import EvaldecoError
from evaldeco.records.media import Content, attach_contents
from evaldeco.records.rows import ABSENT, RowResult, RowScores, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, Run, Totals
from evaldeco.store.database import connect_for_reading, explained
from evaldeco.store.liveness import is_alive, lock_path
from evaldeco.store.media import read_content, release_contents

RESERVED_NOTES = ("latest", "prev-version")
NOT_AUXILIARY = "json_extract(details, '$.is_auxiliary') IS NOT 1"
RESULT_COLUMNS = "position, row_id, digest, input, expected, metadata, trials"

_decode_trials = msgspec.json.Decoder(list[Trial]).decode


def checked_note(note: str | None) -> str | None:
    note = (note or "").strip()
    if note in RESERVED_NOTES:
        raise EvaldecoError(f"{note!r} cannot be a note, since it is already a ref.")
    return note or None


def result_from(columns: Sequence[Any]) -> RowResult:
    position, row_id, digest, input, expected, metadata, trials = columns
    expected = Raw(expected) if expected else ABSENT
    return RowResult(
        position, row_id, digest, Raw(input), Raw(metadata), _decode_trials(trials), expected
    )


class History:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self.connection = connection

    def close(self) -> None:
        self.connection.close()

    def catch_up(self) -> None:
        """Start to read the database, if it did not exist when this history was opened."""
        [(_, _, file), *_] = self.connection.execute("PRAGMA database_list")
        if not file:
            self.close()
            self.connection = connect_for_reading(self.path)

    def runs(self, limit: int, *, versions: bool = False, offset: int = 0) -> list[Run]:
        """Return the runs, or only the versions among them, newest first."""
        return self._find("note IS NOT NULL" if versions else "TRUE", [], limit, offset)

    def by_id(self, run_id: str) -> Run | None:
        return self._first("run_id = ?", run_id)

    def by_prefix(self, prefix: str) -> list[Run]:
        return self._find("run_id >= ? AND run_id < ?", [prefix, f"{prefix}~"], limit=5)

    def by_note(self, note: str) -> Run | None:
        return self._first("note = ?", note)

    def latest(self) -> Run | None:
        return self._first(NOT_AUXILIARY)

    def at_commit(self, commit: str) -> Iterator[Run]:
        """Yield the runs made on a clean tree at this commit: whole ones first, then the newest.

        A run that was gated against another of them comes after the rest. It was the trial of a
        change that git does not track, such as a new file or a variable.
        """
        found = self.connection.execute(
            "WITH here AS (SELECT * FROM runs WHERE json_extract(details, '$.git.commit') = ?"
            " AND NOT json_extract(details, '$.git.dirty'))"
            " SELECT note, details FROM here ORDER BY partial IS NULL DESC,"
            " coalesce(json_extract(details, '$.against'), '') IN (SELECT run_id FROM here),"
            " seq DESC",
            [commit],
        )
        return starmap(self._run, found.fetchall())

    def version_before(self, run_id: str | None) -> Run | None:
        """Return the newest complete, unfiltered version before a run, or of all if it is None."""
        return self._first(
            "note IS NOT NULL AND status = 'complete' AND partial IS NULL"
            " AND seq < coalesce((SELECT seq FROM runs WHERE run_id = ?), 9e18)",
            run_id or "",
        )

    def notes(self) -> list[str]:
        query = "SELECT DISTINCT note FROM runs WHERE note IS NOT NULL"
        return [note for (note,) in self.connection.execute(query)]

    def data(self, run: Run, *, with_media: bool = False) -> "StoredRun":
        """Return the run with its rows. Restoring images and audio needs `with_media`."""
        return StoredRun(self.connection, run, with_media)

    def media_content(self, digest: str) -> Content | None:
        """Return the bytes and type of a stored image or sound, or None if they are not kept."""
        return read_content(self.connection, digest)

    def set_note(self, run_id: str, note: str | None) -> None:
        query = "UPDATE runs SET note = ? WHERE run_id = ?"
        self.connection.execute(query, [checked_note(note), run_id])

    def prune(self, keep: int) -> list[str]:
        """Delete all but the newest runs, the versions, and runs in progress."""
        execute = self.connection.execute
        candidates = execute(
            "SELECT run_id FROM runs WHERE note IS NULL"
            " AND seq NOT IN (SELECT seq FROM runs ORDER BY seq DESC LIMIT ?)",
            [keep],
        ).fetchall()
        doomed = [run_id for (run_id,) in candidates if not is_alive(self.path, run_id)]
        for run_id in doomed:
            self.delete(run_id)
        unfinished = self._find("status = 'running'", [], limit=-1)
        if doomed and not any(run.status == "running" for run in unfinished):
            execute("VACUUM")  # It would hold up the writer of a run in progress.
        return doomed

    def delete(self, run_id: str) -> None:
        execute = self.connection.execute
        of_run = "eval_id IN (SELECT eval_id FROM evals WHERE run_id = ?)"
        with self.connection:
            execute("BEGIN IMMEDIATE")
            for table in ("eval_results", "unscored_trials", "rechecks"):
                execute(f"DELETE FROM {table} WHERE {of_run}", [run_id])
            release_contents(self.connection, run_id)
            execute("DELETE FROM evals WHERE run_id = ?", [run_id])
            execute("DELETE FROM runs WHERE run_id = ?", [run_id])
        lock_path(self.path, run_id).unlink(missing_ok=True)

    def _first(self, condition: str, *values: str) -> Run | None:
        return next(iter(self._find(condition, values, limit=1)), None)

    def _find(
        self, condition: str, values: Sequence[str], limit: int, offset: int = 0
    ) -> list[Run]:
        found = self.connection.execute(
            f"SELECT note, details FROM runs WHERE {condition}"
            f" ORDER BY seq DESC LIMIT {limit:d} OFFSET {offset:d}",
            values,
        )
        return [self._run(note, details) for note, details in found.fetchall()]

    def _run(self, note: str | None, details: str) -> Run:
        execute = self.connection.execute
        run = msgspec.json.decode(details, type=Run)
        if run.status == "running" and not is_alive(self.path, run.run_id):
            # It was killed, unless it ended in the moment since it was read.
            for (details,) in execute("SELECT details FROM runs WHERE run_id = ?", [run.run_id]):
                run = msgspec.json.decode(details, type=Run)
            if run.status == "running":
                run = msgspec.structs.replace(run, status="incomplete")
        evals = [
            EvalRecord(
                msgspec.json.decode(definition, type=EvalDefinition),
                msgspec.json.decode(totals, type=Totals),
            )
            for definition, totals in execute(
                "SELECT definition, totals FROM evals WHERE run_id = ? ORDER BY eval_id",
                [run.run_id],
            )
        ]
        return scored_run(msgspec.structs.replace(run, note=note, evals=evals))


class StoredRun:
    """A stored run reads its rows from the database as they are asked for."""

    has_outputs = True

    def __init__(self, connection: sqlite3.Connection, run: Run, with_media: bool = False) -> None:
        self.connection = connection
        self.run = run
        self._with_media = with_media
        query = "SELECT name, eval_id FROM evals WHERE run_id = ?"
        self.eval_ids: dict[str, int] = dict(connection.execute(query, [run.run_id]))

    def with_media(self) -> "StoredRun":
        return StoredRun(self.connection, self.run, with_media=True)

    def row_scores(self, eval_name: str) -> list[RowScores]:
        found = self._select("position, row_id, digest, scores, status = 'error'", eval_name)
        return list(starmap(RowScores, found))

    def results(self, eval_name: str) -> Iterator[RowResult]:
        return map(self._result, self._select(RESULT_COLUMNS, eval_name))

    def result(self, eval_name: str, position: int) -> RowResult:
        found = self._select(RESULT_COLUMNS, eval_name, "AND position = ?", position)
        return self._result(found.fetchall()[0])

    def metadata(self, eval_name: str) -> Iterator[tuple[int, str]]:
        return self._select("position, metadata", eval_name)

    def media_content(self, digest: str) -> Content | None:
        return read_content(self.connection, digest)

    def rechecks(self, eval_name: str) -> dict[int, list[Trial]]:
        query = "SELECT position, trial FROM rechecks WHERE eval_id = ? ORDER BY position, number"
        found: dict[int, list[Trial]] = {}
        for position, trial in self.connection.execute(query, [self.eval_ids.get(eval_name)]):
            found.setdefault(position, []).append(
                msgspec.json.decode(self._whole(trial), type=Trial)
            )
        return found

    def unscored(self, eval_name: str) -> list[RowResult]:
        """Return the trials whose output was stored, but whose scorers never finished."""
        query = "SELECT result FROM unscored_trials WHERE eval_id = ?"
        found = self.connection.execute(query, [self.eval_ids.get(eval_name)])
        return [msgspec.json.decode(self._whole(result), type=RowResult) for (result,) in found]

    def _result(self, columns: Sequence[Any]) -> RowResult:
        if self._with_media:
            identity, values = columns[:3], columns[3:]
            columns = [*identity, *(each and self._whole(each) for each in values)]
        return result_from(columns)

    def _whole(self, text: str) -> str | bytes:
        if not self._with_media:
            return text
        return attach_contents(text.encode(), partial(read_content, self.connection))

    def _select(self, columns: str, eval_name: str, more: str = "", *values: int) -> sqlite3.Cursor:
        return self.connection.execute(
            f"SELECT {columns} FROM eval_results WHERE eval_id = ? {more} ORDER BY position",
            [self.eval_ids.get(eval_name), *values],
        )


@contextmanager
def open_history(path: Path) -> Iterator[History]:
    with closing(History(path, connect_for_reading(path))) as history, explained(path):
        yield history
