"""What is sent to other machines."""

import io
import zipfile

import pytest

from evaldeco.cluster import shipping
from evaldeco.config import Project
from evaldeco.errors import EvaldecoError


def shipped(project):
    config = Project(project.root, project.root / "runs.db", (project.root,), "threshold", {})
    return set(zipfile.ZipFile(io.BytesIO(shipping.archive_of(config, []))).namelist())


def test_secrets_and_ignored_files_stay_behind(project, tmp_path_factory):
    project.git("init")
    project.git("init", "vendor")
    project.write(".gitignore", "*.key\nprivate/\n")
    project.write("vendor/.gitignore", "token.txt\n")
    wanted = {"app.py", "prompts/system.txt", "vendor/library.py"}
    secret = [".env", ".env.local", "app/.env", "prod.env", "prompts/a.key", "private/b.py"]
    for name in (*wanted, *secret, "vendor/token.txt", "runs.db", "runs.db-cache/entry"):
        project.write(name, "text")
    outside = tmp_path_factory.mktemp("outside") / "secret"
    outside.write_text("text")
    for name, target in {"to_env": ".env", "to_outside": outside, "to_app": "app.py"}.items():
        (project.root / name).symlink_to(target)
    assert shipped(project) == wanted | {"to_app"}


@pytest.mark.parametrize("inside_an_ignored_folder", [False, True])
def test_ignore_rules_that_git_cannot_apply_are_refused(project, inside_an_ignored_folder):
    if inside_an_ignored_folder:
        project.git("init")
        project.write(".gitignore", "inner/\n")
        project.root /= "inner"
    project.write(".gitignore", "*.key\n")
    project.write("a.key", "text")
    with pytest.raises(EvaldecoError, match="git init"):
        shipped(project)


def test_a_project_over_the_limit_names_its_largest_file(project):
    with project.write("weights.bin", "").open("wb") as file:
        file.truncate(shipping.MAX_BYTES + 1)
    with pytest.raises(EvaldecoError, match=r"at most 100 MB.*weights\.bin \(100\.0 MB\)"):
        shipped(project)


def test_an_eval_file_that_would_stay_behind_is_refused(project, cluster):
    project.write(
        ".hidden/a.eval.py",
        """
        from evaldeco import eval_case
        eval_case(lambda text: text, name="a", data=[("a", "a")], scorers={"any": lambda output: 1})
        """,
    )
    run = project.cli("run", ".hidden/a.eval.py", "--dask", cluster.address, exit=2)
    assert "would not send this file" in run.stderr
