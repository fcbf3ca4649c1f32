"""Put numbers, values and runs into words, the same in the terminal, in Markdown and on a page."""

import msgspec

from evaldeco.analysis.grading import ROUNDING
from evaldeco.analysis.limits import Limit, cost_of_a_trial, p95_ms
from evaldeco.analysis.model_changes import model_changes
from evaldeco.records.media import media_as_text
from evaldeco.records.metrics import MetricStats
from evaldeco.records.rows import Spend
from evaldeco.records.runs import BudgetUse, ErrorGroup, EvalRecord, Latency, Run, ScorerStats


def score_text(score: float | None) -> str:
    """Return a score to three decimals. One that is not perfect never reads 1.000."""
    if score is None:
        return "-"
    return f"{min(score, 0.999) if score < 1 - ROUNDING else score:.3f}"


def interval_text(stats: ScorerStats | MetricStats) -> str:
    return " to ".join(map(score_text, stats.interval or ()))


def coverage_text(stats: ScorerStats, rows: int) -> str:
    """Say how many of the rows were scored, or nothing if all were."""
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
        return ", ".join(map(data_text, values)) or "not set"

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


def data_text(data: object) -> str:
    """Do what `value_text` does, for data that has already been decoded."""
    return data if isinstance(data, str) else json_text(data)


def json_text(data: object) -> str:
    return msgspec.json.encode(data).decode()


def outcome_text(output: msgspec.Raw, error: object) -> str:
    """Return a trial's error or, if it had none, its output."""
    return f"(error) {error}" if error else value_text(output)


def cut_middle(text: str, length: int) -> str:
    """Shorten a text by leaving out its middle. The end is kept, since answers come last."""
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
