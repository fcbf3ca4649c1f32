"""Define the calls that a trial asks the scheduler to make, and what it is sent back."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from evaldeco.records.failures import failure_from
from evaldeco.records.rows import Failure


class Call(Struct):
    """A trial yields one of these to have the scheduler call a function for it."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    is_async: bool
    timeout: float | None


CallResult = tuple[Any, BaseException | Failure | None, float]
"""The scheduler sends back a call's value, its error, and the seconds that it took."""


def as_failure(error: BaseException | Failure) -> Failure:
    return error if isinstance(error, Failure) else failure_from(error)


def sleep(seconds: float) -> Call:
    return Call(asyncio.sleep, (seconds,), {}, True, None)
