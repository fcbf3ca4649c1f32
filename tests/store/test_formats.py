"""What each released format wrote keeps opening, whole. Never edit a folder in formats/."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evaldeco import load_run
from evaldeco.store.migrations import STEPS

FORMATS = sorted((Path(__file__).parent / "formats").iterdir())


def within(now, then):
    """`now` without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def test_every_format_has_its_files():
    assert sorted(int(folder.name) for folder in FORMATS) == list(range(1, len(STEPS) + 1))


def restore(project, folder):
    """Give the project the folder's database, and return what `show --full` said of it then."""
    project.db.parent.mkdir()
    with closing(sqlite3.connect(project.db)) as connection:
        connection.executescript((folder / "runs.sql").read_text("utf-8"))
    return json.loads((folder / "shown.json").read_bytes())


def test_format_2_keeps_its_rechecks_images_and_metrics(project):
    folder = FORMATS[1]
    shown = restore(project, folder)
    assert within(project.json("show", "gated", "--full"), shown) == shown
    for sides in (["v2", "gated"], [folder / "baseline.json", folder / "shown.json"]):
        diff = project.json("diff", *sides, exit=1)
        assert diff["rechecks"]["confirmed"] == 1
        assert diff["evals"][0]["metrics"]["macro_f1"]["to"] == pytest.approx(2 / 3)
    assert load_run("v2", db=project.db).evals[0].results[0].input["image"].startswith(b"\x89PNG")


def test_format_1_and_its_files_read_as_they_did(project):
    folder = FORMATS[0]
    shown = restore(project, folder)
    assert within(project.json("show", "v1", "--full"), shown) == shown
    assert [run["status"] for run in project.json("list")] == ["incomplete", "complete"]
    for file in ("baseline.json", "shown.json"):
        [change] = project.json("diff", folder / file, "v1", exit=2)["evals"]
        assert change["rows"] == {"paired": 5, "added": 0, "removed": 0, "edited": 0}
        right = change["scorers"]["right"]
        assert (right["from"], right["to"], right["lost"]) == (0.5, 0.5, 1)


def test_a_baseline_that_the_first_release_exported_still_gates(project):
    released = Path(__file__).parent / "released"
    project.write("app.eval.py", (released / "app.txt").read_text("utf-8"))
    gate, broken = ["--against", released / "baseline.json"], {"BROKEN": "1"}
    project.cli("run", *gate)
    project.cli("run", *gate, env=broken, exit=1)
    assert (
        "scores it differently" in project.cli("run", "lenient", *gate, env=broken, exit=2).stdout
    )


def test_an_old_database_that_cannot_be_written_to_is_read_and_left_alone(tmp_path, monkeypatch):
    path = tmp_path / "runs.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((FORMATS[0] / "runs.sql").read_text("utf-8"))
    before = path.read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write to any file.
    assert len(load_run("v1", db=path).evals[0].results) == 5
    assert path.read_bytes() == before
