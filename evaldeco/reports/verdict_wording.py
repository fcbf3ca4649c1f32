"""Put a comparison's verdicts into words, the same in the terminal, in Markdown and on a page."""

from evaldeco.analysis.changes import RowChange, ScorerChange
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.grading import mean
from evaldeco.reports.document import Tone
from evaldeco.reports.wording import counted, p_text, score_text


def moves_text(change: ScorerChange) -> str:
    if change.is_between_variants:
        return f"{change.broke:,} worse, {change.fixed:,} better"
    if change.code_changed:
        return f"{change.broke:,} fell, {change.fixed:,} rose"
    if change.confirmed_broke is None:
        return f"{change.broke:,} broke, {change.fixed:,} fixed"
    confirmed = f" ({change.confirmed_broke:,} confirmed)" if change.confirmed_broke else ""
    return f"{change.broke:,} fell{confirmed}, {change.fixed:,} rose"


def verdict_tone(change: ScorerChange) -> Tone:
    """Return the verdict's tone. A drop that fails the gate but may be noise is a warning."""
    if _was_measured_differently(change):
        return "warning"
    if change.verdict == "regressed":
        return "bad"
    if change.verdict == "improved":
        return "good"
    return "warning" if change.regressed and not change.is_between_variants else "quiet"


def _was_measured_differently(change: ScorerChange) -> bool:
    """Say whether the scores moved under other code, so that the app may not be the cause."""
    return change.code_changed and bool(change.test.moved) and not change.is_between_variants


def verdict_text(change: ScorerChange) -> str:
    if _was_measured_differently(change):
        return "metric changed" if change.is_metric else "scorer changed"
    if change.is_between_variants and change.verdict in ("regressed", "improved"):
        return "worse" if change.verdict == "regressed" else "better"
    if change.regressed and change.verdict != "regressed" and not change.is_between_variants:
        return "fell, not rechecked"
    return "not scored" if change.delta is None else change.verdict.replace("_", " ")


def chance_text(change: ScorerChange) -> str:
    """Return the p-value or, where a metric's fall needs none, the reason."""
    is_confirmed = change.is_metric and change.verdict != change.mean_verdict
    return "repeated on recheck" if is_confirmed else p_text(change.test.p_value)


def sensitivity_text(change: ScorerChange) -> str:
    if change.is_metric:
        return f"Chance alone moves this metric by about {change.test.stderr or 0:.2g}."
    if change.detectable_drop is None:
        return "Too few paired rows score above 0 to tell any drop from noise."
    return f"This suite would detect a drop of about {change.detectable_drop:.2g}."


def evidence_text(row: RowChange) -> str:
    """Return how the row did on its telling scorer, in the baseline and with its rechecks."""
    before, after = row.evidence
    if set(before + after) <= {0, 1}:
        return f"passed {sum(before):.0f} of {len(before)}, now {sum(after):.0f} of {len(after)}"
    was, now = score_text(mean(before)), score_text(mean(after))
    return f"scored {was} in {counted(len(before), 'trial')}, now {now} in {len(after)}"


def gate_text(comparison: Comparison) -> str:
    if reasons := comparison.no_verdict:
        return f"No verdict: {'; '.join(reasons)}."
    if comparison.has_regression:
        return f"Regression: {_regression_text(comparison)}."
    text = f"No regression under the {comparison.gate} gate{_scope_text(comparison)}."
    if broken := len(comparison.fallen_rows("confirmed")):
        text += f" The rows that rose outweigh {counted(broken, 'row')} confirmed broken."
    if doubtful := len(comparison.fallen_rows("in_doubt")):
        return (
            f"{text} The baseline has too few trials to judge {counted(doubtful, 'row')} that fell."
        )
    return text


def _regression_text(comparison: Comparison) -> str:
    scorers = sum(scorer.regressed for scorer in comparison.scorers)
    metrics = [n for change in comparison.evals for n, m in change.metrics.items() if m.regressed]
    if scorers and (broken := len(comparison.fallen_rows("confirmed"))):
        return f"{counted(broken, 'row')} confirmed broken"
    fallen = [counted(scorers, "scorer")] if scorers else []
    if names := list(dict.fromkeys(metrics)):
        fallen.append(f"{'metric' if len(names) == 1 else 'metrics'} {', '.join(names)}")
    text = f"{' and '.join(fallen)} failed the {comparison.gate} gate"
    return text if comparison.is_beyond_noise else f"{text}, by a fall that was not rechecked"


def _scope_text(comparison: Comparison) -> str:
    """Say what a pass covers, where that is less than the baseline does."""
    limits = []
    if comparison.removed or any(
        change.scorers_removed or change.metrics_removed for change in comparison.evals
    ):
        limits.append("the evals and scorers that both runs have")
    if comparison.after.partial and any(change.pairing.removed for change in comparison.evals):
        limits.append(f"the rows of {comparison.after.partial}")
    return f", in {' and '.join(limits)}" if limits else ""
