"""Answer the web UI's queries, both across runs and over the rows of one eval."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from evaldeco.records.rows import RowResult
from evaldeco.records.runs import GitState, Origin
from evaldeco.store.history import NOT_AUXILIARY, RESULT_COLUMNS, History, StoredRun, result_from
from evaldeco.store.searching import SEARCHED_COLUMNS, Search


class RunName(NamedTuple):
    run_id: str
    note: str | None
    started_at: str
    score: float | None
    partial: str | None
    finished: bool


class Appearance(NamedTuple):
    """An appearance is one row in one run, with its scores and what is known of that run."""

    run: RunName
    position: int
    digest: str
    scores: str
    error: bool
    reused: bool
    definition: str
    git_json: str | None
    origin_json: str | None

    @property
    def origin(self) -> Origin | None:
        """Return where the output came from, if this run only rescored or resumed it."""
        if not (self.reused and self.origin_json):
            return None
        return msgspec.json.decode(self.origin_json, type=Origin)

    @property
    def git(self) -> GitState | None:
        return msgspec.json.decode(self.git_json, type=GitState) if self.git_json else None


_NAME_COLUMNS = "run_id, note, started_at, runs.score, partial, runs.status = 'complete'"


def change_token(history: History) -> str:
    """Return a text that changes whenever a run is added, advanced, noted, pruned or killed."""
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
    """Return the versions, or else the other runs, newest first."""
    query = (
        f"SELECT {_NAME_COLUMNS} FROM runs WHERE (note IS NOT NULL) = ? ORDER BY seq DESC LIMIT ?"
    )
    return list(map(RunName._make, history.connection.execute(query, [versions, limit])))


def ids_of_runs_with(history: History, eval_name: str, *, versions: bool) -> list[str]:
    """Return the ids of the runs that have this eval, newest first."""
    found = history.connection.execute(
        "SELECT run_id FROM evals JOIN runs USING (run_id)"
        " WHERE name = ? AND (note IS NOT NULL OR NOT ?) ORDER BY seq DESC",
        [eval_name, versions],
    )
    return [run_id for (run_id,) in found]


def newest_run_of_each_eval(history: History) -> list[tuple[str, str]]:
    """Return each eval's name with the id of its newest run. The newest runs come first."""
    return history.connection.execute(
        "SELECT name, run_id FROM evals JOIN runs USING (run_id)"
        " WHERE eval_id IN (SELECT max(eval_id) FROM evals WHERE run_id NOT IN"
        f" (SELECT run_id FROM runs WHERE NOT ({NOT_AUXILIARY})) GROUP BY name)"
        " ORDER BY seq DESC, eval_id"
    ).fetchall()


def recent_scores(history: History, eval_name: str, limit: int) -> list[float]:
    """Return the eval's scores in its latest whole runs, oldest first."""
    found = history.connection.execute(
        "SELECT evals.score FROM evals JOIN runs USING (run_id) WHERE name = ?"
        " AND status = 'complete' AND partial IS NULL AND evals.score IS NOT NULL"
        f" AND {NOT_AUXILIARY} ORDER BY eval_id DESC LIMIT ?",
        [eval_name, limit],
    )
    return [score for (score,) in found][::-1]


class StoredRows:
    """Query the stored rows of one eval in one run."""

    def __init__(self, data: StoredRun, eval_name: str) -> None:
        self._execute = data.connection.execute
        self._record = data.run.eval_named(eval_name)
        self._eval_id = data.eval_ids[eval_name]

    def durations(self) -> dict[int, float]:
        return dict(self._select("position, duration_ms"))

    def first(self, count: int) -> list[RowResult]:
        return list(map(result_from, self._select(RESULT_COLUMNS).fetchmany(count)))

    def at(self, position: int) -> RowResult | None:
        found = self._select(RESULT_COLUMNS, "position = :at", at=position).fetchone()
        return result_from(found) if found else None

    def metadata(self) -> Iterator[tuple[str, list[int]]]:
        """Yield each distinct metadata, in dataset order, with the positions of its rows."""
        found = self._execute(
            "SELECT metadata, json_group_array(position) FROM eval_results WHERE eval_id = ?"
            " GROUP BY metadata ORDER BY min(position)",
            [self._eval_id],
        )
        return ((metadata, msgspec.json.decode(positions)) for metadata, positions in found)

    def metadata_keys(self) -> list[str]:
        """Return the keys. Those with short values come first, as the likeliest categories."""
        found = self._execute(
            "SELECT key FROM (SELECT DISTINCT metadata FROM eval_results WHERE eval_id = ?),"
            " json_each(metadata) WHERE key NOT LIKE '$%'"
            " GROUP BY key ORDER BY max(length(value)), key",
            [self._eval_id],
        )
        return [key for (key,) in found]

    def matching(self, phrase: str) -> set[int]:
        """Return the positions of the rows with this phrase in an id, a value or an error."""
        search, columns = Search(phrase), ", ".join(["position", *SEARCHED_COLUMNS])
        found = self._select(columns, search.condition, **search.patterns)
        return {position for position, *texts in found if search.finds(texts)}

    def appearances(self, row: RowResult, limit: int) -> list[Appearance]:
        """Find the row in the `limit` runs of this eval nearest to this one, oldest first."""
        runs = self._execute(
            "SELECT eval_id, json_extract(totals, '$.dataset_fingerprint'), definition,"
            " json_extract(details, '$.git'), json_extract(details, '$.origin'),"
            f" {_NAME_COLUMNS} FROM evals JOIN runs USING (run_id)"
            " WHERE name = ? ORDER BY abs(eval_id - ?) LIMIT ?",
            [self._record.name, self._eval_id, limit],
        ).fetchall()
        query = (
            "SELECT position, digest, scores, status = 'error', json_extract(trials, '$[0].reused')"
            " FROM eval_results WHERE eval_id = :eval AND position = {} AND row_id = :row"
        )
        anywhere = "(SELECT position FROM eval_results WHERE eval_id = :eval AND row_id = :row)"
        # Only a position can be looked up, so try where the row was last seen before scanning,
        # and scan only one run of each dataset that lacks it.
        position, lacking, found = row.position, set(), []
        for eval_id, dataset, definition, git, origin, *name in sorted(runs):
            if dataset in lacking and eval_id != self._eval_id:
                continue
            values = {"eval": eval_id, "row": row.id, "at": position}
            seen = (
                self._execute(query.format(":at"), values).fetchone()
                or self._execute(query.format(anywhere), values).fetchone()
            )
            if seen:
                position = seen[0]
                found.append(Appearance._make([RunName(*name), *seen, definition, git, origin]))
            else:
                lacking.add(dataset)
        return found

    def _select(self, columns: str, condition: str = "TRUE", **values: str | int) -> sqlite3.Cursor:
        return self._execute(
            f"SELECT {columns} FROM eval_results WHERE eval_id = :eval AND ({condition})"
            " ORDER BY position",
            {"eval": self._eval_id, **values},
        )
