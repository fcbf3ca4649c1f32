"""Read jobs a little ahead of the trials, on one thread, since a dataset may block."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import copy_context

from evaldeco.execute.trial import Job

Jobs = Generator[Job, None, None]

AHEAD_JOBS = 1024
AHEAD_BYTES = 8_000_000


class Feed:
    """A feed is a bounded queue of jobs, which its own thread fills from a generator."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs: deque[Job] = deque()
        self.wanted = True
        """The consumer sets this while it is waiting to be told of the next job."""
        self.ended = False
        self.error: BaseException | None = None
        self._source = jobs
        self._closed = False
        self._refill_at = -1
        self._room = threading.Event()

    def pass_through(self, step: Callable[[Jobs], Jobs]) -> None:
        """Have a generator see each job as it is read. Call this before `start`."""
        self._source = step(self._source)

    def start(self, notify: Callable[[], None]) -> None:
        """Start reading. The feed's thread calls `notify` for each wanted job, and at the end."""
        run = copy_context().run
        threading.Thread(
            target=run, args=(self._read, notify), name="evaldeco_feed", daemon=True
        ).start()

    def read_all(self) -> list[Job]:
        """Return every job at once, in place of `start`. Use it only where none can block."""
        return list(self._source)

    def take(self) -> Job | None:
        """Return the next job, or None if none is ready. Safe to call from any thread."""
        try:
            job = self.jobs.popleft()
        except IndexError:
            return None
        if len(self.jobs) <= self._refill_at:
            self._refill_at = -1
            self._room.set()
        return None if self._closed else job

    def close(self) -> None:
        """Drop the jobs that have not started."""
        self._closed = True
        self.jobs.clear()
        self._room.set()

    def _read(self, notify: Callable[[], None]) -> None:
        jobs, weight = self.jobs, 0
        try:
            with closing(self._source):
                for job in self._source:
                    if self._closed:
                        break
                    jobs.append(job)
                    if self.wanted:
                        notify()
                    result = job.row.result
                    size = len(result.input) + len(result.expected) + len(result.metadata)
                    weight += size + AHEAD_BYTES // AHEAD_JOBS
                    if weight >= AHEAD_BYTES:
                        self._wait_for_room()
                        weight = 0
        except BaseException as error:
            self.error = error
        self.ended = True
        notify()

    def _wait_for_room(self) -> None:
        self._room.clear()
        self._refill_at = low = len(self.jobs) // 4
        if len(self.jobs) > low and not self._closed:
            self._room.wait()
