"""The queries of the web UI: across runs, and over the rows of one eval."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from evaldeco.analysis.row_index import RowFacts
from evaldeco.records.rows import RowResult
from evaldeco.records.runs import GitState
from evaldeco.store.history import RESULT_COLUMNS, History, StoredRun, result_from


class RunName(NamedTuple):
    run_id: str
    note: str | None
    started_at: str
    score: float | None
    partial: str | None
    finished: bool


class Sighting(NamedTuple):
    """One row in one run."""

    run: RunName
    position: int
    digest: str
    scores: str
    error: bool
    definition: str
    git_json: str | None

    @property
    def git(self) -> GitState | None:
        return msgspec.json.decode(self.git_json, type=GitState) if self.git_json else None


_NAME_COLUMNS = "run_id, note, started_at, runs.score, partial, runs.status = 'complete'"


def revision(history: History) -> str:
    """Changes whenever a run is added, advanced, noted, pruned or killed."""
    execute = history.connection.execute
    whole = execute(
        "SELECT count(*), max(seq), group_concat(seq || ' ' || note) FROM runs"
    ).fetchone()
    unfinished = execute("SELECT run_id FROM runs WHERE status = 'running'").fetchall()
    return repr((whole, [history.by_id(run_id) for (run_id,) in unfinished]))


def run_count(history: History, *, versions: bool) -> int:
    query = f"SELECT count({'note' if versions else '*'}) FROM runs"
    return int(history.connection.execute(query).fetchone()[0])


def run_names(history: History, limit: int, *, versions: bool) -> list[RunName]:
    """Newest first: the versions, or else the other runs."""
    query = (
        f"SELECT {_NAME_COLUMNS} FROM runs WHERE (note IS NOT NULL) = ? ORDER BY seq DESC LIMIT ?"
    )
    return list(map(RunName._make, history.connection.execute(query, [versions, limit])))


def ids_of_runs_with(history: History, eval_name: str, *, versions: bool) -> list[str]:
    """Newest first."""
    found = history.connection.execute(
        "SELECT run_id FROM evals JOIN runs USING (run_id)"
        " WHERE name = ? AND (note IS NOT NULL OR NOT ?) ORDER BY seq DESC",
        [eval_name, versions],
    )
    return [run_id for (run_id,) in found]


class StoredRows:
    """One eval of one run."""

    def __init__(self, data: StoredRun, eval_name: str) -> None:
        self._execute = data.connection.execute
        self._record = data.run.eval_named(eval_name)
        self._eval_id = data.eval_ids[eval_name]

    def facts(self) -> Iterator[RowFacts]:
        return self._select("position, scores, status = 'error', duration_ms")

    def first(self, count: int) -> list[RowResult]:
        return list(map(result_from, self._select(RESULT_COLUMNS).fetchmany(count)))

    def at(self, position: int) -> RowResult | None:
        found = self._select(RESULT_COLUMNS, "position = :at", at=position).fetchone()
        return result_from(found) if found else None

    def metadata(self) -> Iterator[tuple[int, str]]:
        return self._select("position, metadata")

    def metadata_keys(self) -> list[str]:
        """Those with the shortest values first, which are the likeliest to be categories."""
        found = self._execute(
            "SELECT key FROM (SELECT DISTINCT metadata FROM eval_results WHERE eval_id = ?),"
            " json_each(metadata) WHERE key NOT LIKE '$%'"
            " GROUP BY key ORDER BY max(length(value)), key",
            [self._eval_id],
        )
        return [key for (key,) in found]

    def matching(self, text: str) -> set[int]:
        """The positions of rows with this text in an id, value or error, whatever its case."""
        stored = msgspec.json.encode(text).decode()[1:-1]
        test, patterns = _containing(stored)

        def within(*values: str) -> str:
            return f"({' OR '.join(map(test.format, values))})"

        def in_trial(trial: str, path: str) -> str:
            return within(
                f"json_quote(json_extract({trial}, '{path}.output'))",
                f"json_extract({trial}, '{path}.error')",
                f"json_extract({trial}, '{path}.scorer_errors')",
            )

        # `trials` also holds keys and timings, so a hit there is checked against what people see.
        in_trials = (
            in_trial("trials", "$[0]")
            if self._record.definition.trials == 1
            else f"EXISTS (SELECT 1 FROM json_each(trials) WHERE {in_trial('value', '$')})"
        )
        in_row = within("row_id", "input", "expected", "metadata")
        condition = f"{in_row} OR ({within('trials')} AND {in_trials})"
        return {position for (position,) in self._select("position", condition, **patterns)}

    def sightings(self, row: RowResult, limit: int) -> list[Sighting]:
        """The row in the `limit` runs of this eval nearest to this one, oldest first."""
        runs = self._execute(
            f"SELECT eval_id, json_extract(totals, '$.dataset_fingerprint'), definition,"
            f" json_extract(details, '$.git'), {_NAME_COLUMNS} FROM evals JOIN runs USING (run_id)"
            " WHERE name = ? ORDER BY abs(eval_id - ?) LIMIT ?",
            [self._record.name, self._eval_id, limit],
        ).fetchall()
        query = (
            "SELECT position, digest, scores, status = 'error' FROM eval_results"
            " WHERE eval_id = :eval AND position = {} AND row_id = :row"
        )
        anywhere = "(SELECT position FROM eval_results WHERE eval_id = :eval AND row_id = :row)"
        # Only a position can be looked up, so try where the row was last seen before scanning,
        # and scan only one run of each dataset that lacks it.
        position, lacking, found = row.position, set(), []
        for eval_id, dataset, definition, git, *name in sorted(runs):
            if dataset in lacking:
                continue
            values = {"eval": eval_id, "row": row.id, "at": position}
            seen = (
                self._execute(query.format(":at"), values).fetchone()
                or self._execute(query.format(anywhere), values).fetchone()
            )
            if seen:
                position = seen[0]
                found.append(Sighting._make([RunName(*name), *seen, definition, git]))
            else:
                lacking.add(dataset)
        return found

    def _select(self, columns: str, condition: str = "TRUE", **values: str | int) -> sqlite3.Cursor:
        return self._execute(
            f"SELECT {columns} FROM eval_results WHERE eval_id = :eval AND ({condition})"
            " ORDER BY position",
            {"eval": self._eval_id, **values},
        )


def _containing(text: str) -> tuple[str, dict[str, str]]:
    """An SQL test of `{0}`, and its patterns. LIKE is quicker, but ignores case in ASCII only."""
    if all(char.isascii() or char.lower() == char.upper() for char in text):
        escaped = "".join(f"!{char}" if char in "%_!" else char for char in text)
        return "{0} LIKE :text ESCAPE '!'", {"text": f"%{escaped}%"}

    def cases(char: str) -> list[str]:
        return sorted({each for each in (char, char.lower(), char.upper()) if len(each) == 1})

    def any_of(chars: list[str]) -> str:
        return f"[{''.join(chars)}]" if len(chars) > 1 or chars[0] in "*?[" else chars[0]

    # A pattern for each case of the first letter, since one that begins with a set is slow.
    rest = "".join(any_of(cases(char)) for char in text[1:])
    patterns = {f"case{n}": f"*{any_of([first])}{rest}*" for n, first in enumerate(cases(text[0]))}
    return " OR ".join(f"{{0}} GLOB :{name}" for name in patterns), patterns
