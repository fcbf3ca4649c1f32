"""Hold an eval to its `max_cost` and `max_p95_ms`. What was not measured does not pass."""

from typing import Literal, NamedTuple

from evaldeco.records.runs import EvalRecord

_ROUNDING = 1e-9


class Limit(NamedTuple):
    option: Literal["max_cost", "max_p95_ms"]
    allowed: float
    measured: float | None

    @property
    def is_met(self) -> bool:
        return self.measured is not None and self.measured <= self.allowed * (1 + _ROUNDING)


def cost_of_a_trial(record: EvalRecord) -> float | None:
    """Return the mean dollars of the task's calls, replayed or not, or None if that is unknown."""
    spend, trials = record.totals.task_spend, record.totals.total_tests * record.definition.trials
    return None if spend is None or spend.cost is None else spend.cost / trials


def p95_ms(record: EvalRecord) -> float | None:
    return record.totals.latency_ms.p95 if record.totals.latency_ms else None


def limits_of(record: EvalRecord) -> list[Limit]:
    """Return the limits that the eval sets, with what was measured. With no rows there are none."""
    definition, limits = record.definition, []
    if definition.max_cost is not None:
        limits.append(Limit("max_cost", definition.max_cost, cost_of_a_trial(record)))
    if definition.max_p95_ms is not None:
        limits.append(Limit("max_p95_ms", definition.max_p95_ms, p95_ms(record)))
    return limits if record.totals.total_tests else []


def missed_limits(record: EvalRecord) -> list[Limit]:
    return [limit for limit in limits_of(record) if not limit.is_met]
