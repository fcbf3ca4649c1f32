"""A comparison in a few words."""

from typing import NamedTuple

from evaldeco.analysis.compare import Comparison, EvalChange, ScorerChange
from evaldeco.records.runs import Run
from evaldeco.reports.wording import gate_text

_GRAVITY = ("regressed", "improved", "within_noise", "unchanged")


class Headline(NamedTuple):
    text: str
    tone: str


def headline(run: Run, baseline: Run | None, comparison: Comparison | None) -> Headline:
    if run.status == "running":
        return Headline("In progress", "accent")
    if not run.total_tests:
        return Headline("Nothing ran", "warning")
    if baseline is None:
        return Headline("No baseline", "quiet")
    if comparison is None:
        return Headline("Comparing…", "accent")
    if comparison.no_verdict:
        return Headline("No verdict", "warning")
    if comparison.has_regression:
        return Headline("Regression", "bad")
    return Headline("No regression", "good")


def reason(comparison: Comparison) -> str:
    """What the CLI says, less the words that the headline has."""
    if comparison.after.status == "running":
        return "The numbers cover the rows that have finished so far."
    text = gate_text(comparison).removeprefix("Regression: ").removeprefix("No verdict: ")
    return text[0].upper() + text[1:]


def gravest(change: EvalChange) -> ScorerChange:
    """The scorer that speaks for its eval."""
    return min(change.scorers.values(), key=lambda s: (not s.regressed, _GRAVITY.index(s.verdict)))


def row_counts(*changes: EvalChange) -> tuple[int, int]:
    """Rows that broke, and rows that were fixed. One that did both broke."""
    broke = sum(len(change.broken_rows) for change in changes)
    return broke, sum(len(change.rows) for change in changes) - broke
