"""Enforce `--budget`: start no trial once a run has paid so much, or once its cost is unknown."""

import threading
from collections.abc import Callable
from contextlib import closing

from evaldeco.collect.plan import Plan
from evaldeco.collect.settings import is_number
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Backend, Executor, ForwardingSink, Sink
from evaldeco.execute.feed import Feed, Jobs
from evaldeco.execute.trial import Job
from evaldeco.records.rows import Spend, Trial
from evaldeco.records.runs import BudgetUse
from evaldeco.tracing.caching import CallCache

_ROUNDING = 1e-9


def checked_budget(dollars: float | None) -> "Budget | None":
    if dollars is not None and not (is_number(dollars, 0, 1e9) and dollars > 0):
        raise EvaldecoError(f"A budget is a number of dollars above 0, not {dollars!r}.")
    return Budget(float(dollars)) if dollars else None


class Budget:
    """A budget is charged on the thread that ends a trial, before that thread takes the next."""

    def __init__(self, dollars: float) -> None:
        self.dollars = dollars
        self.paid = 0.0
        self.calls = 0
        self.unpriced: str | None = None
        """The eval of this name was the first to make a call of unknown cost."""
        self._lock = threading.Lock()
        self._unfinished: dict[int, Spend | None] = {}
        """Each job that was handed out is here, with what an earlier run paid its judges."""

    @property
    def is_spent(self) -> bool:
        return self.unpriced is not None or self.paid >= self.dollars * (1 - _ROUNDING)

    @property
    def has_cut_short(self) -> bool:
        """Say, once a feed has ended, whether it dropped a job or could not be kept."""
        return self.unpriced is not None or (self.is_spent and bool(self._unfinished))

    def use(self, stopped: bool) -> BudgetUse:
        return BudgetUse(self.dollars, self.paid, self.calls, stopped, self.unpriced)

    def guarding(self, backend: Backend, on_spent: Callable[[], None] = lambda: None) -> Backend:
        """Return a back end that charges its trials, and drops the rest once this is spent."""

        def executor(plan: Plan, feed: Feed, sink: Sink, cache: CallCache | None) -> Executor:
            def stop() -> None:
                feed.close()
                on_spent()

            feed.pass_through(self._counting)
            if self.is_spent:
                stop()
            return backend(plan, feed, _ChargingSink(sink, self, plan.name, stop), cache)

        return executor

    def _counting(self, jobs: Jobs) -> Jobs:
        """Pass the jobs on, noting each. A run whose last trial spends the budget is complete."""
        with closing(jobs):
            for job in jobs:
                kept = job.trial if job.trial and job.trial.scores else None
                self._unfinished[id(job)] = kept.judge_spend if kept else None
                yield job

    def charge(self, job: Job, trial: Trial, eval_name: str) -> None:
        with self._lock:
            earlier = self._unfinished.pop(id(job))
            for spend in [trial.judge_spend] if trial.reused else trial.spends:
                if spend is None or spend == earlier:
                    continue
                self.calls += spend.calls
                if spend.paid is None:
                    self.unpriced = self.unpriced or eval_name
                else:
                    self.paid += spend.paid - (earlier.paid or 0 if earlier else 0)


class _ChargingSink(ForwardingSink):
    """Charge each trial to the budget, and call `stop` once that is spent."""

    def __init__(self, inner: Sink, budget: Budget, name: str, stop: Callable[[], None]) -> None:
        super().__init__(inner)
        self._budget, self._name, self._stop = budget, name, stop

    def finished(self, job: Job, trial: Trial) -> None:
        self._budget.charge(job, trial, self._name)
        if self._budget.is_spent:
            self._stop()
        self._inner.finished(job, trial)
