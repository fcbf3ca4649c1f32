"""What users install is whole, and works away from the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.conftest import REPO, Project

SHIPPED = ["evaldeco", "web", "skills"]


@pytest.fixture
def source(tmp_path_factory):
    """The working tree as a repository of its own."""
    copy = Project(tmp_path_factory.mktemp("source"))
    for folder in SHIPPED:
        shutil.copytree(
            REPO / folder, copy.root / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(REPO / file, copy.root)
    copy.git("init")
    copy.git("add", ".")
    copy.git("commit", "-m", "all")
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_clean_install_runs_a_users_eval(project, source, tmp_path_factory, way):
    requirement = f"git+{source.root.as_uri()}"
    if way == "wheel":  # By way of the sdist, so that is checked too.
        subprocess.run(
            [sys.executable, "-m", "build"], cwd=source.root, check=True, capture_output=True
        )
        [requirement] = source.root.glob("dist/*.whl")
    environment = tmp_path_factory.mktemp("environment")
    venv.create(environment)
    scripts = environment / Path(sys.executable).parent.name
    pip = [sys.executable, "-m", "pip", "--python", scripts / Path(sys.executable).name]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", requirement], check=True)

    def installed(*args):
        return subprocess.check_output(
            [scripts / "evaldeco", *args], cwd=project.root, env=project.env
        )

    installed("init")
    installed("init", "--skill")
    installed("run")
    assert b"<html" in installed("export", "--format", "html")
    assert list(project.root.rglob("SKILL.md"))

    [package] = environment.glob("**/site-packages/evaldeco")
    for name in source.git("ls-files", *SHIPPED).splitlines():
        assert (package / name.removeprefix("evaldeco/")).is_file()
