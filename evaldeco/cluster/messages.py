"""Define what the coordinator and a worker's process tell each other, as lines of JSON."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from evaldeco.provenance.reads import Access
from evaldeco.records.rows import Failure, RowResult, Trial
from evaldeco.records.runs import EvalDefinition, LoadError

CacheKey = Annotated[str, Meta(pattern=r"^[\w-]+$")]


class Message(Struct, tag=True):
    """The coordinator sends an `Order`, and a worker's process sends a `Report`."""


class Load(Message):
    """Load the project. This order comes first, and is answered by `Ready` or `Refused`."""

    root: str
    """The root is relative to the working folder."""
    paths: list[str]
    """The paths are relative to the root."""
    scorers: dict[str, list[str]]
    """The project must yield these evals, with scorers of these names."""


class Begin(Message):
    """Start an eval. The `Work` that follows belongs to it, until `End`."""

    eval: str
    concurrency: int
    timeout: float | None
    retries: int
    rate_limit: float | None
    replays_all: bool
    cached: bool


class Work(Message):
    """Run one trial, and report it under its ticket."""

    ticket: int
    values: bytes
    """The row's input, expected value and metadata are pickled together."""
    result: RowResult
    number: int
    trial: Trial | None
    checks: bytes = b""
    """The row's own checks are pickled, if it has any."""


class End(Message):
    """End the current eval."""


class Reply(Message):
    """A reply answers the `AskTurn` or `AskCache` with the same question number."""

    question: int
    value: bytes | None = None


class Ready(Message):
    """The project has loaded. Only the worker of a git revision says what it found."""

    evals: list[EvalDefinition] = []
    load_errors: list[LoadError] = []


class Refused(Message):
    """The process cannot go on. The reason completes a sentence that begins "A worker"."""

    reason: str


class Finished(Message):
    ticket: int
    trial: Trial
    output: bytes = b""
    """Only the worker of a git revision sends the output, as a pickle."""


class Unscored(Message):
    ticket: int
    trial: Trial


class Blocked(Message):
    timeout: Failure


class AskTurn(Message):
    """Ask for a turn under the rate limit. The reply comes when the call may start."""

    question: int


class AskCache(Message):
    question: int
    key: CacheKey


class SaveCache(Message):
    key: CacheKey
    value: bytes


class Accessed(Message):
    """A task has read or written a file of the project, or has read a variable."""

    access: Access


Order = Load | Begin | Work | End | Reply
Report = Ready | Refused | Finished | Unscored | Blocked | AskTurn | AskCache | SaveCache | Accessed

_orders = msgspec.json.Decoder(Order)
_reports = msgspec.json.Decoder(Report)


def line_of(message: Message) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def order_in(line: bytes) -> Order:
    order: Order = _orders.decode(line)
    return order


def reports_in(lines: bytes) -> list[Report]:
    # Other lines were printed while Python started, by a sitecustomize module or the like.
    return [_reports.decode(line) for line in lines.split(b"\n") if line.startswith(b'{"type":"')]
