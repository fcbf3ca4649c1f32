"""Build the schema in numbered steps. A released step never changes, so add another."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"EVDC")

STEPS = [
    """
    CREATE TABLE runs (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL UNIQUE,
        status TEXT NOT NULL,
        note TEXT,
        score REAL,
        started_at TEXT NOT NULL,
        partial TEXT,
        details TEXT NOT NULL
    );
    CREATE INDEX runs_by_note ON runs (note, seq) WHERE note IS NOT NULL;

    CREATE TABLE evals (
        eval_id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL REFERENCES runs (run_id),
        name TEXT NOT NULL,
        score REAL,
        definition TEXT NOT NULL,
        totals TEXT NOT NULL,
        UNIQUE (run_id, name)
    );
    CREATE INDEX evals_by_name ON evals (name, eval_id);

    CREATE TABLE eval_results (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        position INTEGER NOT NULL,
        row_id TEXT NOT NULL,
        digest TEXT NOT NULL,
        status TEXT NOT NULL,
        score REAL,
        duration_ms REAL NOT NULL,
        scores TEXT NOT NULL,
        metadata TEXT NOT NULL,
        expected TEXT,
        input TEXT NOT NULL,
        trials TEXT NOT NULL,
        UNIQUE (eval_id, position, row_id)
    );

    CREATE TABLE unscored_trials (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        row_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        result TEXT NOT NULL,
        UNIQUE (eval_id, row_id, number)
    )
    """,
    """
    CREATE TABLE rechecks (
        eval_id INTEGER NOT NULL REFERENCES evals (eval_id),
        position INTEGER NOT NULL,
        number INTEGER NOT NULL,
        trial TEXT NOT NULL,
        UNIQUE (eval_id, position, number)
    );

    CREATE TABLE media (
        digest TEXT NOT NULL UNIQUE,
        content BLOB NOT NULL
    );

    CREATE TABLE media_uses (
        digest TEXT NOT NULL,
        run_id TEXT NOT NULL REFERENCES runs (run_id),
        PRIMARY KEY (digest, run_id)
    ) WITHOUT ROWID
    """,
]


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    for number, step in enumerate(STEPS, start=1):
        if version_of(connection) >= number:
            continue
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if version_of(connection) < number:  # Another process may have got here first.
                for statement in step.split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {number}")
