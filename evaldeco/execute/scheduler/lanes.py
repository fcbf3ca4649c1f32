"""Run trials in this process, at most `concurrency` at once.

A lane carries one trial after another. Its async calls run on the event loop and its sync calls
on a thread, and it moves between them only when the kind of call changes. So an all-sync eval
never touches the loop, and a busy loop never holds back a trial that a thread has finished.
"""

import asyncio
import sys
import threading
import traceback
from collections.abc import Generator, Iterator
from contextvars import copy_context
from queue import SimpleQueue
from time import perf_counter, sleep
from types import FrameType
from typing import Any

from evaldeco.collect.green_threads import keeping_real_threads
from evaldeco.collect.plan import Plan
from evaldeco.dsl.scope import Cache, TrialScope, current_scope
from evaldeco.execute.backend import Sink
from evaldeco.execute.calls import Call, CallResult
from evaldeco.execute.feed import Feed
from evaldeco.execute.loop import CLEANUP_SECONDS
from evaldeco.execute.retrying import TakeTurn
from evaldeco.execute.scheduler.handoff import QUICK_SECONDS, Handoff
from evaldeco.execute.trial import Job, TrialRunner
from evaldeco.records.failures import timeout_failure
from evaldeco.records.rows import Failure

WATCH_SECONDS = 0.02
BLOCKED_LOOP_SECONDS = 5

abandoned_calls = threading.Event()
"""The event is set once user code has been left running, which could keep the process alive."""


class _Lane:
    """A lane is one unit of concurrency, and carries one trial after another."""

    __slots__ = ("call", "carrier", "claim", "job", "own_thread", "scope", "steps", "watched")

    steps: Generator[Call | None, CallResult, None]
    call: Call
    scope: TrialScope

    def __init__(self) -> None:
        self.job: Job | None = None
        self.carrier: int | asyncio.Task[None] = 0
        """The carrier is the thread or the asyncio task that made the lane's last call."""
        self.own_thread: SimpleQueue[Call | None] | None = None
        """While this is set, a thread is waiting on it for the lane's next sync call."""
        self.watched: tuple[Job | None, int, bool] = (None, 0, False)
        # Holds the start time of the call in flight. Whoever pops it, the call's end or the
        # watchdog, carries the lane on: `pop` is atomic, and far cheaper than a timer.
        self.claim: list[float] = []


class Lanes:
    """Run one eval's jobs on threads and on the running event loop."""

    def __init__(
        self,
        plan: Plan,
        feed: Feed,
        sink: Sink,
        cache: Cache | None,
        take_turn: TakeTurn | None = None,
    ) -> None:
        self._runner = TrialRunner(plan, take_turn)
        self._concurrency = plan.settings.concurrency
        self._feed, self._sink, self._cache = feed, sink, cache
        # A fixture such as a sqlite3 connection works only on the thread that made it.
        self._lanes_keep_threads = bool(plan.fixtures)
        self._params_hash = plan.params_hash
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._context = copy_context()
        self._lanes: list[_Lane] = []
        self._idle: list[_Lane] = []
        self._lock = threading.Lock()
        self._handoff = Handoff(self._start_task, self._call_sync, self._concurrency)
        self._awaiting_cancel: list[tuple[float, Failure]] = []
        """Each async call that timed out is here, with the time by which the loop should react."""
        self._closed = False
        self._done: asyncio.Future[None] = self._loop.create_future()

    async def run(self) -> None:
        """Run jobs until the feed is used up. Cancelling this abandons the calls in flight."""
        threading.Thread(target=self._watch, name="evaldeco_watchdog", daemon=True).start()
        try:
            with keeping_real_threads():
                self._feed.start(self._offer)
                await self._done
        finally:
            self._stop()
            tasks = [lane.carrier for lane in self._lanes]
            if running := [task for task in tasks if not isinstance(task, int) and task.cancel()]:
                await asyncio.wait(running, timeout=CLEANUP_SECONDS)
            if self._runner.open_fixtures:
                await asyncio.to_thread(self._runner.open_fixtures.tear_down_all)

    def close(self) -> None:
        """Stop, and wait for open fixtures to be torn down. Safe to call from any thread."""
        self._stop()
        self._runner.open_fixtures.tear_down_all()

    def _stop(self) -> None:
        """Start no more calls, and keep the unscored outputs."""
        self._closed = True
        self._feed.close()
        for lane in list(self._lanes):
            if waiting := lane.own_thread:
                waiting.put(None)
            if job := lane.job:
                abandoned_calls.set()
                lane.claim.clear()
                if job.trial:
                    self._sink.unscored(job)
        self._handoff.close()

    def _offer(self) -> None:
        """Give the feed's jobs to idle or new lanes, and end the run if none are left."""
        while self._feed.jobs:
            with self._lock:
                if self._idle:
                    lane = self._idle.pop()
                elif len(self._lanes) < self._concurrency:
                    lane = _Lane()
                    lane.steps = self._trials(lane)
                    self._lanes.append(lane)
                else:
                    self._feed.wanted = False
                    return
            self._send_on(lane, self._advance(lane, None))
        self._end_if_drained()

    def _trials(self, lane: _Lane) -> Generator[Call | None, CallResult, None]:
        take, steps, finished = self._feed.take, self._runner.steps, self._sink.finished
        while True:
            while job := take():
                scope = TrialScope(job.number, self._cache, job.row.result.id, self._params_hash)
                lane.job, lane.scope = job, scope
                trial = yield from steps(job, scope)
                lane.job = None
                finished(job, trial)
            yield None

    def _advance(self, lane: _Lane, outcome: Any) -> Call | None:
        """Send the lane its last call's outcome. Return its next call, or None if it is idle."""
        try:
            call = lane.steps.send(outcome)
        except BaseException as fault:
            self._finish(fault)
            return None
        if call is None:
            with self._lock:
                self._idle.append(lane)
                self._feed.wanted = True
            if self._feed.jobs:  # One came while the lane was going idle.
                self._handoff.call_on_loop(self._offer)
            self._end_if_drained()
            return None
        lane.call = call
        return call

    def _send_on(self, lane: _Lane, call: Call | None) -> None:
        if call and call.is_async:
            self._handoff.to_loop(lane)
        elif call and (waiting := lane.own_thread):
            waiting.put(call)
        elif call:
            self._handoff.to_thread(lane)

    def _start_task(self, lane: _Lane) -> None:
        self._loop.create_task(self._call_async(lane), context=self._context.copy())

    async def _call_async(self, lane: _Lane | None) -> None:
        task = asyncio.current_task()
        assert task
        while lane and not self._closed:
            call = lane.call
            current_scope.set(lane.scope)
            context, value, error = copy_context(), None, None
            lane.carrier = task
            claim = lane.claim = [perf_counter()]
            try:
                value = await call.function(*call.args, **call.keywords)
            except BaseException as raised:
                error = raised
            try:
                seconds = perf_counter() - claim.pop()
            except IndexError:
                return
            self._send_on(lane, self._advance(lane, (value, error, seconds)))
            # A task in which the call left no mark can make the next.
            unmarked = not task.cancelling() and copy_context() == context
            lane = self._handoff.more_for_loop() if unmarked else None

    def _call_sync(self, lane: _Lane) -> bool:
        """Carry the lane for as long as its calls are sync. Return False if one timed out."""
        lane.carrier, handoff = threading.get_ident(), self._handoff
        call: Call | None = lane.call
        scope = None
        while call and not call.is_async:
            if lane.scope is not scope:
                scope, context = lane.scope, self._context.copy()
                context.run(current_scope.set, scope)
            value = error = None
            claim = lane.claim = [perf_counter()]
            if self._closed:
                return False
            try:
                value = context.run(call.function, *call.args, **call.keywords)
            except BaseException as raised:
                error = raised
            try:
                seconds = perf_counter() - claim.pop()
            except IndexError:
                return False
            handoff.quick_streak = handoff.quick_streak + 1 if seconds < QUICK_SECONDS else 0
            call = self._advance(lane, (value, error, seconds))
            if self._lanes_keep_threads and call and call.is_async:
                call = self._next_sync_call(lane)
        if call:
            handoff.to_loop(lane, may_wait=True)
        return True

    def _next_sync_call(self, lane: _Lane) -> Call | None:
        """Hand the lane to the event loop, and keep this thread until it needs one again."""
        waiting = lane.own_thread = SimpleQueue()
        self._handoff.quick_streak = 0  # Other lanes must not count on this thread.
        self._handoff.to_loop(lane)
        call = None if self._closed else waiting.get()
        lane.own_thread, lane.carrier = None, threading.get_ident()
        return call

    def _watch(self) -> None:
        """Time calls out, save slowly scored outputs, and see that no work waits unnoticed."""
        while not self._closed:
            sleep(WATCH_SECONDS)
            blocked, long_ago = False, perf_counter() - WATCH_SECONDS
            for lane in list(self._lanes):
                for started in lane.claim[:1]:
                    blocked = blocked or (started < long_ago and not lane.call.is_async)
                self._save_if_scoring_is_slow(lane)
                self._expire_if_overdue(lane)
            self._handoff.nudge(blocked)
            for deadline, failure in self._awaiting_cancel[:1]:
                if perf_counter() > deadline:
                    self._awaiting_cancel.clear()
                    self._sink.blocked(failure)

    def _save_if_scoring_is_slow(self, lane: _Lane) -> None:
        job = lane.job
        if job and job.trial:
            progress = len(job.trial.scores)
            seen_job, seen_progress, saved = lane.watched
            stalled = seen_job is job and seen_progress == progress
            if stalled and not saved:
                self._sink.unscored(job)
            lane.watched = job, progress, stalled

    def _expire_if_overdue(self, lane: _Lane) -> None:
        claim = lane.claim
        try:
            started, timeout, carrier = claim[0], lane.call.timeout, lane.carrier
            if timeout is None or perf_counter() - started < timeout:
                return
            claim.pop()
        except IndexError:
            return
        abandoned_calls.set()
        if isinstance(carrier, int):
            failure = timeout_failure(timeout, _stack_of_thread(carrier))
            self._handoff.give_up_on_thread()
        else:
            coroutine: Any = carrier.get_coro()
            blocking = coroutine and coroutine.cr_running
            stack = (
                _stack_of_thread(self._loop_thread) if blocking else _stack_of_coroutine(coroutine)
            )
            failure = timeout_failure(timeout, stack)
            self._awaiting_cancel.append(
                (perf_counter() + max(timeout, BLOCKED_LOOP_SECONDS), failure)
            )
            self._handoff.call_on_loop(carrier.cancel)
            self._handoff.call_on_loop(self._awaiting_cancel.clear)
        outcome = None, failure, perf_counter() - started
        self._send_on(lane, self._advance(lane, outcome))

    def _end_if_drained(self) -> None:
        if self._feed.ended and not self._feed.jobs and len(self._idle) == len(self._lanes):
            self._finish(None)

    def _finish(self, fault: BaseException | None) -> None:
        def settle() -> None:
            if not self._done.done():
                self._done.set_exception(fault) if fault else self._done.set_result(None)

        if not self._closed:
            self._handoff.call_on_loop(settle)


def _stack_of_thread(thread: int) -> list[tuple[FrameType, int]]:
    return list(traceback.walk_stack(sys._current_frames().get(thread)))[::-1]


def _stack_of_coroutine(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = coroutine.cr_await
