import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

REPO = Path(__file__).parent.parent
SHARED_DATA = REPO.parent / "shared" / "data"

collect_ignore = ["sdks"]  # `make test-sdks` installs what these need, and names them.

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


class Project:
    """A user's folder, driven through the real command line."""

    def __init__(self, root):
        self.root = root
        self.db = root / ".evaldeco" / "runs.db"
        unwanted = ("EVALDECO_", "PYTEST_", "GIT_", "FORCE_COLOR", "PYTHONUNBUFFERED")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.started = []

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def lines(self, name):
        path = self.root / name
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def start(self, *args, env=None, cwd=".", **options):
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "evaldeco", *map(str, args)],
            cwd=self.root / cwd,
            env={**self.env, **(env or {})},
            encoding="utf-8",
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )
        self.started.append(process)
        return process

    def cli(self, *args, exit=0, **options):
        """Run a command to its end and check its exit code, unless `exit` is None."""
        process = self.start(*args, **options)
        out, err = process.communicate(timeout=180)
        assert exit in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def json(self, *args, **options):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.cli(*args, **options).stdout, parse_constant=refuse)

    def results(self, ref="latest"):
        return self.json("show", ref, "--full")["evals"][0]["results"]

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *args]
        return subprocess.check_output(command, cwd=self.root, env=self.env, text=True).strip()

    def close(self):
        for process in self.started:
            if process.returncode is None:
                process.kill()
                process.wait()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.close()


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED_DATA
