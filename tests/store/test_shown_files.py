"""A file from `show --full` stands for its run."""

import json
from pathlib import Path

from evaldeco.analysis.compare import compare_runs
from evaldeco.reports.diff_report import caveats
from evaldeco.reports.terminal import plain_text
from evaldeco.store.files import read_run_file

SHOWN = Path(__file__).parent / "formats" / "2" / "shown.json"


def run_file(path, model, origin=None):
    shown = json.loads(SHOWN.read_bytes())
    shown["origin"] = origin
    shown["evals"][0]["models"] = {model: {}}
    path.write_text(json.dumps(shown))
    return read_run_file(path)


def test_a_diff_of_files_names_a_change_of_model(tmp_path):
    before, after = (run_file(tmp_path / f"{name}.json", name) for name in ("large", "small"))
    assert "model: large -> small" in plain_text(caveats(compare_runs(before, after)))


def test_a_diff_warns_of_a_file_whose_run_mixed_two_versions(tmp_path):
    origin = {"kind": "resume", "run_id": "earlier", "mixed": True}
    before = run_file(tmp_path / "mixed.json", "large", origin)
    after = run_file(tmp_path / "plain.json", "large")
    assert "mixes the outputs of two versions" in plain_text(caveats(compare_runs(before, after)))
