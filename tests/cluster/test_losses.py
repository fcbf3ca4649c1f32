"""Whatever dies, finished work is kept, and no process is left behind."""

import signal
import sys

import psutil
import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends signals")

STALLING = """
    import os, subprocess, sys, time
    from pathlib import Path
    from evaldeco import eval_case

    HERE = Path({root!r})

    def note(name, value):
        with (HERE / name).open("a") as file:
            print(value, file=file)

    def stall():
        if not (HERE / "go").exists():
            note("stalled", os.getpid())
            time.sleep(600)

    def right(output):
        if output == 4:
            stall()
        return 1

    @eval_case(data=[(n, n) for n in range(6)], scorers=[right])
    def task(number):
        note("calls", number)
        if number == 5:
            stall()
        return number
"""


def start_stalling(project, until, *flags):
    """Rows 0 to 3 finish, row 4 stalls in its scorer, and row 5 in its task."""
    project.write("stalling.eval.py", STALLING.format(root=str(project.root)))
    run = project.start("run", *flags)
    until(lambda: len(project.lines("stalled")) == 2)
    until(lambda: len(project.results()) == 4)  # On disk, although their batch has not ended.
    return run, [psutil.Process(int(pid)) for pid in project.lines("stalled")]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix_only
def test_ctrl_c_leaves_no_worker_and_resume_pays_only_for_the_rest(project, until):
    run, _ = start_stalling(project, until, "--workers", 2)
    coordinator = psutil.Process(run.pid)
    workers = coordinator.children(recursive=True)
    assert len(workers) == 2
    assert not [port for each in (coordinator, *workers) for port in each.net_connections()]
    run.send_signal(signal.SIGINT)
    _, errors = run.communicate(timeout=30)
    assert (run.returncode, errors) == (130, "")
    until(lambda: all(map(is_gone, workers)))

    project.write("go", "")
    project.cli("run", "--resume", "latest", "--workers", 2)
    assert [row["output"] for row in project.results()] == [0, 1, 2, 3, 4, 5]
    assert sorted(project.lines("calls")) == ["0", "1", "2", "3", "4", "5", "5"]


def test_a_killed_coordinator_leaves_nothing_on_the_cluster(project, cluster, until):
    run, processes = start_stalling(project, until, "--dask", cluster.address)
    assert list(cluster.folder.rglob("stalling.eval.py"))
    run.kill()
    until(lambda: all(map(is_gone, processes)))
    until(lambda: not list(cluster.folder.glob("*/*/evaldeco-*")))


def test_a_lost_scheduler_ends_the_run_with_its_rows_kept(project, empty_cluster, until):
    empty_cluster.add_workers(1)
    run, _ = start_stalling(project, until, "--dask", empty_cluster.address)
    empty_cluster.scheduler.kill()
    _, errors = run.communicate(timeout=60)
    assert run.returncode == 2
    assert "Lost the Dask scheduler" in errors
    assert "Traceback" not in errors
    assert project.json("show")["status"] == "incomplete"
    assert len(project.results()) == 4


def test_a_row_that_kills_every_worker_fails_alone(project):
    project.write(
        "deadly.eval.py",
        """
        import os, time
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        @eval_case(data=[(n, n) for n in range(30)], scorers=[exact_match], concurrency=16)
        def task(number):
            if number in (3, 20):
                os._exit(7)
            time.sleep(0.02)
            return number
        """,
    )
    project.cli("run", "--workers", 2, exit=1)
    rows = project.results()
    assert [row["output"] for row in rows] == [None if n in (3, 20) else n for n in range(30)]
    assert "exited with code 7" in str(rows[3]["error"])
    assert rows[3]["scores"]["exact_match"]["score"] == 0
