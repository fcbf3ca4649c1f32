"""Call a trial's scorers, and record what each returns or raises."""

import traceback
from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.settings import Settings
from evaldeco.datasets.waiting import awaited
from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scope import TrialScope
from evaldeco.dsl.scorer import ScorerError, Skipped
from evaldeco.execute.calls import Call, CallResult, as_failure, sleep
from evaldeco.execute.finishing import finisher_for
from evaldeco.execute.retrying import retry_delay
from evaldeco.execute.rows import LiveRow
from evaldeco.records.copying import IMMUTABLE, equal_copy
from evaldeco.records.failures import storable
from evaldeco.records.restoring import Unrestorable
from evaldeco.records.rows import Failure, Trial
from evaldeco.records.values import dump
from evaldeco.user_code import is_users_file

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace

_NUMBERS = frozenset({bool, int, float})
_FINAL = (Skipped, AssertionError, ScorerError)
"""Each of these is a scorer's answer, so a retry would only give it a second chance."""


def run_scorers(
    scorers: Iterable[BoundScorer],
    trial: Trial,
    settings: Settings,
    row: LiveRow,
    output: Any,
    trace: "Trace | Unrestorable | None",
    scope: TrialScope,
    fixtures: Mapping[str, Any],
) -> Generator[Call, CallResult, None]:
    """Yield the call of each scorer, with retries, and put its scores or its error in the trial."""
    timeout = settings.timeout
    value: Any
    error: BaseException | Failure | None
    for scorer in scorers:
        attempt = 0
        while True:
            attempt += 1
            try:
                keywords = _keywords(scorer, row, output, trace, scope, trial)
            except (Unrestorable, ScorerError) as unavailable:
                value, error = None, unavailable
                break
            if fixtures:
                for name in scorer.fixtures:
                    keywords[name] = fixtures[name]
            value, error, _ = yield Call(scorer.function, (), keywords, scorer.is_async, timeout)
            if type(value) not in IMMUTABLE and finisher_for(value.__class__) is awaited:
                value, error, _ = yield Call(awaited, (value,), {}, True, timeout)
            if error is None or attempt > settings.retries or isinstance(error, _FINAL):
                break
            yield sleep(retry_delay(attempt, error))

        if error is not None:
            _record_raised(trial, scorer, error)
        elif scorer.gives_several:
            _record_several(trial, scorer, value)
        elif type(value) in _NUMBERS and scorer.is_unscaled and 0 <= value <= 1:
            trial.scores[scorer.name] = value + 0.0  # Most scores need no more reading than this.
        else:
            _record_score(trial, scorer, scorer.name, value)


def _keywords(
    scorer: BoundScorer, row: LiveRow, output: Any, trace: object, scope: TrialScope, trial: Trial
) -> dict[str, Any]:
    """Return copies of what the scorer asks for, so that it cannot change what the next sees."""
    keywords = {}
    for name in scorer.asks:
        if name == "output":
            value = output
        elif name == "trace":
            from evaldeco.dsl.trace import settled_trace

            value = trace or settled_trace(scope)
        elif name == "duration_ms":
            if trial.replayed:
                raise ScorerError("the task replayed a call, so it was not timed. Use --no-cache.")
            value = trial.duration_ms
        else:
            value = getattr(row, name)
        if type(value) in IMMUTABLE:
            keywords[name] = value
        elif type(value) is Unrestorable:
            raise Unrestorable(*value.args)
        elif name == "trace":
            keywords[name] = value
        else:
            keywords[name] = scorer.absent_expected if value is MISSING else equal_copy(value)
    return keywords


def _record_score(
    trial: Trial, scorer: BoundScorer, name: str, returned: Any, shared: Any = None
) -> None:
    try:
        score, metadata = scorer.interpret(returned, shared)
    except Exception as error:
        record_error(trial, name, error)
        return
    if metadata is not None:
        record_metadata(trial, name, dump(metadata))
    trial.scores[name] = score


def _record_several(trial: Trial, scorer: BoundScorer, returned: Any) -> None:
    """Record each score by itself, so that one bad value does not cost the others."""
    try:
        by_name, shared = scorer.split(returned)
    except Exception as error:
        _record_raised(trial, scorer, error)
        return
    for name, value in by_name.items():
        if isinstance(value, ScorerError):
            record_error(trial, name, value)
        else:
            _record_score(trial, scorer, name, value, shared)


def _record_raised(trial: Trial, scorer: BoundScorer, error: BaseException | Failure) -> None:
    for name in scorer.names:
        if isinstance(error, AssertionError):
            record_metadata(trial, name, dump({"reason": _reason(error)}))
            trial.scores[name] = 0.0
        elif not isinstance(error, Skipped):
            record_error(trial, name, error)


def _reason(error: AssertionError) -> str:
    """Return a failed assertion's message or, if it has none, the user's line that failed."""
    if not (message := traceback.format_exception_only(error)[0].partition(": ")[2].strip()):
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.line and is_users_file(frame.filename)]
        message = lines[-1] if lines else "an assertion failed"
    return storable(message)


def record_error(trial: Trial, name: str, error: BaseException | Failure) -> None:
    if isinstance(error, ScorerError) and error.metadata is not None:
        record_metadata(trial, name, dump(error.metadata))
    trial.scorer_errors = {**(trial.scorer_errors or {}), name: as_failure(error)}
    trial.scores[name] = None


def record_metadata(trial: Trial, name: str, json: bytes) -> None:
    trial.scorer_metadata = {**(trial.scorer_metadata or {}), name: Raw(json)}
