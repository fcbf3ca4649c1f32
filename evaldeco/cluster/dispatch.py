"""Deal one eval's trials out to the workers, and take each back exactly once.

At most `concurrency` are out at a time, which is all it takes to hold that limit for the run.
"""

import asyncio
import pickle
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from evaldeco.cluster import messages as m
from evaldeco.cluster.pickling import CheckPickler
from evaldeco.cluster.pool import Pool, Process
from evaldeco.collect.plan import Plan
from evaldeco.errors import EvaldecoError, warn
from evaldeco.execute.backend import Sink
from evaldeco.execute.feed import Feed
from evaldeco.execute.retrying import Pacer
from evaldeco.execute.rows import LiveRow
from evaldeco.execute.trial import Job
from evaldeco.provenance import reads
from evaldeco.records.failures import failure_from
from evaldeco.records.rows import NULL, Failure, Trial
from evaldeco.tracing.caching import CallCache

DEATHS_ALONE = 2
"""A trial is blamed once so many workers have died with nothing else to run."""

_ticket_numbers = count()


@dataclass
class _Ticket:
    """A ticket follows one job from worker to worker until its trial comes back."""

    job: Job
    work: m.Work
    room: int
    """Its worker may hold this many trials. Each loss halves it, to single out the cause."""
    losses: int = 0
    deaths_alone: int = 0


class Dispatcher:
    """Run one eval on the pool. Every method but `run` and `close` runs on the pool's loop."""

    def __init__(
        self,
        pool: Pool,
        loop: asyncio.AbstractEventLoop,
        plan: Plan,
        feed: Feed,
        sink: Sink,
        cache: CallCache | None,
    ) -> None:
        self._pool, self._loop = pool, loop
        self._plan, self._feed, self._sink, self._cache = plan, feed, sink, cache
        settings = plan.settings
        self._concurrency = settings.concurrency
        self._begin = m.Begin(
            plan.name,
            settings.concurrency,
            settings.timeout and float(settings.timeout),
            settings.retries,
            settings.rate_limit and float(settings.rate_limit),
            replays_all=settings.cache,
            cached=cache is not None,
        )
        self._pacer = Pacer(settings.rate_limit) if settings.rate_limit else None
        self._turns: set[asyncio.Task[None]] = set()
        self._out: defaultdict[Process, dict[int, _Ticket]] = defaultdict(dict)
        self._cramped: defaultdict[Process, dict[int, int]] = defaultdict(dict)
        """Each ticket that is out for a second time or more has its room here."""
        self._again: deque[_Ticket] = deque()
        self._check_pickler = CheckPickler()
        self._closed = False

    async def run(self) -> None:
        self._feed.start(self._wake)
        try:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._run(), self._loop))
        finally:
            self.close()

    def close(self) -> None:
        self._closed = True
        self._feed.close()

    def heard(self, process: Process, report: m.Report) -> None:
        if self._closed:
            return
        match report:
            case m.Finished(number, trial):
                ticket = self._out[process].pop(number)
                self._cramped[process].pop(number, None)
                trial.attempts += ticket.losses
                self._sink.finished(ticket.job, trial)
            case m.Unscored(number, trial) if number in self._out[process]:
                self._sink.unscored(replace(self._out[process][number].job, trial=trial))
            case m.Accessed(access):
                reads.report(access)
            case m.Blocked(timeout):
                self._sink.blocked(timeout)
            case m.AskTurn(question):
                turn = asyncio.create_task(self._grant_turn(process, question))
                self._turns.add(turn)
                turn.add_done_callback(self._turns.discard)
            case m.AskCache(question, key):
                process.send(
                    m.Reply(question, self._cache.store.load(key) if self._cache else None)
                )
            case m.SaveCache(key, value) if self._cache:
                with suppress(OSError):  # A result that cannot be kept is still a result.
                    self._cache.store.save(key, value)

    def lost(self, process: Process, how: str) -> None:
        tickets = list(self._out.pop(process, {}).values())
        self._cramped.pop(process, None)
        if self._closed or not tickets:
            return
        if not any(ticket.losses for ticket in tickets):
            warn(f"a worker stopped: {how}. Its unfinished rows will run again.")
        for ticket in tickets:
            ticket.losses += 1
            ticket.room = max(len(tickets) // 2, 1)
            if len(tickets) == 1:
                ticket.deaths_alone += 1
            if ticket.deaths_alone < DEATHS_ALONE:
                self._again.append(ticket)
            else:
                self._sink.finished(ticket.job, self._blamed(ticket, how))

    async def _run(self) -> None:
        feed, pool = self._feed, self._pool
        if self._concurrency < len(pool.ready):
            warn(
                f"{self._plan.name} has concurrency {self._concurrency}, so only that many of "
                f"{len(pool.ready)} workers are busy at once. --concurrency raises it."
            )
        pool.listener = self
        try:
            while not self._closed:
                self._deal()
                if feed.ended and not (feed.jobs or self._again or any(self._out.values())):
                    return
                await pool.change()
        finally:
            pool.listener = None
            for turn in list(self._turns):
                turn.cancel()

    def _wake(self) -> None:
        self._feed.wanted = False
        with suppress(RuntimeError):  # The run was interrupted, and the loop is closed.
            self._loop.call_soon_threadsafe(self._pool.changed.set)

    def _deal(self) -> None:
        for _ in range(self._concurrency - self._in_flight()):
            room = self._again[0].room if self._again else self._concurrency
            if not (process := self._least_busy(room)):
                return
            if not (ticket := self._again.popleft() if self._again else self._new_ticket()):
                return
            self._out[process][ticket.work.ticket] = ticket
            if ticket.losses:
                self._cramped[process][ticket.work.ticket] = ticket.room
            process.assign(self._begin, ticket.work)

    def _in_flight(self) -> int:
        return sum(map(len, self._out.values()))

    def _least_busy(self, room: int) -> Process | None:
        def load(process: Process) -> int:
            return len(self._out[process])

        def fits(process: Process) -> bool:
            return load(process) < min([room, *self._cramped[process].values()])

        return min(filter(fits, self._pool.ready), key=load, default=None)

    def _new_ticket(self) -> _Ticket | None:
        self._feed.wanted = True  # Before looking, so that a job cannot arrive unannounced.
        if not (job := self._feed.take()):
            return None
        row = self._row_to_send(job.row)
        try:
            values = pickle.dumps((row.input, row.expected, row.metadata))
            checks = self._check_pickler.dump(row.checks) if row.checks else b""
        except Exception as error:
            raise EvaldecoError(
                f"{self._plan.case.place}: row {row.result.position + 1} of {self._plan.name!r} "
                f"cannot be sent to a worker: {failure_from(error)}. Rows must be picklable, so "
                "define their classes and functions at the top level of a module."
            ) from error
        result = replace(row.result, trials=[])
        work = m.Work(next(_ticket_numbers), values, result, job.number, job.trial, checks)
        return _Ticket(job, work, self._concurrency)

    def _row_to_send(self, row: LiveRow) -> LiveRow:
        return row

    def _blamed(self, ticket: _Ticket, how: str) -> Trial:
        message = f"this row stopped each worker that ran it, even with no other row there: {how}"
        zeros = self._plan.crash_scores(bool(ticket.job.row.checks))
        failure = Failure("WorkerLost", message, self._plan.definition.place)
        return Trial(NULL, 0, zeros, ticket.job.number, failure, attempts=ticket.losses)

    async def _grant_turn(self, process: Process, question: int) -> None:
        assert self._pacer
        await self._pacer.take_turn()
        if not self._closed:
            process.send(m.Reply(question))
