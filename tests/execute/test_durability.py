"""A finished trial reaches the disk within 100 ms, even while other tasks hold the GIL."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.evals import wait_until, write_eval

COMPUTING = """
def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))

ended = open("ended", "wb", buffering=0)

def last(output):
    ended.write(b".")
    return 1

@eval_case(data=numbers(100_000), scorers=last, concurrency=8)
{kind}def task(n):
    if n < 100:
        mark("computing", threading.get_native_id())
    compute(0.003)
"""


def clocks(pid):
    """Return, for each thread, the seconds it has spent on a core and waiting for one."""
    found = {}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # The thread has just ended.
            on_core, waiting, _ = map(int, (thread / "schedstat").read_text().split())
            found[thread.name] = on_core / 1e9, waiting / 1e9
    return found


def wait_100_ms(pid, computing):
    """Wait 100 ms, not counting the time for which a busy machine held the run back.

    Tasks keep the GIL busy, so their time on a core is the time that the process has had. The
    writer is also excused its waits for a core, up to a limit that keeps the test sharp: a
    writer that has to queue for the GIL at Python's usual pace needs 400 ms or more.
    """
    before = clocks(pid)
    latest = dict(before)

    def is_over():
        latest.update(clocks(pid))
        computed = sum(latest[each][0] - before[each][0] for each in computing)
        starved = sum(latest[each][1] - before[each][1] for each in before.keys() - computing)
        return computed >= 0.1 + min(starved, 0.25)

    time.sleep(0.1)
    wait_until(is_over)


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's schedstat")
@pytest.mark.parametrize("kind", ["", "async "], ids=["threads", "event loop"])
def test_every_trial_that_ended_100_ms_ago_is_on_disk_while_tasks_compute(project, kind):
    write_eval(project, COMPUTING.format(kind=kind))
    process, ended = project.start("run"), project.root / "ended"
    wait_until(lambda: ended.exists() and ended.stat().st_size > 120)
    computing = set(project.lines("computing"))

    def stored():
        with closing(sqlite3.connect(project.db)) as database:
            return database.execute("SELECT count(*) FROM eval_results").fetchone()[0]

    for kill in (False, False, False, True):
        count = ended.stat().st_size
        wait_100_ms(process.pid, computing)
        if kill:
            process.kill()
            process.wait()
        assert count <= stored() < 100_000
