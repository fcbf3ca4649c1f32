"""Whatever its calls do, and in whatever order threads run, each trial ends exactly once."""

import asyncio
import sys
import threading
import time
from collections import Counter
from random import Random

import pytest

from evaldeco import scorer
from evaldeco.collect.plan import plans_of
from evaldeco.dsl.eval_case import define_case
from evaldeco.execute.feed import Feed
from evaldeco.execute.rows import rows_of
from evaldeco.execute.scheduler.lanes import Lanes, abandoned_calls
from evaldeco.execute.trial import Job

ROWS = 700
TIMEOUT = 0.06
RAISED = {"raise": ValueError, "exit": SystemExit, "cancel": asyncio.CancelledError}
TROUBLES = [*RAISED, "slow", "slow", "hang", "outlive", "race", "defer"]
"""A call may also end just after its timeout, end right on it, or return an awaitable."""


class Stress:
    """An eval whose every call follows a seeded script, and the sink that hears its trials."""

    def __init__(self, seed, concurrency):
        random = Random(seed)
        self.concurrency = concurrency
        self.stages = ["task", "first", "second", "third"]
        # The seed's bits choose the kind of each stage, so 16 seeds give every mixture.
        self.is_async = {stage: seed >> bit & 1 for bit, stage in enumerate(self.stages)}
        self.script = {}
        # Troubles come in bursts, so that the quick calls between them earn the fast handoff.
        for burst in random.sample(range(ROWS - 20), 2):
            for row in random.sample(range(burst, burst + 20), min(2 * concurrency, 16)):
                self.script[row, random.choice(self.stages)] = random.choice(TROUBLES)
        self.feed_pauses = set(random.sample(range(ROWS), 4))
        self.calls, self.trials, self.loads = [], [], []
        self.in_flight = set()
        self.over = threading.Event()

    def begin(self, row, stage):
        self.calls.append((row, stage))
        action = self.script.get((row, stage))
        if action in RAISED:
            raise RAISED[action]
        waits = {"slow": 0.004, "race": TIMEOUT + 0.01, "outlive": 2 * TIMEOUT, "hang": 600}
        return action, waits.get(action)

    def function(self, stage):
        def call_sync(input):
            action, seconds = self.begin(input, stage)
            if seconds:
                self.over.wait(seconds)
            return asyncio.sleep(0, result(input)) if action == "defer" else result(input)

        async def call_async(input):
            action, seconds = self.begin(input, stage)
            try:
                if seconds:
                    await asyncio.sleep(seconds)
            except asyncio.CancelledError:
                if action != "outlive":
                    raise
            return asyncio.sleep(0, result(input)) if action == "defer" else result(input)

        def result(row):
            return row if stage == "task" else row / ROWS

        return call_async if self.is_async[stage] else call_sync

    def jobs(self, plan):
        for row in rows_of(plan, asyncio.run):
            if row.input in self.feed_pauses:
                time.sleep(0.005)  # Lanes go idle, and must be woken again.
            yield Job(row, 0)

    async def run(self):
        task, *scorers = map(self.function, self.stages)
        named = [
            scorer(each, name=name) for each, name in zip(scorers, self.stages[1:], strict=True)
        ]
        options = {"concurrency": self.concurrency, "timeout": TIMEOUT}
        data = [{"input": row} for row in range(ROWS)]
        [plan] = plans_of(define_case(task, "stress", data, named, options), {}, {})
        feed = Feed(self.jobs(plan))
        take = feed.take

        def counting_take():
            if job := take():
                self.in_flight.add(job.row.input)
                self.loads.append(len(self.in_flight))
            return job

        feed.take = counting_take
        try:
            await asyncio.wait_for(Lanes(plan, feed, self, None).run(), 60)
        finally:
            self.over.set()
        assert feed.error is None

    def finished(self, job, trial):
        self.in_flight.discard(job.row.input)
        self.trials.append((job.row.input, trial))

    def unscored(self, job):
        pass

    def blocked(self, timeout):
        raise AssertionError("no call blocks the loop")


def outcomes(row, trial):
    """Yield each stage that the trial reached, with its error's type or else None."""
    yield "task", trial.error and trial.error.type
    if not trial.error:
        assert bytes(trial.output) == b"%d" % row
        for name in ("first", "second", "third"):
            error = (trial.scorer_errors or {}).get(name)
            assert trial.scores[name] == (None if error else row / ROWS)
            yield name, error and error.type


@pytest.fixture
def restless_threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)
    abandoned_calls.clear()


@pytest.mark.filterwarnings("ignore:coroutine 'sleep' was never awaited")
@pytest.mark.parametrize("seed", range(16))
def test_every_trial_ends_exactly_once(seed, restless_threads):
    stress = Stress(seed, concurrency=[1, 3, 8, 40, 200][seed % 5])
    asyncio.run(stress.run())

    assert sorted(row for row, _ in stress.trials) == list(range(ROWS))
    assert max(stress.loads) <= stress.concurrency
    assert max(Counter(stress.calls).values()) == 1
    innocent_timeouts = 0
    for row, trial in stress.trials:
        for stage, error in outcomes(row, trial):
            action = stress.script.get((row, stage))
            if action == "hang":
                assert error == "TimeoutError"
            elif error == "TimeoutError":
                innocent_timeouts += action not in ("race", "outlive")
            else:
                assert error == (RAISED[action].__name__ if action in RAISED else None)
    # A busy machine can stall any call past so short a timeout, but not a tenth of them.
    assert innocent_timeouts < len(stress.calls) / 10
