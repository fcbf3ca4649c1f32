"""The limit: the workload on asyncio and aiosqlite alone, with no timeouts, ids or errors."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from inspect import iscoroutinefunction

import aiosqlite
from workload import CONCURRENCY, exact, make_task, pairs, report, same_length

BATCH_ROWS = 1000
task = make_task()


async def main():
    rows, finished = pairs(), []
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CONCURRENCY))
    is_async, writing = iscoroutinefunction(task), asyncio.Lock()

    async def flush():
        batch, finished[:] = finished[:], []
        async with writing:
            await db.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?)", batch)
            await db.commit()

    async def lane():
        for text, expected in rows:
            output = await (task(text) if is_async else asyncio.to_thread(task, text))
            scores = exact(output, expected), same_length(output, expected)
            finished.append((text, expected, output, *scores))
            if len(finished) >= BATCH_ROWS:
                await flush()

    async with aiosqlite.connect("bare.db") as db:
        await db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE results (input, expected, output, exact, same_length)"
        )
        await asyncio.gather(*(lane() for _ in range(CONCURRENCY)))
        await flush()
        stored = await db.execute_fetchall("SELECT exact, same_length FROM results")
    report(dict(zip(("exact", "same_length"), zip(*stored, strict=True), strict=True)))


asyncio.run(main())
