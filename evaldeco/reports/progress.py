"""Show a run's progress on stderr: live on a terminal, and as a line now and then in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

from evaldeco.reports.document import one_line
from evaldeco.reports.terminal import is_lively
from evaldeco.reports.wording import counted, cut_middle, duration_text, score_text

FIRST_FRAME_SECONDS = 0.2
LOG_SECONDS = 30


class EvalProgress(NamedTuple):
    name: str
    done: int
    total: int | None
    errors: int
    score: float | None


@contextmanager
def showing_progress(read: Callable[[], EvalProgress | None], stream: TextIO) -> Iterator[None]:
    ended = threading.Event()
    painter = _paint if is_lively(stream) else _log
    thread = threading.Thread(target=painter, args=(read, stream, ended), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(timeout=0.5)


class _Clock:
    """A clock estimates the time left from the pace since it first saw an eval."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[float, int]] = {}

    def describe(self, progress: EvalProgress) -> str:
        began, done_then = self._first.setdefault(progress.name, (time.monotonic(), progress.done))
        facts = [
            f"{progress.done:,}/{progress.total:,}"
            if progress.total
            else counted(progress.done, "row")
        ]
        facts += [f"score {score_text(progress.score)}", counted(progress.errors, "error")]
        if progress.total and progress.done > done_then:
            pace = (time.monotonic() - began) / (progress.done - done_then)
            left = max(round(pace * (progress.total - progress.done)), 1)
            facts.append(f"{duration_text(left * 1000)} left")
        return ", ".join(facts)


def _log(read: Callable[[], EvalProgress | None], stream: TextIO, ended: threading.Event) -> None:
    clock = _Clock()
    while not ended.wait(LOG_SECONDS):
        if progress := read():
            print(f"{one_line(progress.name)}: {clock.describe(progress)}", file=stream, flush=True)


def _paint(read: Callable[[], EvalProgress | None], stream: TextIO, ended: threading.Event) -> None:
    if ended.wait(FIRST_FRAME_SECONDS):
        return  # A quick run needs no bar, nor the time that importing one takes.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    clock = _Clock()
    columns = (
        TextColumn("{task.description}", style="bold", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[facts]}", markup=False),
    )
    with Progress(
        *columns, console=Console(file=stream), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task("", total=None, facts="")
        while not ended.is_set():
            if progress := read():
                name, facts = cut_middle(one_line(progress.name), 30), clock.describe(progress)
                bar.tasks[0].total = progress.total
                bar.update(
                    task, description=name, completed=progress.done, facts=facts, refresh=True
                )
            ended.wait(0.1)
