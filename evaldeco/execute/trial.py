"""Run one trial: call the task, then each scorer, and keep the numbers honest whatever they do.

A trial is a generator that yields each call and is sent its outcome. So it reads top to bottom,
yet any thread or the event loop can carry it on, also when one of its calls never returns.
"""

from collections.abc import Generator, Mapping, Sequence
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.plan import Plan
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import TrialScope
from evaldeco.errors import EvaldecoError
from evaldeco.execute.calls import Call, CallResult, as_failure, sleep
from evaldeco.execute.checks import record_checks
from evaldeco.execute.finishing import finisher_for
from evaldeco.execute.fixtures import OpenFixtures, TrialFixtures
from evaldeco.execute.retrying import Pacer, TakeTurn, retry_delay
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.scoring import run_scorers
from evaldeco.records.copying import own_copy
from evaldeco.records.restoring import Unrestorable, recalled
from evaldeco.records.rows import CHECKS, NULL, Failure, Trial
from evaldeco.records.values import dump

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace

_NO_FIXTURES: Mapping[str, Any] = {}


class Job(Struct):
    """A job asks for one trial of one row. `number` tells the row's trials apart."""

    row: LiveRow
    number: int
    trial: Trial | None = None
    """The trial is set once the task has returned. A job that starts with one is only scored.

    It stays unset if a scorer needs a fixture, since the output alone could not be scored later.
    """
    output: Any = MISSING
    """The task returned this object. Without it, scorers get the trial's stored output."""


def scores_needing_fixtures(plan: Plan, row: LiveRow) -> set[str]:
    """Return the names of the row's scores that cannot be had from a stored output."""
    names = {name for scorer in plan.scorers if scorer.fixtures for name in scorer.names}
    return names | {CHECKS} if any(check.fixtures for check in row.checks) else names


class TrialRunner:
    """Lay out the calls that make up each trial of one eval."""

    def __init__(self, plan: Plan, take_turn: TakeTurn | None = None) -> None:
        """Pass `take_turn` to wait on a rate limit that other processes share."""
        self.open_fixtures = OpenFixtures()
        self._plan = plan
        self._timeout = plan.settings.timeout
        self._retries = plan.settings.retries
        rate_limit = plan.settings.rate_limit
        self._take_turn = (take_turn or Pacer(rate_limit).take_turn) if rate_limit else None

    def steps(self, job: Job, scope: TrialScope) -> Generator[Call, CallResult, Trial]:
        """Yield the calls of the task and then of each scorer, and return the finished trial."""
        plan, row = self._plan, job.row
        scope.capture, scope.replays_all = plan.settings.capture, plan.settings.cache
        scorers: Sequence[BoundScorer] = plan.scorers
        trace: Trace | Unrestorable | None = None
        checks, fixtures = row.checks, None
        if job.trial is None:
            if plan.fixtures:
                fixtures = TrialFixtures(plan.fixtures, self.open_fixtures, self._timeout)
            output, trial = yield from self._call_task(job, scope, fixtures)
            if trial.error:
                return trial
            job.output = output
            if not (fixtures and scores_needing_fixtures(plan, row)):
                job.trial = trial
        else:
            from evaldeco.execute.trace_record import resume_trace

            trial, output = job.trial, job.output
            if output is MISSING:
                output = recalled(trial.output, plan.classes, "output")
            trace = resume_trace(trial, scope, plan.classes)
            scorers = [each for each in scorers if not each.fixtures and _forget(trial, each.names)]
            if CHECKS in scores_needing_fixtures(plan, row) or CHECKS in trial.scores:
                checks = ()

        scope.scoring, settings = True, plan.settings
        values = fixtures.values if fixtures else _NO_FIXTURES
        yield from run_scorers(scorers, trial, settings, row, output, trace, scope, values)
        if checks:
            results = [Trial(NULL, trial.duration_ms, {}, replayed=trial.replayed) for _ in checks]
            for check, result in zip(checks, results, strict=True):
                yield from run_scorers([check], result, settings, row, output, trace, scope, values)
            record_checks(trial, checks, results)
        if fixtures and (failure := (yield from fixtures.tear_down())):
            zeros = plan.crash_scores(bool(checks))
            trial = replace(
                trial, scores=zeros, error=failure, scorer_errors=None, scorer_metadata=None
            )
        is_traced = scope.trace or scope.cache_hits or scope.cached_functions
        if is_traced and not isinstance(trace, Unrestorable):
            yield from _record_trace(trial, scope)
        return trial

    def _call_task(
        self, job: Job, scope: TrialScope, fixtures: TrialFixtures | None
    ) -> Generator[Call, CallResult, tuple[Any, Trial]]:
        """Call the task, with retries, and return its output and the trial that records it."""
        task, input, timeout = self._plan.task, job.row.input, self._timeout
        attempt, seconds = 0, 0.0
        error: BaseException | Failure | None
        while True:
            attempt += 1
            scope.simulator_seconds = 0.0
            try:
                args, keywords = task.arguments(input if type(input) is str else own_copy(input))
            except EvaldecoError as mismatch:
                output, error = None, mismatch
                break
            output, error = None, (yield from fixtures.set_up(job.row)) if fixtures else None
            if error is None:
                if fixtures:
                    keywords = keywords | {name: fixtures.values[name] for name in task.fixtures}
                if self._take_turn:
                    yield Call(self._take_turn, (), {}, True, None)
                output, error, seconds = yield Call(
                    task.function, args, keywords, task.is_async, timeout
                )
                while type(output) is not str and (finish := finisher_for(output.__class__)):
                    is_async = iscoroutinefunction(finish)
                    output, error, more = yield Call(finish, (output,), {}, is_async, timeout)
                    seconds += more
            if error is None:
                break
            if fixtures and (also := (yield from fixtures.tear_down())):
                error = replace(first := as_failure(error), message=f"{first.message}\nThen {also}")
            if attempt > self._retries:
                break
            yield sleep(retry_delay(attempt, error))

        if scope.simulator_seconds:
            seconds = max(seconds - scope.simulator_seconds, 0)
        duration_ms = int(seconds * 100_000) / 100
        if error is None:
            trial = Trial(Raw(dump(output)), duration_ms, {}, job.number, attempts=attempt)
        else:
            zeros = self._plan.crash_scores(bool(job.row.checks))
            trial = Trial(NULL, duration_ms, zeros, job.number, as_failure(error), attempts=attempt)
        if scope.trace or scope.cache_hits or scope.cached_functions:
            yield from _record_trace(trial, scope)
        return output, trial


def _forget(trial: Trial, names: Sequence[str]) -> bool:
    """Drop what is left of a scorer's stored scores if any is missing, and say whether one is."""
    if all(name in trial.scores for name in names):
        return False
    for name in names:
        trial.scores.pop(name, None)
        (trial.scorer_metadata or {}).pop(name, None)
    return True


def _record_trace(trial: Trial, scope: TrialScope) -> Generator[Call, CallResult, None]:
    """Put the trace in the trial. A run that traces nothing is spared these imports."""
    from evaldeco.execute.trace_record import record_trace

    if scope.task_calls or scope.simulator_calls or scope.judge_calls:
        from evaldeco.tracing import prices

        if not prices.are_loaded():  # On the event loop, loading would delay other trials.
            yield Call(prices.load, (), {}, False, None)
    record_trace(trial, scope)
