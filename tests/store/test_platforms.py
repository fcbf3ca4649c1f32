"""The store works with the Pythons, SQLites and paths that users have."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from evaldeco import store
from evaldeco.store.database import StoreError, create, sqlite_uri


@pytest.mark.parametrize(
    "unportable",
    [
        pytest.param(r"\?[\d{]", id="Python 3.12.3 warns of numbered placeholders"),
        pytest.param(r"RETURNING|DROP COLUMN|MATERIALIZED|\bSTRICT\b|->>", id="after SQLite 3.32"),
    ],
)
def test_no_statement_uses_syntax_that_a_supported_version_refuses(unportable):
    files = list(Path(store.__file__).parent.glob("*.py"))
    assert files
    assert [file.name for file in files if re.search(unportable, file.read_text("utf-8"))] == []


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(StoreError, match=r"has SQLite 3\.31\.1, and 3\.32 or newer is needed"):
        create(tmp_path / "runs.db")


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\my evals\runs.db", "file:////server/share/my%20evals/runs.db?mode=ro"),
        (r"C:\100% #1\runs.db", "file:///C:/100%25%20%231/runs.db?mode=ro"),
    ],
)
def test_a_windows_path_has_no_host_in_its_uri(path, uri):
    assert sqlite_uri(PureWindowsPath(path), "ro") == uri


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
def test_sqlite_opens_the_uri_of_a_unc_path(tmp_path):
    # POSIX reads //a/b as /a/b, so a local file can stand in for one on a server.
    unc = PureWindowsPath(f"/{tmp_path}/é ?#.db")
    assert unc.drive.startswith("\\\\")
    with closing(sqlite3.connect(sqlite_uri(unc, "rwc"), uri=True)) as database:
        database.execute("CREATE TABLE t (a)")
    assert (tmp_path / "é ?#.db").exists()
