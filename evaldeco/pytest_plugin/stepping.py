"""One session, on one event loop, that runs each eval when pytest gets to its item."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator
from contextvars import copy_context
from queue import SimpleQueue

from evaldeco.collect.plan import Plan
from evaldeco.execute.loop import run_on_new_loop
from evaldeco.records.rows import Failure
from evaldeco.records.runs import Run
from evaldeco.session.session import RunRequest, Session

POLL_SECONDS = 0.005
STOP_SECONDS = 0.8


class SteppedSession(Session):
    """The loop has a thread of its own, since pytest keeps the main one between items."""

    def __init__(self, request: RunRequest) -> None:
        super().__init__(request)
        self.stopped_by: str | None = None
        self.on_blocked = self._give_up
        self._asked: SimpleQueue[Plan | None] = SimpleQueue()
        self._done: set[str] = set()
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._work], name="evaldeco_session", daemon=True
        )

    def start(self) -> None:
        super().start()
        self._thread.start()

    def step(self, plan: Plan) -> bool:
        """Whether the eval ran to its end, in which case `run` has its final totals."""
        try:
            if plan.name not in self._done:
                self._asked.put(plan)
            while plan.name not in self._done and not self.interrupted:
                time.sleep(POLL_SECONDS)
        except BaseException:  # Ctrl-C, or another plugin's timeout.
            self.stopped_by = f"it was interrupted in {plan.name}"
            self.interrupt()
            raise
        return plan.name in self._done

    def close(self) -> Run:
        if len(self._done) < len(self.request.collected.plans):
            self.interrupt()
            self._asked.put(None)
        self._thread.join(STOP_SECONDS)
        return self.conclude()

    def _work(self) -> None:
        try:
            run_on_new_loop(self.execute())
        except BaseException as error:
            self.stopped_by = repr(error)
            self.interrupt()
            raise

    async def turns(self) -> AsyncGenerator[Plan, None]:
        """Each goes to the eval that pytest asks for, since plugins may reorder items."""
        while len(self._done) < len(self.request.collected.plans) and (
            asked := await self._next_asked()
        ):
            yield asked
            self.flush()
            if not self.interrupted:
                self._done.add(asked.name)

    async def _next_asked(self) -> Plan | None:
        while self._asked.empty():  # Not on a pool's thread, which would hold up the exit.
            await asyncio.sleep(POLL_SECONDS)
        return self._asked.get()

    def _give_up(self, timeout: Failure) -> None:
        self.stopped_by = (
            f"an async function blocked the event loop past its timeout, at {timeout.place}. "
            "Make it a plain def, which runs on a thread"
        )
        self.interrupt()
