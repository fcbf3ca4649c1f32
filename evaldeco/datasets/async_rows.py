"""Read an async iterable from a thread that is not its event loop's."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from evaldeco.datasets.raw_rows import snapshot
from evaldeco.datasets.waiting import Wait, awaited

MAX_READ_AHEAD = 512


def iterate(rows: AsyncIterable[Any], wait: Wait) -> Generator[Any, None, None]:
    pump = _Pump(rows)
    try:
        while batch := wait(pump.take()):
            yield from batch
    finally:
        if pump.task and not pump.task.done():
            wait(pump.stop(pump.task))
    if pump.failure:
        raise pump.failure


class _Pump:
    """A pump runs a generator in one task throughout, as its timeouts and task groups need.

    Rows cross to the reader in batches, since each crossing costs as much as a hundred rows.
    """

    def __init__(self, rows: AsyncIterable[Any]) -> None:
        self.rows = rows
        self.task: asyncio.Task[None] | None = None
        self.batch: list[Any] = []
        self.room = 1  # It grows with demand, so that reading a few rows makes only a few.
        self.filled, self.taken = asyncio.Event(), asyncio.Event()
        self.stopping = False
        self.failure: BaseException | None = None

    async def take(self) -> list[Any]:
        """Take the rows that are ready, waiting only for the first. At the end there are none."""
        if self.task is None:
            self.task = asyncio.create_task(self.run())
            self.task.add_done_callback(lambda _: self.filled.set())
        while not self.batch and not self.task.done():
            self.filled.clear()
            await self.filled.wait()
        batch, self.batch = self.batch, []
        self.room = min(2 * self.room, MAX_READ_AHEAD)
        self.taken.set()
        return batch

    async def stop(self, task: "asyncio.Task[None]") -> None:
        self.stopping = True
        task.cancel()
        await asyncio.wait([task])

    async def run(self) -> None:
        try:
            async for row in self.rows:
                if self.stopping:  # The generator swallowed its cancellation.
                    break
                self.batch.append(snapshot(row))
                self.filled.set()
                if len(self.batch) >= self.room:
                    await self.pause()
            if isinstance(self.rows, AsyncGenerator):
                await self.rows.aclose()
        except BaseException as error:  # Even SystemExit belongs to the reader, not the loop.
            self.failure = error

    async def pause(self) -> None:
        self.taken.clear()
        try:
            await self.taken.wait()
        except asyncio.CancelledError as cancelled:
            if not isinstance(self.rows, AsyncGenerator):
                raise
            # It may come from the generator's own timeout or task group, which must see it.
            try:
                self.batch.append(snapshot(await self.rows.athrow(cancelled)))
            except StopAsyncIteration:
                return


@contextmanager
def private_loop() -> Iterator[Wait]:
    """Provide a `wait` outside a run. Its thread lets it work inside a running loop too."""
    runner = asyncio.Runner()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield lambda awaitable: thread.submit(runner.run, awaited(awaitable)).result()
        finally:
            thread.submit(runner.close).result()
