"""Let a thread that reads rows wait for the run's event loop."""

from collections.abc import Awaitable, Callable
from typing import Any

Wait = Callable[[Awaitable[Any]], Any]
"""A `wait` runs an awaitable on the run's event loop, and returns its result."""


async def awaited(awaitable: Awaitable[Any]) -> Any:
    """Wrap any awaitable in a coroutine, which is all that an event loop will run."""
    return await awaitable
