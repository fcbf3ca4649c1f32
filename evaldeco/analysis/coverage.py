"""A pass is earned: say where a run did not measure again what its baseline measured."""

import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from evaldeco.analysis.changes import EvalChange, MetricChange, ScorerChange
from evaldeco.records.metrics import MetricStats
from evaldeco.records.rows import CHECKS
from evaldeco.records.runs import EvalDefinition, Run, Selection

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison

UNMEASURED_SHARE = 0.1
_IF_MEANT = "If that is meant, add --allow-missing or take a new baseline"
_MORE_RECHECKS = "Allow more with --max-rechecks, and mend any errors among them"


class Gap(NamedTuple):
    """A gap is a reason why there is no verdict."""

    cause: str
    advice: str = ""


def gaps(comparison: "Comparison") -> Iterator[Gap]:
    before, after = comparison.before, comparison.after
    for change in comparison.evals:
        for name, scorer in change.scorers.items():
            yield from _scorer_gaps(comparison, change, name, scorer)
        for name, metric in change.metrics.items():
            yield from _metric_gaps(comparison, change, name, metric)
    if after.load_errors:
        yield Gap(f"run {after.label} could not load all of its evals")
        return  # Whatever else is missing may be in what did not load.
    is_wider = comparison.added or any(change.pairing.added for change in comparison.evals)
    if before.load_errors and is_wider:
        yield Gap(f"run {before.label} could not load all of its evals")
    is_narrower = comparison.removed or any(change.pairing.removed for change in comparison.evals)
    if after.selection.failed and is_narrower:
        yield Gap(f"run {after.label} has only rows that had already fallen short")
    if before.partial and any(change.pairing.added for change in comparison.evals):
        cause = f"{before.label} is partial ({before.partial}), and this run has more rows"
        yield Gap(cause, "Take a baseline of all rows, or filter this run in the same way")
    for change in comparison.evals:
        yield from _row_gaps(change, before, after, comparison.allow_missing)
    if not comparison.allow_missing:
        yield from (Gap(f"eval {name} is gone", _IF_MEANT) for name in comparison.gone)
        for change in comparison.evals:
            for name in change.scorers_removed:
                if not (name == CHECKS and after.partial):  # A filter may leave out their rows.
                    yield Gap(f"scorer {name} of {change.name} is gone", _IF_MEANT)
            for name in change.metrics_removed:
                yield Gap(f"metric {name} of {change.name} is gone", _IF_MEANT)


def is_left_out(definition: EvalDefinition, selection: Selection) -> bool:
    """Say whether the selection would leave the eval out, even if it were still there.

    A baseline of the first release names no file or tags, so any path or tag may leave it out.
    """
    file = PurePath(definition.file)
    return bool(
        not selection.picks_name(definition.name)
        or (selection.tags and set(selection.tags).isdisjoint(definition.tags))
        or (selection.paths and not any(map(file.is_relative_to, selection.paths)))
    )


def is_beyond_doubt(change: EvalChange, scorer: ScorerChange) -> bool:
    """Say whether the scorer regressed in a way that nothing missing could explain."""
    has_one_ruler = not (scorer.code_changed or scorer.built_in_revised)
    return scorer.regressed and has_one_ruler and not _lost_too_many(change, scorer)


def _lost_too_many(change: EvalChange, scorer: ScorerChange) -> bool:
    old, new = change.before.definition, change.after.definition
    trials = len(change.pairing.pairs) * (old.trials + new.trials)
    return scorer.lost > new.max_errors * trials


def _scorer_gaps(
    comparison: "Comparison", change: EvalChange, name: str, scorer: ScorerChange
) -> Iterator[Gap]:
    subject = f"scorer {name} of {change.name}"
    if _lost_too_many(change, scorer):
        yield Gap(f"{subject} failed on {scorer.lost} of the rows")
    if scorer.newly_skipped and scorer.delta is None:
        yield Gap(f"{subject} now skips every row that it scored")
    if scorer.code_changed:
        yield Gap(f"the code of {subject} changed", _rescore_advice(comparison))
    if scorer.built_in_revised and scorer.regressed:
        cause = f"{subject} fell, and this release of evaldeco scores it differently"
        yield Gap(cause, _rescore_advice(comparison))
    if scorer.unexplained and not scorer.code_changed:  # A changed scorer gets no rechecks.
        cause = f"the rechecks ended with {scorer.unexplained:,} of the falls in {subject} open"
        yield Gap(cause, _MORE_RECHECKS)


def _metric_gaps(
    comparison: "Comparison", change: EvalChange, name: str, metric: MetricChange
) -> Iterator[Gap]:
    subject = f"metric {name} of {change.name}"
    old, new = (
        each.totals.metrics.get(name, MetricStats()) for each in (change.before, change.after)
    )
    if metric.code_changed:
        yield Gap(f"the code of {subject} changed", _rescore_advice(comparison))
    elif old.error or new.error:
        run = comparison.after if new.error else comparison.before
        yield Gap(f"{subject} failed in run {run.label}")
    elif metric.evidence is None:
        cause = f"the runs have different rows, so comparing {subject} takes its code"
        yield Gap(cause, "Use `evaldeco run --against`, which has the code")
    elif metric.delta is None and old.value is not None and not comparison.after.partial:
        yield Gap(f"{subject} has no value on the rows that both runs have", "Take a new baseline")
    elif metric.standing == "unexplained" and not metric.regressed:
        cause = f"the rechecks ended with the fall in {subject} open"
        yield Gap(cause, _MORE_RECHECKS)


def _missing_rows(change: EvalChange, before: Run, after: Run) -> int:
    """Count the baseline's rows that the run lacks, less those that its filter left out."""
    pairing, selection = change.pairing, after.selection
    if after.partial in (None, before.partial):
        return pairing.removed
    # Under a new filter, a row is missing where another took its place, or a limit was not reached.
    unfilled = 0
    if selection.limit and not (selection.where or selection.failed):
        expected = min(selection.limit, change.before.totals.total_tests)
        unfilled = max(expected - change.after.totals.total_tests, 0)
    return min(pairing.removed, pairing.added + unfilled)


def _row_gaps(change: EvalChange, before: Run, after: Run, allow_missing: bool) -> Iterator[Gap]:
    pairing, scorers = change.pairing, change.scorers.values()
    removed = _missing_rows(change, before, after)
    missing = {
        "removed or unpaired": removed,
        "edited": pairing.edited,
        "newly skipped": max((s.newly_skipped for s in scorers if s.delta is not None), default=0),
    }
    counts = ({} if allow_missing else missing) | {
        "crashed in the baseline": change.crashed,
        "lost to a scorer's error": max(
            (s.lost for s in scorers if not _lost_too_many(change, s)), default=0
        ),
    }
    rows = len(pairing.pairs) + removed + pairing.edited
    count = min(sum(counts.values()), rows)
    if count > max(UNMEASURED_SHARE * rows, 1) or 0 < count == rows:
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in counts.items() if number)
        yield Gap(
            f"{count:,} of the baseline's {rows:,} rows of {change.name} were not measured on "
            f"both sides ({kinds})",
            _IF_MEANT if not allow_missing and any(missing.values()) else "Take a new baseline",
        )


def _rescore_advice(comparison: "Comparison") -> str:
    before, after = comparison.before, comparison.after
    if before.started_at is None:  # A baseline file has no outputs to score.
        return "Export a new baseline, from `evaldeco rescore` of its run"
    note = f" --note {shlex.quote(before.note)}" if before.note else ""
    if after.origin and (after.origin.kind, after.origin.run_id) == ("rescore", before.run_id):
        command = shlex.join(["evaldeco", "note", after.run_id, before.note or "baseline"])
        return f"To compare with these scores from now on, `{command}`"
    return f"To score {before.label} with today's, `evaldeco rescore {before.run_id}{note}`"
