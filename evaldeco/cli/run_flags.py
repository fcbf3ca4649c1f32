"""Check that the flags of `evaldeco run` go together, and read what they select and gate."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from evaldeco.cli.parameters import where_pairs
from evaldeco.cli.running import flag_options
from evaldeco.config import Project
from evaldeco.records.runs import Selection
from evaldeco.records.source import RunData
from evaldeco.session.requests import RunRequest, gated

Flags = dict[str, Any]

_NEEDS = {
    "gate": "against",
    "max_rechecks": "against",
    "allow_missing": "against",
    "stop_early": "against",
    "seed": "stop_early",
    "force": "resume",
}
_EXCLUSIVE = [("workers", "dask"), ("watch", "resume"), ("cache", "no_cache")]


def check_needs(flags: Flags) -> None:
    """Refuse a flag that means nothing without another."""
    for flag, needed in _NEEDS.items():
        if flag == "gate" and (flags["watch"] or flags["watched_since"]):
            continue  # A watcher has no exit code, and compares with the default baseline.
        if flags[flag] is not None and flags[flag] is not False and not flags[needed]:
            raise click.UsageError(f"--{flag} needs --{needed}.".replace("_", "-"))


def check_together(flags: Flags) -> None:
    """Refuse any flags that cannot go together."""
    if not flags["resume"]:  # The run that is resumed may supply `--against`.
        check_needs(flags)
    for one, other in _EXCLUSIVE:
        if flags[one] and flags[other]:
            raise click.UsageError(f"--{one} cannot go with --{other}.".replace("_", "-"))
    if flags["resume"] and any(
        flags[key] for key in ("targets", "tag", "where", "limit", "failed")
    ):
        raise click.UsageError("--resume runs the evals and rows of REF, so it takes no filter.")


def selection_of(project: Project, flags: Flags) -> Selection:
    """Return the evals, rows and options that the flags select."""

    def is_path(target: str) -> bool:
        return target.endswith(".py") or "/" in target or os.sep in target or target in (".", "..")

    def from_root(target: str) -> str:
        return str(project.relative(Path(target).resolve()))

    return Selection(
        patterns=tuple(target for target in flags["targets"] if not is_path(target)),
        paths=tuple(from_root(target) for target in flags["targets"] if is_path(target)),
        tags=flags["tag"],
        where=where_pairs(flags["where"]),
        limit=flags["limit"],
        failed=flags["failed"],
        options=flag_options(
            **{key: flags[key] for key in ("trials", "concurrency", "timeout", "cache")}
        ),
    )


def gating_of(flags: Flags) -> Callable[[RunRequest, RunData], RunRequest]:
    """Return a function that gates a request against a baseline, as the flags ask."""
    return partial(
        gated,
        early_stop_seed=(flags["seed"] or 0) if flags["stop_early"] else None,
        max_rechecks=flags["max_rechecks"],
        allow_missing=flags["allow_missing"],
    )
