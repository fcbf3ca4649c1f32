"""Run each eval of a session when pytest gets to its item, all on one event loop."""

import asyncio
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import copy_context

from evaldeco.collect.plan import Plan
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.records.rows import Failure
from evaldeco.records.runs import Run
from evaldeco.session.requests import RunRequest
from evaldeco.session.session import Order, Session

STOP_SECONDS = 0.8
"""The event loop gets so long to stop, and then the run is concluded without it."""
_SIGNAL_SECONDS = 0.2
"""On Windows, Ctrl-C gets through only between two waits."""


class Stepper:
    """A stepper runs a session on a thread of its own, since pytest keeps the main one."""

    def __init__(self, request: RunRequest) -> None:
        self.session = Session(request)
        self.session.on_blocked = self._give_up
        self.stopped_by: str | None = None
        self._done: set[str] = set()
        self._asked: Future[Plan | None] = Future()
        self._idle: Future[None] = Future()
        """This future is done while the session waits to be asked for an eval."""
        self._ended: Future[None] = Future()
        self._stuck: Future[None] = Future()

    def start(self) -> None:
        """Return once the run is stored, or raise the reason why it cannot be."""
        run = copy_context().run
        threading.Thread(target=run, args=[self._work], name="evaldeco_run", daemon=True).start()
        self._wait()
        if self._ended.done():
            self._ended.result()

    def step(self, plan: Plan) -> bool:
        """Run the eval, and return whether it reached its end and so has its final totals."""
        if plan.name not in self._done:
            self._ask(plan, doing=plan.name)
        return plan.name in self._done

    def close(self) -> Run:
        if len(self._done) < len(self.session.request.collected.plans):
            self.session.interrupt()
        self._ask(None, doing="its last step")
        wait([self._ended], STOP_SECONDS)
        return self.session.conclude()

    def _ask(self, plan: Plan | None, doing: str) -> None:
        if not self._idle.done():
            return  # The session has stopped, or is stuck.
        self._idle = Future()
        try:
            self._asked.set_result(plan)
            self._wait()
        except BaseException:  # It is Ctrl-C, or another plugin's timeout.
            self.stopped_by = f"it was interrupted in {doing}"
            self.session.interrupt()
            raise

    def _wait(self) -> None:
        events = [self._idle, self._ended, self._stuck]
        while not wait(events, _SIGNAL_SECONDS, FIRST_COMPLETED).done:
            pass

    def _work(self) -> None:
        try:
            run_on_kept_loop(self.session.run_to_end(self._as_asked()))
            self._ended.set_result(None)
        except BaseException as error:
            self.stopped_by = repr(error)
            self._ended.set_exception(error)

    async def _as_asked(self) -> Order:
        """Yield each eval that pytest asks for, since plugins may reorder its items."""
        while not self.session.is_stopped:
            self._asked = asked = Future[Plan | None]()
            asked.set_running_or_notify_cancel()  # So that a closing loop cannot cancel it.
            self._idle.set_result(None)
            if not (plan := await asyncio.wrap_future(asked)):
                return
            yield plan
            self.session.flush()
            if not self.session.is_stopped:
                self._done.add(plan.name)

    def _give_up(self, timeout: Failure) -> None:
        self.stopped_by = (
            f"an async function blocked the event loop past its timeout, at {timeout.place}. "
            "Make it a plain def, which runs on a thread"
        )
        self.session.interrupt()
        if not self._stuck.done():
            self._stuck.set_result(None)
