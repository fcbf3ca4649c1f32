"""Run a worker's trials in a process that talks to the coordinator on stdin and stdout."""

import asyncio
import gc
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue

from msgspec.structs import replace

from evaldeco.cluster import messages as m
from evaldeco.cluster.pickling import load_checks
from evaldeco.collect.collection import Collected, collect
from evaldeco.collect.plan import Plan
from evaldeco.config import find_project
from evaldeco.errors import EvaldecoError
from evaldeco.execute.feed import Feed, Jobs
from evaldeco.execute.local import LocalExecutor
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.provenance.reads import observing
from evaldeco.records.credentials import Credentials
from evaldeco.records.failures import failure_from
from evaldeco.records.rows import Failure, Trial
from evaldeco.records.runs import Selection
from evaldeco.tracing.caching import CallCache
from evaldeco.tracing.capturing import capturing

EXIT_SECONDS = 0.3
"""The app's exit handlers get this long once stdin closes."""


class TicketedJob(Job):
    ticket: int = 0


class Coordinator:
    """Stand in for the sink, the rate limit and the cache, which a run has only one of."""

    def __init__(self) -> None:
        self.orders: SimpleQueue[m.Order | None] = SimpleQueue()
        self.executor: LocalExecutor | None = None
        self._in, self._out = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._writing = threading.Lock()
        self._numbers = count()
        self._questions: dict[int, Future[bytes | None]] = {}
        threading.Thread(target=self._listen, name="evaldeco_orders", daemon=True).start()

    def tell(self, report: m.Report) -> None:
        # Written by the thread that has the news: busy tasks would keep another one waiting.
        line = b"\n" + m.line_of(report)
        with self._writing, suppress(OSError):  # The run is over, and `_listen` will see it.
            self._out.write(line)
            self._out.flush()

    def finished(self, job: Job, trial: Trial) -> None:
        assert isinstance(job, TicketedJob)
        self.tell(m.Finished(job.ticket, trial))

    def unscored(self, job: Job) -> None:
        if isinstance(job, TicketedJob) and job.trial:
            self.tell(m.Unscored(job.ticket, job.trial))

    def blocked(self, timeout: Failure) -> None:
        self.tell(m.Blocked(timeout))

    async def take_turn(self) -> None:
        await asyncio.wrap_future(self._ask(m.AskTurn))

    def load(self, key: str) -> bytes | None:
        return self._ask(lambda question: m.AskCache(question, key)).result()

    def save(self, key: str, data: bytes) -> None:
        self.tell(m.SaveCache(key, Credentials().seal(data)))  # A worker may have its own keys.

    def _ask(self, question: Callable[[int], m.Report]) -> Future[bytes | None]:
        number = next(self._numbers)
        answer = self._questions[number] = Future()
        answer.set_running_or_notify_cancel()  # So that it cannot be cancelled under `_listen`.
        self.tell(question(number))
        return answer

    def _listen(self) -> None:
        try:
            for line in self._in:
                if isinstance(order := m.order_in(line), m.Reply):
                    self._questions.pop(order.question).set_result(order.value)
                else:
                    self.orders.put(order)
        except Exception as error:
            self.tell(m.Refused(f"cannot read what it was sent: {error}"))
        self.orders.put(None)
        time.sleep(EXIT_SECONDS)
        if self.executor:
            self.executor.close()  # This tears down the fixtures of the trials in flight.
        os._exit(0)


def main() -> None:
    coordinator = Coordinator()
    if not isinstance(load := coordinator.orders.get(), m.Load):
        return
    root = Path(load.root).resolve()
    try:
        collected = _collect(load, root)
    except EvaldecoError as error:
        coordinator.tell(m.Refused(f"cannot load the project:\n{error}"))
        return
    gc.freeze()
    coordinator.tell(m.Ready())
    with capturing():
        run_on_kept_loop(run_evals(collected, root, coordinator))


def _collect(load: m.Load, root: Path) -> Collected:
    """Collect from the coordinator's paths, so that modules get the names that its pickles use."""
    paths = [path for each in load.paths if (path := (root / each).resolve()).exists()]
    collected = collect(root, paths, find_project().defaults, Selection())
    found = {plan.name: [scorer.name for scorer in plan.scorers] for plan in collected.plans}
    for name, scorers in load.scorers.items():
        if found.get(name) != scorers:
            causes = "\n".join(error.message for error in collected.load_errors)
            raise EvaldecoError(
                causes or f"It declares no eval {name!r} with the scorers {', '.join(scorers)}."
            )
    return collected


async def run_evals(collected: Collected, root: Path, coordinator: Coordinator) -> None:
    while isinstance(begin := await asyncio.to_thread(coordinator.orders.get), m.Begin):
        [plan] = [each for each in collected.plans if each.name == begin.eval]
        settings = replace(
            plan.settings,
            concurrency=begin.concurrency,
            timeout=begin.timeout,
            retries=begin.retries,
            rate_limit=begin.rate_limit,
            cache=begin.replays_all,
        )
        plan = replace(plan, settings=settings)
        collected.enter(plan)
        feed = Feed(_jobs(coordinator, plan))
        cache = CallCache(coordinator) if begin.cached else None
        coordinator.executor = LocalExecutor(plan, feed, coordinator, cache, coordinator.take_turn)
        with observing(root, lambda access: coordinator.tell(m.Accessed(access)), tasks=True):
            await coordinator.executor.run()


def _jobs(coordinator: Coordinator, plan: Plan) -> Jobs:
    while isinstance(work := coordinator.orders.get(), m.Work):
        try:
            input, expected, metadata = pickle.loads(work.values)
            checks = load_checks(work.checks, plan.settings.fixtures)
        except Exception as error:
            row = work.result.position + 1
            coordinator.tell(m.Refused(f"cannot unpickle row {row}: {failure_from(error)}"))
        else:
            live = LiveRow(input, expected, metadata, work.result, checks)
            yield TicketedJob(live, work.number, work.trial, ticket=work.ticket)
    if work is None:
        coordinator.orders.put(None)
