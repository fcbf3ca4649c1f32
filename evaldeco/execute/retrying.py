"""Decide when the next call may start, after a failure or under a rate limit."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from evaldeco.execute.retry_hints import hinted_wait

TakeTurn = Callable[[], Awaitable[None]]

FIRST_DELAY = 0.5
MAX_DELAY = 30.0
MAX_RETRY_AFTER = 600.0


def retry_delay(attempt: int, error: object) -> float:
    """Return the seconds to wait after the given attempt, counted from 1, has failed."""
    from random import SystemRandom  # The user's seeded `random` is left alone.

    backoff = min(FIRST_DELAY * 2.0 ** (attempt - 1), MAX_DELAY) * SystemRandom().uniform(0.5, 1)
    return max(backoff, min(hinted_wait(error), MAX_RETRY_AFTER))


class Pacer:
    """A pacer spaces calls evenly, so that no window of any length sees a burst."""

    def __init__(self, calls_a_minute: float) -> None:
        self._gap = 60 / calls_a_minute
        self._next = 0.0

    async def take_turn(self) -> None:
        """Take the next free moment, and wait for it."""
        now = time.monotonic()
        start = max(now, self._next)
        self._next = start + self._gap
        await asyncio.sleep(start - now)


async def pause_between_executors(calls_a_minute: float | None) -> None:
    """Wait for one turn of the rate limit, if any, since each executor paces only its own calls."""
    if calls_a_minute:
        await asyncio.sleep(60 / calls_a_minute)
