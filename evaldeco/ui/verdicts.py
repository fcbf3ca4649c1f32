"""Put a comparison in a few words and counts."""

from collections import Counter
from typing import NamedTuple

from evaldeco.analysis.changes import EvalChange, ScorerChange, movement
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.outcomes import kind_of
from evaldeco.records.runs import Run
from evaldeco.reports.variants_report import choice_headline, choice_text
from evaldeco.reports.verdict_wording import gate_text

_GRAVITY = ("regressed", "improved", "within_noise", "unchanged")


class Headline(NamedTuple):
    text: str
    tone: str


class ScorerCounts(NamedTuple):
    broke: int
    fixed: int
    in_doubt: int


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
    if comparison.ranking:
        return Headline(
            choice_headline(comparison.ranking), "good" if comparison.better else "quiet"
        )
    if comparison.has_regression:
        return Headline("Regression", "bad")
    return Headline("No regression", "good")


def reason(comparison: Comparison) -> str:
    """Return what the terminal says, less the words that the headline has."""
    if comparison.after.status == "running":
        return "The numbers cover the rows that have finished so far."
    if comparison.ranking and not comparison.no_verdict:
        return choice_text(comparison.ranking)
    text = gate_text(comparison).removeprefix("Regression: ").removeprefix("No verdict: ")
    return text[0].upper() + text[1:]


def gravest(change: EvalChange) -> str:
    """Name the scorer or metric that speaks for its eval."""

    def mildness(name: str) -> tuple[bool, bool, int]:
        scorer, in_doubt = measure_named(change, name), scorer_counts(change, name).in_doubt
        return not scorer.regressed, not in_doubt, _GRAVITY.index(scorer.verdict)

    return min([*change.scorers, *change.metrics], key=mildness)


def measure_named(change: EvalChange, name: str) -> ScorerChange:
    return change.scorers.get(name) or change.metrics[name]


def row_counts(*changes: EvalChange) -> Counter[str]:
    """Count the rows that moved, by kind. One that both fell and rose counts as fallen."""
    return Counter(kind_of(row) for change in changes for row in change.rows)


def scorer_counts(change: EvalChange, name: str) -> ScorerCounts:
    """Count the rows that moved on one scorer, less any that rechecks set apart."""
    scorer = measure_named(change, name)
    apart = [
        (row.standing, movement(row.moves[name]) < 0)
        for row in change.rows
        if row.standing and name in row.moves and kind_of(row) in ("flaky", "in_doubt")
    ]
    fell = sum(has_fallen for _, has_fallen in apart)
    rose = len(apart) - fell
    return ScorerCounts(scorer.broke - fell, scorer.fixed - rose, apart.count(("in_doubt", True)))
