"""`evaldeco init` writes a first eval, or the skill for coding agents."""

from pathlib import Path

import click

from evaldeco.cli.output import print_stderr
from evaldeco.config import Project, find_project
from evaldeco.errors import EvaldecoError, short_path
from evaldeco.resources import shipped_folder

SKILL_FOLDERS = (".agents/skills", ".claude/skills")
"""Most agents share the first folder, and Claude Code has its own."""

FIRST_EVAL = '''\
"""A first eval. Put your own function, rows and scorers in place of these."""

from evaldeco import dataset, eval_case, scorer
from evaldeco.scorers import exact_match

REVIEWS = [
    {"input": "I love it.", "expected": "positive"},
    {"input": "Great value, fast delivery.", "expected": "positive"},
    {"input": "It arrived broken.", "expected": "negative"},
    {"input": "Not great.", "expected": "negative"},
]


@eval_case
@dataset(REVIEWS)  # or a file beside this one: @dataset("reviews.csv")
@scorer(exact_match)
def sentiment(review: str) -> str:
    """Stands in for a call to a model, and gets one row wrong. It may be async."""
    praised = any(word in review.lower() for word in ("love", "great"))
    return "positive" if praised else "negative"
'''


@click.command("init")
@click.option("--skill", is_flag=True, help="Install the skill for coding agents instead.")
def command(skill: bool) -> None:
    """Write a first eval, which runs as it is. Overwrites nothing.

    \b
    Example:
      evaldeco init
      evaldeco run --note baseline
    """
    project = find_project()
    if skill:
        text = (shipped_folder("skills") / "evaldeco" / "SKILL.md").read_text(encoding="utf-8")
        _create([project.root / each / "evaldeco" / "SKILL.md" for each in SKILL_FOLDERS], text)
    else:
        _create([_eval_folder(project) / "sentiment.eval.py"], FIRST_EVAL)
        print_stderr(
            "Take a baseline:            evaldeco run --note baseline\n"
            "Edit the function, compare: evaldeco run --against baseline"
        )


def _eval_folder(project: Project) -> Path:
    """Return a folder for the first eval, in which `run` will find it."""
    here = Path.cwd()
    usual = here if here.name == "evals" else here / "evals"
    if any(usual.is_relative_to(path) for path in project.paths):
        return usual
    if folders := [path for path in project.paths if path.suffix != ".py"]:
        return folders[0]
    raise EvaldecoError(
        "The config's `paths` names only files, so `run` would not find a new eval. "
        "Add a folder to it."
    )


def _create(paths: list[Path], text: str) -> None:
    """Write the files that are missing. One with other content is an error, and is left alone."""
    different = []
    for path in paths:
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
                print_stderr(f"Wrote {short_path(path)}")
            elif path.read_text(encoding="utf-8", errors="replace") == text:
                print_stderr(f"{short_path(path)} is there already.")
            else:
                different.append(short_path(path))
        except OSError as error:
            place = short_path(error.filename or path)
            raise EvaldecoError(f"Cannot write {place}: {error.strerror}.") from error
    if different:
        raise EvaldecoError(
            f"Left {' and '.join(different)} alone, since other content is there. "
            "For a fresh copy, move that aside and run this again."
        )
