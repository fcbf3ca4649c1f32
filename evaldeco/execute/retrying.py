"""When the next call may start: backoff after a failure, and the rate limit."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

TakeTurn = Callable[[], Awaitable[None]]

FIRST_DELAY = 0.5
MAX_DELAY = 30.0
MAX_RETRY_AFTER = 600.0


def retry_delay(attempt: int, error: object) -> float:
    """Seconds to wait after the given attempt, counted from 1, has failed."""
    from random import SystemRandom  # The user's seeded `random` is left alone.

    backoff = min(FIRST_DELAY * 2.0 ** (attempt - 1), MAX_DELAY) * SystemRandom().uniform(0.5, 1)
    return max(backoff, min(_retry_after(error), MAX_RETRY_AFTER))


def _retry_after(error: object) -> float:
    from email.utils import parsedate_to_datetime

    with suppress(Exception):  # Any error may arrive here, with anything for a response.
        headers = getattr(error, "response", error).headers  # type: ignore[attr-defined]
        value = str({name.lower(): each for name, each in headers.items()}["retry-after"])
        with suppress(ValueError):
            return float(value)
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0


class Pacer:
    """Spaces calls evenly, so that no window of any length sees a burst."""

    def __init__(self, calls_a_minute: float) -> None:
        self._gap = 60 / calls_a_minute
        self._next = 0.0

    async def take_turn(self) -> None:
        """Take the next free moment, and wait for it."""
        now = time.monotonic()
        start = max(now, self._next)
        self._next = start + self._gap
        await asyncio.sleep(start - now)
