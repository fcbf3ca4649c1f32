"""How numbers, values and verdicts read, the same in the terminal, in Markdown and on a page."""

from typing import TYPE_CHECKING

import msgspec

from evaldeco.analysis.grading import ROUNDING, mean
from evaldeco.analysis.limits import Limit, cost_of_a_trial, p95_ms
from evaldeco.analysis.model_changes import model_changes
from evaldeco.records.media import media_as_text
from evaldeco.records.metrics import MetricStats
from evaldeco.records.rows import Spend
from evaldeco.records.runs import BudgetUse, ErrorGroup, EvalRecord, Latency, Run, ScorerStats
from evaldeco.reports.document import Tone

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison, RowChange, ScorerChange


def score_text(score: float | None) -> str:
    """A score that is not perfect never reads 1.000."""
    if score is None:
        return "-"
    return f"{min(score, 0.999) if score < 1 - ROUNDING else score:.3f}"


def interval_text(stats: ScorerStats | MetricStats) -> str:
    return " to ".join(map(score_text, stats.interval or ()))


def coverage_text(stats: ScorerStats, rows: int) -> str:
    """Nothing where every row was scored."""
    return f"{stats.scored:,} of {rows:,} scored" if stats.scored < rows else ""


def delta_text(delta: float | None) -> str:
    if delta is None:
        return "-"
    if not delta:
        return "0"
    return f"{delta:+.3f}" if abs(delta) >= 0.0005 else f"{delta:+.1g}"


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 0.0001 else f"p = {p_value:.2g}"


def duration_text(ms: float) -> str:
    if ms < 0.01:
        return "< 0.01 ms"
    if ms < 999.5:
        return f"{ms:.3g} ms"
    if ms < 60_000:
        return f"{ms / 1000:.3g} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes} min {seconds} s"


def latency_text(latency: Latency) -> str:
    return f"p50 {duration_text(latency.p50)}, p95 {duration_text(latency.p95)}"


def cost_text(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    if cost >= 1 or not cost:
        return f"${cost:,.2f}"
    return f"${cost:.4f}" if cost >= 0.001 else f"${cost:.6f}"


def spend_text(spend: Spend | None) -> str:
    if spend is None:
        return "no calls"
    tokens = f"{spend.input_tokens:,} tokens in, {spend.output_tokens:,} out"
    if spend.uncounted_calls:
        tokens = f"at least {tokens}" if spend.uncounted_calls < spend.calls else "tokens unknown"
    text = f"{tokens}, {cost_text(spend.cost)}"
    if spend.replayed_calls == spend.calls:
        return f"{text} (replayed, so not paid)"
    if spend.replayed_calls:
        paid = "" if spend.paid is None else f", so {cost_text(spend.paid)} paid"
        return f"{text} ({spend.replayed_calls:,} of {spend.calls:,} calls replayed{paid})"
    return text


def model_change_text(before: EvalRecord, after: EvalRecord) -> str:
    """Return text such as "model: a -> b; cost -40%; p95 latency +5%", if the models changed."""

    def listed(values: list[object]) -> str:
        texts = (v if isinstance(v, str) else msgspec.json.encode(v).decode() for v in values)
        return ", ".join(texts) or "not set"

    facts = [
        f"{change.name}: {listed(change.before)} -> {listed(change.after)}"
        for change in model_changes(before.totals.models, after.totals.models)
    ]
    if facts:
        for name, measure in (("cost a trial", cost_of_a_trial), ("p95 latency", p95_ms)):
            old, new = measure(before), measure(after)
            if old and new is not None:
                facts.append(f"{name} {new / old - 1:+.0%}")
    return "; ".join(facts)


def limit_text(limit: Limit) -> str:
    """Say how an eval missed one of its limits."""
    if limit.option == "max_cost":
        if limit.measured is None:
            return "max_cost cannot be checked: no call was seen, or one has no known price"
        return f"{cost_text(limit.measured)} a trial is over max_cost {limit.allowed:g}"
    if limit.measured is None:
        return "max_p95_ms cannot be checked: every trial replayed a call"
    return f"p95 of {duration_text(limit.measured)} is over max_p95_ms {limit.allowed:g}"


def budget_text(budget: BudgetUse) -> str:
    dollars = cost_text(budget.dollars)
    if budget.unpriced:
        return (
            f"The budget of {dollars} cannot be kept: {budget.unpriced} made a call of unknown "
            "cost. Install evaldeco[cost], or give the price with record_usage(cost=...)."
        )
    if not budget.calls:
        return f"No model call was seen, so nothing counted against the budget of {dollars}."
    paid = f"{cost_text(budget.paid)} of a budget of {dollars}."
    return f"Stopped after paying {paid}" if budget.stopped else f"Paid {paid}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def value_text(value: msgspec.Raw) -> str:
    """Return text as it is, and any other value as JSON."""
    stored = media_as_text(bytes(value))
    if stored.startswith(b'"'):
        return msgspec.json.decode(stored, type=str)
    return msgspec.json.format(stored, indent=0).decode() if stored else ""


def cut_middle(text: str, length: int) -> str:
    """The end is kept as well as the start, since answers come last."""
    if len(text) <= length:
        return text
    start = (length - 3) // 2
    return f"{text[:start]} … {text[start + 3 - length :]}"


def run_text(run: Run) -> str:
    name = f"{run.note} ({run.run_id})" if run.note else run.run_id
    if run.is_mixed:
        name += " [mixed: two versions of the app]"
    return f"{name} [partial: {run.partial}]" if run.partial else name


def baseline_weaknesses(run: Run, evals: list[EvalRecord] | None = None) -> list[str]:
    """Say what a regression could hide behind, in these evals of the run or else in all."""
    weaknesses = []
    if run.is_mixed:
        weaknesses.append(f"{run.label} mixes the outputs of two versions of the app.")
    if run.partial:
        weaknesses.append(
            f"{run.label} is partial ({run.partial}), so it guards only the rows that it has."
        )
    return weaknesses + [
        f"{run.label} has {counted(record.totals.errors, 'row')} with an error in {record.name}, "
        "where a regression may not show."
        for record in (run.evals if evals is None else evals)
        if record.totals.errors
    ]


def culprit_text(group: ErrorGroup) -> str:
    return f"scorer {group.scorer}" if group.scorer else "the task"


def moves_text(change: "ScorerChange") -> str:
    if change.is_between_variants:
        return f"{change.broke:,} worse, {change.fixed:,} better"
    if change.confirmed_broke is None:
        return f"{change.broke:,} broke, {change.fixed:,} fixed"
    confirmed = f" ({change.confirmed_broke:,} confirmed)" if change.confirmed_broke else ""
    return f"{change.broke:,} fell{confirmed}, {change.fixed:,} rose"


def verdict_tone(change: "ScorerChange") -> Tone:
    """A warning is a drop that fails the gate, though noise could explain it."""
    if change.verdict == "regressed":
        return "bad"
    if change.verdict == "improved":
        return "good"
    return "warning" if change.regressed and not change.is_between_variants else "quiet"


def verdict_text(change: "ScorerChange") -> str:
    if change.is_between_variants and change.verdict in ("regressed", "improved"):
        return "worse" if change.verdict == "regressed" else "better"
    if change.regressed and change.verdict != "regressed" and not change.is_between_variants:
        return "fell, not rechecked"
    return "not scored" if change.delta is None else change.verdict.replace("_", " ")


def chance_text(change: "ScorerChange") -> str:
    """Return the p-value or, where a metric's fall needs none, the reason."""
    is_confirmed = change.is_metric and change.verdict != change.mean_verdict
    return "repeated on recheck" if is_confirmed else p_text(change.test.p_value)


def sensitivity_text(change: "ScorerChange") -> str:
    if change.is_metric:
        return f"Chance alone moves this metric by about {change.test.stderr or 0:.2g}."
    if change.detectable_drop is None:
        return "Too few paired rows score above 0 to tell any drop from noise."
    return f"This suite would detect a drop of about {change.detectable_drop:.2g}."


def evidence_text(row: "RowChange") -> str:
    """Return how the row did on its telling scorer, in the baseline and with its rechecks."""
    before, after = row.evidence
    if set(before + after) <= {0, 1}:
        return f"passed {sum(before):.0f} of {len(before)}, now {sum(after):.0f} of {len(after)}"
    was, now = score_text(mean(before)), score_text(mean(after))
    return f"scored {was} in {counted(len(before), 'trial')}, now {now} in {len(after)}"


def gate_text(comparison: "Comparison") -> str:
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


def _regression_text(comparison: "Comparison") -> str:
    scorers = sum(scorer.regressed for scorer in comparison.scorers)
    metrics = [n for change in comparison.evals for n, m in change.metrics.items() if m.regressed]
    if scorers and (broken := len(comparison.fallen_rows("confirmed"))):
        return f"{counted(broken, 'row')} confirmed broken"
    fallen = [counted(scorers, "scorer")] if scorers else []
    if names := list(dict.fromkeys(metrics)):
        fallen.append(f"{'metric' if len(names) == 1 else 'metrics'} {', '.join(names)}")
    text = f"{' and '.join(fallen)} failed the {comparison.gate} gate"
    return text if comparison.is_beyond_noise else f"{text}, by a fall that was not rechecked"


def _scope_text(comparison: "Comparison") -> str:
    """Say what a pass covers, where that is less than the baseline does."""
    limits = []
    if comparison.removed or any(
        change.scorers_removed or change.metrics_removed for change in comparison.evals
    ):
        limits.append("the evals and scorers that both runs have")
    if comparison.after.partial and any(change.pairing.removed for change in comparison.evals):
        limits.append(f"the rows of {comparison.after.partial}")
    return f", in {' and '.join(limits)}" if limits else ""
