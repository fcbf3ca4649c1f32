import shutil
import subprocess
import sys

from tests.conftest import REPO


def test_the_demo_catches_a_regression(project):
    ignore = shutil.ignore_patterns(".evaldeco", "__pycache__")
    shutil.copytree(REPO / "examples/helpdesk", project.root, ignore=ignore, dirs_exist_ok=True)
    printed = subprocess.check_output(
        [sys.executable, project.root / "demo.py"], env=project.env, text=True
    )
    assert "regressed: 6 broke, 0 fixed" in printed
