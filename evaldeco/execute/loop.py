"""An event loop that user code cannot stop, nor keep from closing."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from evaldeco.errors import EvaldecoError

T = TypeVar("T")

CLEANUP_SECONDS = 0.3
MAX_THREADS = 10_000


def run_on_new_loop(main: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    # The default pool has a few threads, which would cap tasks that use `asyncio.to_thread`.
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    try:
        task = loop.create_task(main)
        while not task.done():
            # asyncio lets an exit in any task end the loop. Whoever awaits that task gets it too.
            with suppress(SystemExit, asyncio.CancelledError):
                loop.run_until_complete(task)
        if task.cancelled():
            raise EvaldecoError(
                "A task or scorer cancelled all asyncio tasks, the run's own among them. "
                "Have it cancel only those that it started."
            )
        return task.result()
    finally:
        if left := [each for each in asyncio.all_tasks(loop) if each.cancel()]:
            loop.run_until_complete(asyncio.wait(left, timeout=CLEANUP_SECONDS))
        loop.set_exception_handler(lambda loop, context: None)
        loop.close()
