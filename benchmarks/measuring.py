"""Time whole processes, and race several against each other."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil

_UNSET = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "EVALDECO_", "BRAINTRUST_", "LOGFIRE_", "OTEL_")
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "LOGFIRE_SEND_TO_LOGFIRE": "false"}
_SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    """The peak resident memory of the process and its children together."""

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


Contender = Callable[[], Sample]
"""Does the work once, and checks the result."""


@dataclass(frozen=True)
class Shell:
    """A folder to run commands in."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def output(self) -> str:
        """Of the last command."""
        return (self.folder / ".stdout").read_text("utf-8")

    def start(self, *command: object) -> subprocess.Popen[bytes]:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_UNSET)}
        with open(self.folder / ".stdout", "wb") as out, open(self.folder / ".stderr", "wb") as err:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env={**inherited, **_NO_TELEMETRY, **self.variables},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def run(self, *command: object, exit: int = 0) -> Sample:
        began = perf_counter()
        with self.start(*command) as process, watching_memory(process.pid) as readings:
            process.wait()
            seconds = perf_counter() - began
        if process.returncode != exit:
            said = self.output[-2000:] + (self.folder / ".stderr").read_text("utf-8")[-2000:]
            sys.exit(f"{process.args} exited {process.returncode}, not {exit}:\n{said}")
        return Sample(seconds, max(readings))


@contextmanager
def watching_memory(pid: int) -> Iterator[list[float]]:
    """Sampled, since the kernel's own peak counts the parent's memory and leaves out children's."""
    readings, ended = [0.0], threading.Event()

    def watch() -> None:
        for tick in count():
            with suppress(psutil.Error):
                if tick % 25 == 0 or tick == 5:  # Finding children is the costly part.
                    family[1:] = family[0].children(recursive=True)
                readings.append(sum(each.memory_info().rss for each in family) / 1e6)
            if ended.wait(_SAMPLE_SECONDS):
                return

    family = [psutil.Process(pid)]
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        ended.set()
        watcher.join()


def race(contenders: Mapping[str, Contender], repeats: int) -> dict[str, Sample]:
    """The median time and highest memory of each. They take turns, so a busy spell hits all."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            samples[name].append(contender())
            print(f"  {name}: {samples[name][-1]}", file=sys.stderr)
    return {
        name: Sample(median(s.seconds for s in each), max(s.megabytes for s in each))
        for name, each in samples.items()
    }


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"Wrong result from {what}: {found!r}, not {wanted!r}.")
