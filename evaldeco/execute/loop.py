"""Run coroutines on an event loop that lasts as long as the process.

An app's module-level client keeps connections, locks and background tasks that belong to the loop
on which it was first used. So each run borrows the loop of the run before, which rests in between.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from evaldeco.errors import EvaldecoError

T = TypeVar("T")

CLEANUP_SECONDS = 0.3
MAX_THREADS = 10_000

_loops: dict[asyncio.AbstractEventLoop, threading.Lock] = {}
"""Each loop has a lock that its borrower holds. Only runs that overlap need a second loop."""


def run_on_kept_loop(main: Coroutine[Any, Any, T]) -> T:
    """Run the coroutine on this thread and return its result. User code cannot stop the loop."""
    with _borrowed_loop() as loop:
        task = loop.create_task(main)
        try:
            _run_until_done(loop, task)
        finally:
            _cancel(loop, {task})
    if task.cancelled():
        raise EvaldecoError(
            "A task or scorer cancelled all asyncio tasks, the run's own among them. "
            "Have it cancel only those that it started."
        )
    return task.result()


@contextmanager
def _borrowed_loop() -> Iterator[asyncio.AbstractEventLoop]:
    for loop, lock in list(_loops.items()):  # noqa: B007
        if lock.acquire(blocking=False):
            break
    else:
        loop, lock = asyncio.new_event_loop(), threading.Lock()
        lock.acquire()
        _loops[loop] = lock
    # The default pool has a few threads, which would cap tasks that use `asyncio.to_thread`.
    threads = ThreadPoolExecutor(MAX_THREADS)
    loop.set_default_executor(threads)
    try:
        yield loop
    finally:
        threads.shutdown(wait=False)
        lock.release()


def _run_until_done(loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any]) -> None:
    task.add_done_callback(lambda _: loop.stop())
    while not task.done():
        # asyncio lets an exit in any task end the loop. Whoever awaits that task gets it too.
        with suppress(SystemExit, asyncio.CancelledError):
            loop.run_forever()


def _cancel(loop: asyncio.AbstractEventLoop, tasks: set[asyncio.Task[Any]]) -> None:
    """Cancel the tasks and let them clean up, but do not wait for any that refuses to end."""
    if unfinished := [task for task in tasks if task.cancel()]:
        _run_until_done(loop, loop.create_task(asyncio.wait(unfinished, timeout=CLEANUP_SECONDS)))


@atexit.register
def _close_loops() -> None:
    for loop, lock in list(_loops.items()):
        if lock.acquire(blocking=False):
            _cancel(loop, asyncio.all_tasks(loop))
            loop.set_exception_handler(lambda loop, context: None)
            loop.close()


def _disown_loops() -> None:
    """Keep a forked child from using or closing the loops, whose selectors its parent shares."""
    for loop in _loops:
        loop.is_closed = lambda: True  # type: ignore[method-assign]
    _loops.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_loops)
