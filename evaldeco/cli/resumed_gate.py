"""Find the gate that `run --resume` carries over from the run that it resumes."""

import os
from pathlib import Path
from typing import Any

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.provenance.git import commit_named
from evaldeco.records.runs import Run
from evaldeco.store.history import History


def with_gate_of(run: Run, history: History, flags: dict[str, Any]) -> dict[str, Any]:
    """Fill in the flags of the run's own `--against`, unless the command names a baseline."""
    if flags["against"] or not run.against:
        return flags
    if not (against := _baseline_ref(run, history)):
        raise EvaldecoError(
            f"Run {run.label} was gated against {run.against}, which is gone. "
            "Name a baseline with --against."
        )
    cap = flags["max_rechecks"]
    return flags | {
        "against": against,
        "gate": flags["gate"] or run.gating.gate,
        "max_rechecks": run.gating.max_rechecks if cap is None else cap,
        "allow_missing": flags["allow_missing"] or run.selection.allow_missing,
    }


def _baseline_ref(run: Run, history: History) -> str | None:
    """Name the very baseline that the run had, although its note or branch may have moved."""
    if (commit := run.gating.commit) and commit_named(Path.cwd(), commit):
        return commit[:12]
    if run.against_file:
        return short_path(run.against_file) if os.path.isfile(run.against_file) else None
    return run.against if run.against and history.by_id(run.against) else None
