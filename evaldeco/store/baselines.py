"""Find a run's baseline. The terminal, the pages and the exports all ask here."""

import os
from pathlib import Path

from evaldeco.analysis.baselines import Candidate, best_first, can_be_baseline, is_usable
from evaldeco.records.runs import Run
from evaldeco.records.source import RunData
from evaldeco.store.history import NOT_AUXILIARY, History


def default_baseline(history: History, run: Run) -> RunData | None:
    """Return the baseline that `run` was gated against, or else the best earlier run."""
    if named := _gated_against(history, run):
        return named
    for candidate in best_first(_candidates(history, run), run):
        earlier = history.by_id(candidate.run_id)
        if earlier and can_be_baseline(earlier, run):
            return history.data(earlier)
    return None


def _gated_against(history: History, run: Run) -> RunData | None:
    """Return the run or file that `--against` named, unless it has been deleted since."""
    if run.against_file and os.path.isfile(run.against_file):
        from evaldeco.store.files import read_run_file

        return read_run_file(Path(run.against_file), run.against)
    stored = history.by_id(run.against) if run.against else None
    return history.data(stored) if stored else None


def has_usable_version(history: History, note: str, since: str) -> bool:
    """Tell whether the note names a usable run that started at or after this time."""
    version = history.by_note(note)
    return version is not None and (version.started_at or "") >= since and is_usable(version)


def _candidates(history: History, run: Run) -> list[Candidate]:
    """Return the earlier runs that share an eval with `run`, oldest first."""
    found = history.connection.execute(
        "SELECT run_id, note IS NOT NULL, started_at, count(*) FROM evals JOIN runs USING (run_id)"
        " WHERE name IN (SELECT name FROM evals WHERE run_id = :run)"
        f" AND (note IS NOT NULL OR {NOT_AUXILIARY})"
        " AND seq < (SELECT seq FROM runs WHERE run_id = :run) GROUP BY seq ORDER BY seq",
        {"run": run.run_id},
    )
    return list(map(Candidate._make, found))
