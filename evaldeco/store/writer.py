"""Write a run to the database, committing each batch of rows with the totals that count it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiosqlite
import msgspec

from evaldeco.analysis.tally import GradedRow
from evaldeco.records.credentials import Credentials
from evaldeco.records.media import MEDIA_MARK, detach_contents
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.runs import Run, Totals
from evaldeco.store.database import BUSY_SECONDS, create, explained
from evaldeco.store.liveness import alive
from evaldeco.store.media import write_contents

_ROWS_PER_STATEMENT = 250
_USERS_JSON = {"metadata", "expected", "input", "trials", "result", "trial"}
_encode = msgspec.json.Encoder().encode


class _Table(NamedTuple):
    name: str
    columns: tuple[str, ...]

    def statement(self, rows: int) -> str:
        marks = ",".join([f"({','.join('?' * len(self.columns))})"] * rows)
        return f"REPLACE INTO {self.name} ({', '.join(self.columns)}) VALUES {marks}"


_RESULTS = _Table(
    "eval_results",
    (
        *("eval_id", "position", "row_id", "digest", "status", "score", "duration_ms"),
        *("scores", "metadata", "expected", "input", "trials"),
    ),
)
_UNSCORED = _Table("unscored_trials", ("eval_id", "row_id", "number", "result"))
_RECHECKS = _Table("rechecks", ("eval_id", "position", "number", "trial"))


class Batch(NamedTuple):
    run: Run
    run_changed: bool
    """The run has changed in more than its evals and the score that follows from them."""
    rows: dict[str, list[GradedRow]]
    unscored: Sequence[tuple[str, RowResult]]
    """These trials, each with its eval's name, have an output whose scorers are still busy."""
    rechecks: Sequence[tuple[str, int, Trial]]
    """Each recheck comes with its eval's name and its row's position."""


class RunWriter:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._execute = connection.execute_fetchall
        self._connection = connection
        self._eval_ids: dict[str, int] = {}
        self._written: dict[str, Totals] = {}
        self._contents: dict[str, bytes | None] = {}
        """The images and sounds that were taken out of the current batch wait here, by digest."""

    async def write(self, batch: Batch) -> None:
        batch = Credentials().out_of_record(batch, Batch)
        if batch.run_changed:
            await self._write_run(batch.run)
        await self._write_evals(batch.run)
        for name, rows in batch.rows.items():
            await self._replace(_RESULTS, self._result_values(name, rows))
        await self._replace(_UNSCORED, self._unscored_values(batch.unscored))
        await self._replace(_RECHECKS, self._recheck_values(batch.rechecks))
        if self._contents:
            await write_contents(self._connection, batch.run.run_id, self._contents)
            self._contents = {}
        if batch.run.status == "complete" and not batch.run.load_errors:
            await self._execute(
                "DELETE FROM unscored_trials"
                " WHERE eval_id IN (SELECT eval_id FROM evals WHERE run_id = ?)",
                [batch.run.run_id],
            )
        await self._connection.commit()

    async def _write_run(self, run: Run) -> None:
        # The note is written once, since a person may edit it while the run goes on.
        details = _json(msgspec.structs.replace(run, note=None, evals=[]))
        await self._execute(
            "INSERT INTO runs (run_id, status, note, score, started_at, partial, details)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id) DO UPDATE"
            " SET (status, score, partial, details)"
            " = (excluded.status, excluded.score, excluded.partial, excluded.details)",
            [run.run_id, run.status, run.note, run.score, run.started_at, run.partial, details],
        )
        if run.is_mixed:  # A forced resume may learn this only from the models that it calls.
            await self._execute("UPDATE runs SET note = NULL WHERE run_id = ?", [run.run_id])

    async def _write_evals(self, run: Run) -> None:
        for record in run.evals:
            name, totals = record.name, record.totals
            if name not in self._eval_ids:
                [self._eval_ids[name]] = await self._connection.execute_insert(  # type: ignore[misc]
                    "INSERT INTO evals (run_id, name, definition, score, totals)"
                    " VALUES (?, ?, ?, ?, ?)",
                    [run.run_id, name, _json(record.definition), totals.score, _json(totals)],
                )
            elif self._written[name] is not totals:
                await self._execute(
                    "UPDATE evals SET definition = ?, score = ?, totals = ? WHERE eval_id = ?",
                    [_json(record.definition), totals.score, _json(totals), self._eval_ids[name]],
                )
            self._written[name] = totals

    async def _replace(self, table: _Table, values: list[Any]) -> None:
        self._detach_media(table, values)
        # Many rows to a statement, because each statement must win back the GIL, which takes
        # milliseconds while a task is computing. Statements of one size are compiled once.
        width = len(table.columns)
        size = width * _ROWS_PER_STATEMENT
        whole = len(values) - len(values) % size
        if whole:
            chunks = [values[start : start + size] for start in range(0, whole, size)]
            statement = table.statement(_ROWS_PER_STATEMENT)
            await (await self._connection.executemany(statement, chunks)).close()
        if rest := values[whole:]:
            await self._execute(table.statement(len(rest) // width), rest)

    def _detach_media(self, table: _Table, values: list[Any]) -> None:
        width = len(table.columns)
        for index in (at for at, name in enumerate(table.columns) if name in _USERS_JSON):
            # A whole column is searched at once, since few have any media.
            if MEDIA_MARK.decode() in "".join(filter(None, values[index::width])):
                values[index::width] = map(self._detached, values[index::width])

    def _detached(self, text: str | None) -> str | None:
        if text is None:
            return None
        detached, contents = detach_contents(text.encode())
        self._contents |= {key: data or self._contents.get(key) for key, data in contents.items()}
        return detached.decode()

    def _result_values(self, eval_name: str, rows: Sequence[GradedRow]) -> list[Any]:
        eval_id = self._eval_ids[eval_name]
        values: list[Any] = []
        for row, scores, grade in rows:
            values += (
                eval_id,
                row.position,
                row.id,
                row.digest,
                grade.status,
                grade.score,
                row.duration_ms,
                scores,
                str(row.metadata, "utf-8"),
                str(row.expected, "utf-8") or None,
                str(row.input, "utf-8"),
                _encode(row.trials).decode(),
            )
        return values

    def _unscored_values(self, unscored: Sequence[tuple[str, RowResult]]) -> list[Any]:
        return [
            value
            for name, row in unscored
            for value in (self._eval_ids[name], row.id, row.trials[0].number, _json(row))
        ]

    def _recheck_values(self, rechecks: Sequence[tuple[str, int, Trial]]) -> list[Any]:
        return [
            value
            for name, position, trial in rechecks
            for value in (self._eval_ids[name], position, trial.number, _json(trial))
        ]


@asynccontextmanager
async def open_writer(path: Path, run_id: str) -> AsyncIterator[RunWriter]:
    create(path)
    with explained(path), alive(path, run_id):
        # A cached statement holds on to its last values, so few are kept.
        async with aiosqlite.connect(
            path, timeout=BUSY_SECONDS, isolation_level="IMMEDIATE", cached_statements=4
        ) as connection:
            await connection.execute_fetchall("PRAGMA synchronous = NORMAL")
            yield RunWriter(connection)


def _json(record: object) -> str:
    return _encode(record).decode()
