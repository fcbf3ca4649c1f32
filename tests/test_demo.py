import re
import shutil
import subprocess
import sys

from tests.conftest import REPO


def test_the_demo_passes_bad_luck_and_confirms_broken_rows(project):
    ignore = shutil.ignore_patterns(".evaldeco", "__pycache__")
    shutil.copytree(REPO / "examples/helpdesk", project.root, ignore=ignore, dirs_exist_ok=True)
    printed = subprocess.check_output(
        [sys.executable, project.root / "demo.py"], env=project.env, text=True
    )
    _, unlucky, broken = printed.split("\n# ")[1:]
    assert re.search(r"-0\.\d+ within noise", unlucky) and "No regression" in unlucky
    assert "passed 5 of 5, now 0 of" in broken and "Regression: 8 rows confirmed broken" in broken
