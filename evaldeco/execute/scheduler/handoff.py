"""Pass work between the event loop and a pool of threads, with as few wake-ups as is safe.

Waking a thread costs more than a quick call does. So while calls prove quick, one thread takes
all that are waiting and wakes the loop once at the end. If a call then blocks, `nudge` gives
the others their own threads.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Generic, TypeVar

Work = TypeVar("Work")

QUICK_SECONDS = 0.0002
FIRST_STREAK = 64
SLICE_SECONDS = 0.002
"""The loop trades quick work with a thread for this long, a slice, before it does other things."""


class Handoff(Generic[Work]):
    """Queue work for the event loop or for a thread, and wake whichever is to take it."""

    def __init__(
        self, on_loop: Callable[[Work], None], on_thread: Callable[[Work], bool], threads: int
    ) -> None:
        """Do work with `on_loop` or `on_thread`. The latter returns False to end its thread."""
        self.quick_streak = 0
        """The caller counts here how many sync calls in a row were quick."""
        self._on_loop, self._on_thread = on_loop, on_thread
        self._loop = asyncio.get_running_loop()
        self._for_loop: deque[Work] = deque()
        self._for_threads: deque[Work] = deque()
        self._sleepers: list[threading.Lock] = []
        """Idle threads wait on a stack, so that the one woken is the one whose caches are warm."""
        self._closed = False
        self._loop_is_woken = self._thread_is_woken = False
        self._left_in_slice = 0
        self._slice_ends = 0.0
        self._thread_is_done = threading.Lock()
        self._needed_streak = FIRST_STREAK
        self._thread_permits = [None] * threads
        """Starting a thread takes a permit. They are in a list because `pop` is atomic."""

    def to_loop(self, work: Work, may_wait: bool = False) -> None:
        """Queue work for the loop. A pool thread passes `may_wait`: it wakes the loop when idle."""
        self._for_loop.append(work)
        if not may_wait or self.quick_streak < self._needed_streak:
            self._wake_loop()

    def more_for_loop(self) -> Work | None:
        """Return more work of this slice, for a running task to do more cheaply than a new one."""
        if not (self._left_in_slice or self._wait_for_quick_thread()):
            return None
        self._left_in_slice -= 1
        return self._for_loop.popleft()

    def to_thread(self, work: Work) -> None:
        self._for_threads.append(work)
        will_be_woken = self._thread_is_woken or self._slice_ends
        if not will_be_woken or self.quick_streak < self._needed_streak:
            self._wake_thread()

    def nudge(self, blocked: bool) -> None:
        """Wake threads and the loop for any work that waits. The watchdog calls this often.

        Pass `blocked` if a sync call is proving slow, which makes the next streak harder to earn.
        """
        if blocked and self.quick_streak >= self._needed_streak:
            self.quick_streak = 0
            self._needed_streak *= 4
        waiting = len(self._for_threads)
        for _ in range(waiting if self.quick_streak < self._needed_streak else min(waiting, 1)):
            self._wake_thread()
        self._wake_loop()

    def give_up_on_thread(self) -> None:
        """Allow one more thread, in place of one whose call has timed out."""
        self._thread_permits.append(None)

    def call_on_loop(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The run was interrupted, and its loop is closed.
            self._loop.call_soon_threadsafe(callback)

    def close(self) -> None:
        self._closed = True
        self._thread_permits.clear()
        while self._sleepers:
            self._wake_thread()

    def _wait_for_quick_thread(self) -> int:
        """Block until a thread has done the quick work, and return how much it sent back.

        This is cheaper than going round the loop and being woken.
        """
        seconds = self._slice_ends - perf_counter()
        if seconds > 0 and self._for_threads and self.quick_streak >= self._needed_streak:
            self._thread_is_done.acquire(blocking=False)
            if not self._thread_is_woken:
                self._wake_thread()
            self._thread_is_done.acquire(timeout=seconds)
            self._left_in_slice = len(self._for_loop)
        return self._left_in_slice

    def _wake_thread(self) -> None:
        self._thread_is_woken = True
        try:
            self._sleepers.pop().release()
        except IndexError:
            # With none left to start, some are awake, and will look for work before they sleep.
            with suppress(IndexError):
                self._thread_permits.pop()
                # A daemon, so that a call that never returns cannot keep the process alive.
                threading.Thread(
                    target=self._serve_thread, name="evaldeco_worker", daemon=True
                ).start()

    def _wake_loop(self) -> None:
        if self._for_loop and not self._loop_is_woken:
            self._loop_is_woken = True
            self.call_on_loop(self._serve_loop)

    def _serve_loop(self) -> None:
        """Start a slice, in which the first work's task may take over the rest.

        A slice ends with this iteration of the loop, so it cannot starve the loop's other tasks.
        """
        if self._for_loop:
            self._left_in_slice = len(self._for_loop) - 1
            self._slice_ends = perf_counter() + SLICE_SECONDS
            self._on_loop(self._for_loop.popleft())
        self._loop.call_soon(self._serve_rest)

    def _serve_rest(self) -> None:
        self._left_in_slice, self._slice_ends, self._loop_is_woken = 0, 0.0, False
        if self._for_threads and not self._thread_is_woken:
            self._wake_thread()
        while self._for_loop:
            self._on_loop(self._for_loop.popleft())

    def _serve_thread(self) -> None:
        waiting, alarm = self._for_threads, threading.Lock()
        alarm.acquire()
        while not self._closed:
            try:
                work = waiting.popleft()
            except IndexError:
                self._thread_is_woken = False
                self._wake_loop()
                self._sleepers.append(alarm)
                with suppress(RuntimeError):  # The loop is not waiting for it.
                    self._thread_is_done.release()
                if waiting or self._closed:  # It came a moment ago, and may have woken nobody.
                    self._wake_thread()
                alarm.acquire()
                continue
            if not self._on_thread(work):
                return
        self.close()
