"""Choose the earlier run that a run is compared with when nobody has named one."""

from collections.abc import Sequence
from typing import NamedTuple

from evaldeco.records.runs import Run


class Candidate(NamedTuple):
    """A candidate is an earlier run, with just enough known about it to rank it."""

    run_id: str
    is_version: bool
    started_at: str
    shared_evals: int


def best_first(candidates: Sequence[Candidate], run: Run) -> list[Candidate]:
    """Rank the runs before `run`, which are given oldest first.

    The run that shares the most evals wins. Among equals a version wins, and then the newest.
    A watcher's reruns do not displace the baseline, or the next save would turn a regression
    green. So runs since the watcher started come last, and the oldest of them first.
    """

    def merit(numbered: tuple[int, Candidate]) -> tuple[int, bool, int]:
        order, candidate = numbered
        is_rerun = run.watched_since is not None and candidate.started_at >= run.watched_since
        recency = -order if is_rerun and not candidate.is_version else order
        return candidate.shared_evals, candidate.is_version, recency

    ranked = sorted(enumerate(candidates, start=1), key=merit, reverse=True)
    return [candidate for _, candidate in ranked]


def can_be_baseline(earlier: Run, run: Run) -> bool:
    """Tell whether `earlier` is usable, and ran all rows or the same filter as `run`."""
    shared = [record.name for record in run.evals if earlier.eval(record.name)]
    return bool(shared) and is_usable(earlier, shared) and earlier.partial in (None, run.partial)


def is_usable(run: Run, eval_names: Sequence[str] | None = None) -> bool:
    """Tell whether the run is complete, loaded and unmixed, and no eval in it mostly crashed.

    With `eval_names`, only the crashes in those evals count.
    """
    records = run.evals if eval_names is None else map(run.eval_named, eval_names)
    totals = [record.totals for record in records]
    mostly_crashed = any(2 * each.errors > each.total_tests for each in totals)
    return run.status == "complete" and not (run.load_errors or run.is_mixed or mostly_crashed)
