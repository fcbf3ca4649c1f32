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
TURN_SECONDS = 0.002
"""The longest that the loop trades quick work with a thread before it does other things."""


class Handoff(Generic[Work]):
    def __init__(
        self, on_loop: Callable[[Work], None], on_thread: Callable[[Work], bool], threads: int
    ) -> None:
        """`on_thread` returns False if its thread has been given up on."""
        self.quick_streak = 0
        """Sync calls in a row that were quick. The caller counts them."""
        self._on_loop, self._on_thread = on_loop, on_thread
        self._loop = asyncio.get_running_loop()
        self._for_loop: deque[Work] = deque()
        self._for_threads: deque[Work] = deque()
        self._sleepers: list[threading.Lock] = []
        """A stack, so that the thread woken is the one whose caches are warm."""
        self._closed = False
        self._loop_is_woken = self._thread_is_woken = False
        self._waiting_this_turn = 0
        self._turn_ends = 0.0
        self._thread_is_done = threading.Lock()
        self._needed_streak = FIRST_STREAK
        self._thread_permits = [None] * threads
        """One for each thread that may still be started. A list, since `pop` is atomic."""

    def to_loop(self, work: Work, may_wait: bool = False) -> None:
        """From a pool thread, which wakes the loop anyway on running out of work, it `may_wait`."""
        self._for_loop.append(work)
        if not may_wait or self.quick_streak < self._needed_streak:
            self._wake_loop()

    def more_for_loop(self) -> Work | None:
        """For work that ended without waiting, and can do the next for less than a new task."""
        if not (self._waiting_this_turn or self._wait_for_quick_thread()):
            return None
        self._waiting_this_turn -= 1
        return self._for_loop.popleft()

    def to_thread(self, work: Work) -> None:
        self._for_threads.append(work)
        will_be_woken = self._thread_is_woken or self._turn_ends
        if not will_be_woken or self.quick_streak < self._needed_streak:
            self._wake_thread()

    def nudge(self, blocked: bool) -> None:
        """To be called often. A call that `blocked` makes the next streak harder to earn."""
        if blocked and self.quick_streak >= self._needed_streak:
            self.quick_streak = 0
            self._needed_streak *= 4
        waiting = len(self._for_threads)
        for _ in range(waiting if self.quick_streak < self._needed_streak else min(waiting, 1)):
            self._wake_thread()
        self._wake_loop()

    def give_up_on_thread(self) -> None:
        """Its call has timed out, so another may take its place."""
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
        """Cheaper than going round the loop and being woken. Gives how much work came back."""
        seconds = self._turn_ends - perf_counter()
        if seconds > 0 and self._for_threads and self.quick_streak >= self._needed_streak:
            self._thread_is_done.acquire(blocking=False)
            if not self._thread_is_woken:
                self._wake_thread()
            self._thread_is_done.acquire(timeout=seconds)
            self._waiting_this_turn = len(self._for_loop)
        return self._waiting_this_turn

    def _wake_thread(self) -> None:
        self._thread_is_woken = True
        try:
            self._sleepers.pop().release()
        except IndexError:
            # With none left to start, some are awake, and will look for work before they sleep.
            with suppress(IndexError):
                self._thread_permits.pop()
                # A daemon, so that a call that never returns cannot keep the process alive.
                threading.Thread(target=self._serve, name="evaldeco_worker", daemon=True).start()

    def _wake_loop(self) -> None:
        if self._for_loop and not self._loop_is_woken:
            self._loop_is_woken = True
            self.call_on_loop(self._serve_loop)

    def _serve_loop(self) -> None:
        """The first work gets one turn of the loop in which to take over what waits, and
        no more, so that it cannot starve the loop's other tasks."""
        if self._for_loop:
            self._waiting_this_turn = len(self._for_loop) - 1
            self._turn_ends = perf_counter() + TURN_SECONDS
            self._on_loop(self._for_loop.popleft())
        self._loop.call_soon(self._serve_rest)

    def _serve_rest(self) -> None:
        self._waiting_this_turn, self._turn_ends, self._loop_is_woken = 0, 0.0, False
        if self._for_threads and not self._thread_is_woken:
            self._wake_thread()
        while self._for_loop:
            self._on_loop(self._for_loop.popleft())

    def _serve(self) -> None:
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
