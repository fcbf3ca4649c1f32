"""Store a trial's trace and spend in its record, and restore them from an earlier run's."""

from dataclasses import replace

import msgspec
from msgspec import Raw

from evaldeco.dsl.scope import TrialScope
from evaldeco.dsl.trace import Trace, Usage, settled_trace
from evaldeco.records.model_calls import restore_calls, store_calls
from evaldeco.records.models import Models, merged_models
from evaldeco.records.restoring import Classes, Unrestorable, recalled
from evaldeco.records.rows import ABSENT, Spend, Trial
from evaldeco.records.values import dump


def record_trace(trial: Trial, scope: TrialScope) -> None:
    """Copy the logs, model calls and cache hits that the scope has gathered into the trial."""
    trial.cache_hits = scope.cache_hits
    if scope.cached_functions:
        trial.cached_functions = dict(scope.cached_functions)
    if not scope.scoring:
        trial.replayed = scope.cache_hits > 0
    trace = settled_trace(scope)
    entries = (
        len(trace.logs) + len(trace.usage) + len(trace.judge_usage) + len(trace.simulator_usage)
    )
    # Most scorers add nothing. A span, though, may have ended while they ran.
    if entries != scope.stored_entries or trace.spans or trial.reused:
        scope.stored_entries = entries
        # Entry by entry, so that a huge one becomes an excerpt and the trace keeps its shape.
        parts = {
            "logs": [Raw(dump(entry)) for entry in list(trace.logs)],
            "usage": store_calls(trace.usage),
            "judge_usage": store_calls(trace.judge_usage),
            "spans": [Raw(dump(vars(span))) for span in list(trace.spans)],
        }
        if trace.simulator_usage:
            parts["simulator_usage"] = store_calls(trace.simulator_usage)
            trial.simulator_spend = _spend(trace.simulator_usage)
        trial.trace = Raw(msgspec.json.encode(parts)) if any(parts.values()) else ABSENT
        trial.task_spend, trial.judge_spend = _spend(trace.usage), _spend(trace.judge_usage)
        trial.models = _models(trace.usage) or None


def resume_trace(trial: Trial, scope: TrialScope, classes: Classes) -> Trace | Unrestorable | None:
    """Let today's scorers read, and add to, what the task recorded in an earlier run."""
    if not trial.trace:
        return None
    stored = recalled(trial.trace, classes, "trace")
    if isinstance(stored, Unrestorable):
        return stored
    task_calls, judge_calls = stored.pop("usage", []), stored.pop("judge_usage", [])
    simulator_calls = stored.pop("simulator_usage", [])
    scope.trace = replace(
        msgspec.convert(stored, Trace),
        usage=restore_calls(task_calls),
        simulator_usage=restore_calls(simulator_calls),
        judge_usage=restore_calls(judge_calls) if trial.scores else [],
    )
    return scope.trace


def _spend(calls: list[Usage]) -> Spend | None:
    if not calls:
        return None
    costs = [call.cost for call in calls if call.cost is not None]
    return Spend(
        calls=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        cached_tokens=sum(call.cached_tokens for call in calls),
        cost=sum(costs) if len(costs) == len(calls) else None,
        uncounted_calls=sum(not call.tokens_known for call in calls),
        replayed_calls=sum(call.replayed for call in calls),
        replayed_cost=sum((call.cost or 0 for call in calls if call.replayed), 0.0),
    )


def _models(calls: list[Usage]) -> Models:
    """Return the calls' models and settings, but for the seed, which should differ by trial."""
    return merged_models(
        {call.model: {name: [value] for name, value in call.settings.items() if name != "seed"}}
        for call in calls
        if call.model
    )
