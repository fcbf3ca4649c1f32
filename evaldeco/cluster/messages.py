"""What the coordinator and a worker's process tell each other, as lines of JSON."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from evaldeco.records.rows import Failure, RowResult, Trial

CacheKey = Annotated[str, Meta(pattern=r"^[\w-]+$")]


class Message(Struct, tag=True):
    pass


class Load(Message):
    """Comes first. The answer is `Ready` or `Refused`."""

    root: str
    """From the working folder."""
    paths: list[str]
    """From the root."""
    scorers: dict[str, list[str]]
    """The evals that the project must yield, with the names of their scorers."""


class Begin(Message):
    eval: str
    concurrency: int
    timeout: float | None
    retries: int
    rate_limit: float | None
    cached: bool


class Work(Message):
    ticket: int
    values: bytes
    """The row's input, expected value and metadata, pickled."""
    result: RowResult
    number: int
    trial: Trial | None


class End(Message):
    pass


class Reply(Message):
    question: int
    value: bytes | None = None


class Ready(Message):
    pass


class Refused(Message):
    reason: str


class Finished(Message):
    ticket: int
    trial: Trial


class Unscored(Message):
    ticket: int
    trial: Trial


class Blocked(Message):
    timeout: Failure


class AskTurn(Message):
    question: int


class AskCache(Message):
    question: int
    key: CacheKey


class SaveCache(Message):
    key: CacheKey
    value: bytes


Order = Load | Begin | Work | End | Reply
Report = Ready | Refused | Finished | Unscored | Blocked | AskTurn | AskCache | SaveCache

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
