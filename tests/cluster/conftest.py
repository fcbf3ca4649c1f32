import json
import os
import subprocess
import sys
import time

import pytest

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Cluster:
    """A real scheduler and its workers, started in a folder that holds no project."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, **env):
        options = [self.address, "--no-nanny", "--nthreads", "1", "--local-directory", self.folder]
        workers = [self._start("worker", *options, **env) for _ in range(count)]
        wait_until(lambda: all("Registered to" in each.log.read_text() for each in workers))
        return workers

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, kind, *options, **env):
        inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    f"distributed.cli.dask_{kind}",
                    *options,
                    *ON_LOOPBACK,
                ],
                cwd=self.folder,
                env=inherited | env,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self.processes.append(process)
        return process


@pytest.fixture
def empty_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """With two workers, which no test may harm."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_workers(2, ON_THE_CLUSTER="yes")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def until():
    return wait_until
