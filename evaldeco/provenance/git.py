"""Ask git about the project. Without git or a repository, every answer is empty."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from evaldeco.records.labels import LABELS_FILE
from evaldeco.records.runs import GitState
from evaldeco.records.values import encodable

_ALL_BUT_LABELS = [":/", *(f":(top,exclude,glob)**/{n}" for n in (LABELS_FILE, ".gitattributes"))]
"""Saving a label writes these files, and changes nothing in the app."""


def git_state(folder: Path) -> GitState | None:
    """Return the commit and branch. The state is dirty if a tracked file has been changed."""
    lines = _git(
        folder,
        "status",
        "--porcelain=v2",
        "--branch",
        "--untracked-files=no",
        "--",
        *_ALL_BUT_LABELS,
    ).splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if not headers:
        return None
    commit, branch = headers["branch.oid"], encodable(headers["branch.head"])
    return GitState(
        commit=None if commit == "(initial)" else commit,
        branch=None if branch == "(detached)" else branch,
        dirty=len(lines) > len(headers),
    )


def commit_named(folder: Path, revision: str) -> str | None:
    """Return the id of the commit that a branch, a tag or any other git revision names."""
    if revision.startswith(("-", "^")) or "\0" in revision:
        return None
    # In two steps, since a suffix would become part of a search such as `:/message`.
    named = _git(folder, "rev-parse", "--verify", "--quiet", revision).strip()
    return (named and _git(folder, "rev-parse", "--verify", f"{named}^{{commit}}").strip()) or None


def fetch_advice(folder: Path, revision: str) -> str:
    """Return a sentence that says how to get a revision that this clone may lack, or ""."""
    if commit_named(folder, f"origin/{revision}"):
        return f" Did you mean 'origin/{revision}'?"
    if _git(folder, "rev-parse", "--is-shallow-repository").strip() == "true":
        return (
            " This clone is shallow, so git may lack it: fetch it, or give actions/checkout "
            "`fetch-depth: 0`."
        )
    return ""


def user_name(folder: Path) -> str:
    """Return the name under which this user commits, or else their login."""
    name = _git(folder, "config", "user.name").strip()
    with suppress(KeyError, OSError):  # A container's user may have no login.
        import getpass

        name = name or getpass.getuser()
    return encodable(name)


def ignored_paths(folder: Path) -> set[str]:
    """Return the ignored paths under a folder. An ignored folder stands for all that it holds."""
    listing = _git(
        folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    return {os.path.normpath(os.path.join(folder, name)) for name in listing.split("\0") if name}


def _git(folder: Path, *arguments: str) -> str:
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return ""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)
