"""Run one trial: call the task, then each scorer, and keep the numbers honest whatever they do.

A trial is a generator that yields each call and is sent its outcome. So it reads top to bottom,
yet any thread or the event loop can carry it on, also when one of its calls never returns.
"""

import asyncio
from collections.abc import Callable, Generator, Sequence
from inspect import iscoroutinefunction
from typing import Any

from msgspec import Raw, Struct

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.plan import Plan
from evaldeco.datasets.records import awaited
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import TrialScope
from evaldeco.dsl.scorer import ScorerError, Skipped
from evaldeco.dsl.trace import Trace, settled_trace
from evaldeco.errors import EvaldecoError
from evaldeco.execute.finishing import finisher_for
from evaldeco.execute.retrying import Pacer, TakeTurn, retry_delay
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trace_record import record_trace, resume_trace
from evaldeco.records.copying import IMMUTABLE, equal_copy, own_copy
from evaldeco.records.failures import failure_from
from evaldeco.records.restoring import Unrestorable, recalled
from evaldeco.records.rows import NULL, Failure, Trial
from evaldeco.records.values import dump


class Call(Struct):
    """A trial yields one of these to have the scheduler call a function for it."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    is_async: bool
    timeout: float | None


CallResult = tuple[Any, BaseException | Failure | None, float]
"""The scheduler sends back a call's value, its error, and the seconds that it took."""


class Job(Struct):
    """A job asks for one trial of one row. `number` tells the row's trials apart."""

    row: LiveRow
    number: int
    trial: Trial | None = None
    """This is set once the task has returned. A job that starts with it is only scored."""


class TrialRunner:
    """Lay out the calls that make up each trial of one eval."""

    def __init__(self, plan: Plan, take_turn: TakeTurn | None = None) -> None:
        """Pass `take_turn` to wait on a rate limit that other processes share."""
        self._plan = plan
        self._timeout = plan.settings.timeout
        self._retries = plan.settings.retries
        rate_limit = plan.settings.rate_limit
        self._take_turn = (take_turn or Pacer(rate_limit).take_turn) if rate_limit else None

    def steps(self, job: Job, scope: TrialScope) -> Generator[Call, CallResult, Trial]:
        """Yield the calls of the task and then of each scorer, and return the finished trial."""
        scorers: Sequence[BoundScorer] = self._plan.scorers
        trace: Trace | Unrestorable | None = None
        if job.trial is None:
            output, trial = yield from self._call_task(job, scope)
            if trial.error:
                return trial
            job.trial = trial
        else:
            trial = job.trial
            output = recalled(trial.output, self._plan.classes, "output")
            trace = resume_trace(trial, scope, self._plan.classes)
            scorers = [scorer for scorer in scorers if scorer.name not in trial.scores]

        scope.scoring, timeout = True, self._timeout
        for scorer in scorers:
            attempt = 0
            while True:
                attempt += 1
                try:
                    keywords = _scorer_keywords(scorer, job.row, output, trace, scope)
                except Unrestorable as unrestorable:
                    _record_error(trial, scorer, unrestorable)
                    break
                value, error, _ = yield Call(
                    scorer.function, (), keywords, scorer.is_async, timeout
                )
                if type(value) not in IMMUTABLE and finisher_for(value.__class__) is awaited:
                    value, error, _ = yield Call(awaited, (value,), {}, True, timeout)
                if error is None:
                    _record_score(trial, scorer, value)
                elif isinstance(error, Skipped):
                    pass
                elif attempt <= self._retries and not isinstance(error, ScorerError):
                    yield _sleep(retry_delay(attempt, error))
                    continue
                else:
                    _record_error(trial, scorer, error)
                break
        if scope.judge_calls:
            yield from _load_prices()
        if (scope.trace or scope.cache_hits) and not isinstance(trace, Unrestorable):
            record_trace(trial, scope)
        return trial

    def _call_task(
        self, job: Job, scope: TrialScope
    ) -> Generator[Call, CallResult, tuple[Any, Trial]]:
        """Call the task, with retries, and return its output and the trial that records it."""
        task, input, timeout = self._plan.task, job.row.input, self._timeout
        attempt, seconds = 0, 0.0
        error: BaseException | Failure | None
        while True:
            attempt += 1
            try:
                args, keywords = task.arguments(input if type(input) is str else own_copy(input))
            except EvaldecoError as mismatch:
                output, error = None, mismatch
                break
            if self._take_turn:
                yield Call(self._take_turn, (), {}, True, None)
            output, error, seconds = yield Call(
                task.function, args, keywords, task.is_async, timeout
            )
            while type(output) is not str and (finish := finisher_for(output.__class__)):
                is_async = iscoroutinefunction(finish)
                output, error, more = yield Call(finish, (output,), {}, is_async, timeout)
                seconds += more
            if error is None or attempt > self._retries:
                break
            yield _sleep(retry_delay(attempt, error))

        duration_ms = int(seconds * 100_000) / 100
        if error is None:
            trial = Trial(Raw(dump(output)), duration_ms, {}, job.number, attempts=attempt)
        else:
            zeros = self._plan.crash_scores()
            trial = Trial(NULL, duration_ms, zeros, job.number, _failure(error), attempts=attempt)
        if scope.task_calls:
            yield from _load_prices()
        if scope.trace or scope.cache_hits:
            record_trace(trial, scope)
        return output, trial


def _scorer_keywords(
    scorer: BoundScorer, row: LiveRow, output: Any, trace: object, scope: TrialScope
) -> dict[str, Any]:
    """Return copies of what the scorer asks for, so that it cannot change what the next sees."""
    keywords = {}
    for name in scorer.asks:
        if name == "output":
            value = output
        elif name == "trace":
            value = trace or settled_trace(scope)
        else:
            value = getattr(row, name)
        if type(value) in IMMUTABLE or type(value) is Trace:
            keywords[name] = value
        elif type(value) is Unrestorable:
            raise Unrestorable(*value.args)
        else:
            keywords[name] = scorer.absent_expected if value is MISSING else equal_copy(value)
    return keywords


def _record_score(trial: Trial, scorer: BoundScorer, returned: Any) -> None:
    try:
        score, metadata = scorer.interpret(returned)
    except Exception as error:
        _record_error(trial, scorer, error)
        return
    if metadata is not None:
        _record_metadata(trial, scorer, metadata)
    trial.scores[scorer.name] = score


def _record_error(trial: Trial, scorer: BoundScorer, error: BaseException | Failure) -> None:
    if isinstance(error, ScorerError) and error.metadata is not None:
        _record_metadata(trial, scorer, error.metadata)
    trial.scorer_errors = {**(trial.scorer_errors or {}), scorer.name: _failure(error)}
    trial.scores[scorer.name] = None


def _record_metadata(trial: Trial, scorer: BoundScorer, metadata: Any) -> None:
    trial.scorer_metadata = {**(trial.scorer_metadata or {}), scorer.name: Raw(dump(metadata))}


def _failure(error: BaseException | Failure) -> Failure:
    return error if isinstance(error, Failure) else failure_from(error)


def _load_prices() -> Generator[Call, CallResult, None]:
    """Have a thread load the price list, since on the event loop it would delay other trials."""
    from evaldeco.tracing import prices

    if not prices.are_loaded():
        yield Call(prices.load, (), {}, False, None)


def _sleep(seconds: float) -> Call:
    return Call(asyncio.sleep, (seconds,), {}, True, None)
