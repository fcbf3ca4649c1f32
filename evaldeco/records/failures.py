"""Make an exception into a value that can be stored, keeping only the user's stack frames."""

import traceback
from collections.abc import Iterable
from types import FrameType

from evaldeco.errors import EvaldecoError, Place, short_path
from evaldeco.records.redaction import Redactor
from evaldeco.records.rows import Failure
from evaldeco.records.runs import LoadError
from evaldeco.records.values import encodable
from evaldeco.user_code import is_users_file

MAX_TEXT = 10_000


def failure_from(error: BaseException) -> Failure:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _keep_users_frames(report)
    place = _last_place(report.stack)
    message = str(report)
    if isinstance(error, SyntaxError) and error.filename and is_users_file(error.filename):
        place, message = str(Place(error.filename, error.lineno or 1)), error.msg
    elif isinstance(error, SystemExit):
        message = f"sys.exit({error.code!r}) was called"
    text = "".join(report.format()) if place else ""
    return Failure(type(error).__name__, storable(message), encodable(place), storable(text))


def timeout_failure(seconds: float, stack: Iterable[tuple[FrameType, int]]) -> Failure:
    """Describe a call that timed out, given the stack on which it was waiting."""
    frames = _users_frames(traceback.StackSummary.extract(stack))
    text = "It was waiting at:\n" + "".join(traceback.format_list(frames)) if frames else ""
    message = f"no result after {seconds:g} s; the `timeout` option allows more"
    return Failure("TimeoutError", message, encodable(_last_place(frames)), storable(text))


def load_error_from(error: BaseException, place: object, eval: str | None = None) -> LoadError:
    """Describe an error that kept an eval from loading, at `place` unless it names its own."""
    if isinstance(error, EvaldecoError):
        return LoadError(storable(str(error)), eval)
    failure = failure_from(error)
    return LoadError(encodable(f"{failure.place or place}: {failure}"), eval, failure.traceback)


def storable(text: str) -> str:
    """Return the text cut to a size that can be stored, without the API keys that errors quote."""
    text = Redactor().text(text)
    if len(text) > MAX_TEXT:
        cut = f" [... {len(text) - MAX_TEXT:,} characters left out ...] "
        text = text[: MAX_TEXT // 2] + cut + text[-MAX_TEXT // 2 :]
    return encodable(text)


def _users_frames(stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    return [
        traceback.FrameSummary(
            short_path(frame.filename), frame.lineno, frame.name, line=frame.line
        )
        for frame in stack
        if is_users_file(frame.filename)
    ]


def _keep_users_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = _users_frames(report.stack)
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked is not None:
            _keep_users_frames(linked)


def _last_place(frames: list[traceback.FrameSummary]) -> str:
    return str(Place(frames[-1].filename, frames[-1].lineno or 1)) if frames else ""
