"""Run the examples of a page of the manual, in order, as a reader would.

CONTRIBUTING.md says what each kind of code block means.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.conftest import REPO
from tests.manual.model import ManualModel

README = REPO / "README.md"
DOCS = sorted(REPO.glob("docs/**/*.md"))
SKILL = REPO / "skills/evaldeco/SKILL.md"
NEED_SDKS = [REPO / "docs/how-to/agent.md", REPO / "docs/how-to/from-pydantic-evals.md"]

FENCE = re.compile(
    r'^(?P<indent> *)```(?P<language>\w+)(?: title="(?P<title>[^"]+)")?\n'
    r"(?P<text>.*?)^(?P=indent)```$"
    r"(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.DOTALL | re.MULTILINE,
)
EXIT_COMMENT = re.compile(r"^(.*?) +# exits (\d+)\b.*$", re.MULTILINE)
# These differ each time: the ids of runs and commits, and durations.
VARYING = re.compile(r"\b[0-9a-f]{7,12}\b|(?:< )?\b[\d.]+ (?:ms|s)\b")

needs_shell_tools = pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "jq", "sqlite3"])), reason="needs bash, jq and sqlite3"
)


def examples(page):
    found = FENCE.finditer(page.read_text(encoding="utf-8"))
    return [each for each in found if each["title"] or each["language"] in ("python", "sh")]


def run_examples(project, page):
    outdated = []
    with ManualModel() as model:
        project.env |= model.environment
        for example in examples(page):
            printed = run_example(project, example)
            if example["output"] is not None and not is_excerpt(example["output"], printed):
                outdated.append((example, printed))
    if outdated and os.environ.get("REFRESH_OUTPUT"):
        text = page.read_text(encoding="utf-8")
        for example, printed in reversed(outdated):
            text = text[: example.start("output")] + printed + text[example.end("output") :]
        page.write_text(text, encoding="utf-8")
    elif outdated:
        example, printed = outdated[0]
        pytest.fail(
            f"The page shows:\n{example['output']}\nThe example prints:\n{printed}\n"
            "To update the page, run this test with REFRESH_OUTPUT=1."
        )


def run_example(project, example):
    """Write or edit the example's file, or run it. Return what it printed."""
    text = textwrap.dedent(example["text"])
    if example["language"] == "diff":
        apply_edit(project.root / example["title"], text)
    elif example["title"]:
        project.write(example["title"], text)
    elif example["language"] == "python":
        script = project.write("test_example.py", text)
        printed = run(project, [sys.executable, script.name], text)
        script.unlink()
        return printed
    else:
        checked = EXIT_COMMENT.sub(r"code=0; \1 || code=$?; [ $code = \2 ]", text)
        return run(project, ["bash", "-e", "-o", "pipefail", "-c", checked], text)
    return ""


def run(project, command, text):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=project.root,
        env=project.env | {"PATH": path, "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=180,
    )
    assert done.returncode == 0, f"{text}\n{done.stdout}"
    return done.stdout


def apply_edit(file, diff):
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if line[0] != "+")
    new = "".join(line[1:] for line in lines if line[0] != "-")
    content = file.read_text(encoding="utf-8")
    assert content.count(old) == 1, diff
    file.write_text(content.replace(old, new), encoding="utf-8")


def is_excerpt(shown, printed):
    """Tell whether something is shown, and each line of it was printed, in the same order."""

    def lines(text):
        words = (VARYING.sub("*", line).split() for line in text.splitlines())
        return [line for line in words if line not in ([], ["..."])]

    remaining = iter(lines(printed))
    return bool(shown) and all(line in remaining for line in lines(shown))
