import subprocess
import sys

import pytest

from tests.evals import write_eval


@pytest.fixture
def app(project):
    project.write("pyproject.toml", "")
    project.write(".env", '\ufeffAPP_MODEL=small\nexport APP_REGION="from the file"\n')
    project.env["APP_REGION"] = "from the shell"
    write_eval(
        project,
        """
        MODEL = os.environ["APP_MODEL"]

        @eval_case(data=[("q", ["small", "from the shell"])], scorers=exact_match, min_score=1)
        def settings(question):
            return [MODEL, flag("APP_REGION")]
        """,
        name="evals/app.eval.py",
    )
    return project


@pytest.mark.parametrize("options", [[], ["--workers", "1"]])
def test_a_run_loads_the_project_s_env_file_under_the_environment(app, options):
    assert app.json("run", "--json", *options, cwd="evals")["score"] == 1


def test_pytest_loads_it_too(app):
    command = [sys.executable, "-m", "pytest", "--evals", "-q"]
    result = subprocess.run(command, cwd=app.root, env=app.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_an_env_file_that_is_not_utf_8_is_named(app):
    (app.root / ".env").write_text("APP_MODEL=small", encoding="utf-16")
    assert "Cannot load .env: save it as UTF-8" in app.cli("run", exit=2).stderr
