"""Run once, and again after each save. A run in progress is paid for, so no save stops it."""

import sys
import tempfile
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.records.values import encodable
from evaldeco.reports.document import BLANK, Block, Phrase, line
from evaldeco.reports.terminal import show
from evaldeco.session.recorder import now
from evaldeco.watch.changes import Changes, FoundChanges
from evaldeco.watch.journal import JournalReader
from evaldeco.watch.notifications import Notifications
from evaldeco.watch.process import RunProcess
from evaldeco.watch.watched_files import WatchedFiles

QUIET_SECONDS = 0.2
"""Files must be still for this long, so that a save and its formatter make one rerun."""

RESCAN_SECONDS = 2.0
"""Files are scanned this often for changes that go unannounced, as on a network drive."""

TICK_SECONDS = 0.03
NAMES_SHOWN = 3


@dataclass(frozen=True)
class WatchState:
    running: bool = True
    paused: bool = False
    pending: bool = False
    """A run is pending while a change, or a rerun asked for by hand, waits."""
    runs: int = 0
    """So many runs have started."""
    changed: tuple[str, ...] = ()
    """These files wait for a run or, if none does, set off the latest one."""
    doubtful: tuple[str, ...] = ()
    """These files changed during the latest run, which may have written them."""
    problem: str | None = None
    """The problem says why the latest run stored nothing, or crashed."""
    ended_at: str = ""


class Watcher:
    """While it is entered, a watcher starts `evaldeco run` with `arguments` after each save."""

    def __init__(self, arguments: list[str], database: Path | None) -> None:
        self.state = WatchState()
        self.database: Path | None = None
        """The runs last opened this database."""
        options = ["--watched-since", now(), *(["--db", str(database)] if database else [])]
        self._arguments = [*options, *arguments]
        self._run_is_unwanted = threading.Event()
        self._lock = threading.Lock()
        self._wake, self._asked, self._stopping = (threading.Event() for _ in range(3))
        self._notifications = Notifications(self._wake.set)
        self._thread = threading.Thread(target=self._work, name="evaldeco_watcher", daemon=True)
        self._causes: Collection[str] = ()
        self._mentioned: set[str] = set()
        self._scan_seconds = 0.0

    def __enter__(self) -> Self:
        self._files = WatchedFiles()
        self._changes = Changes(self._files)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._wake.set()
        self._thread.join()

    @property
    def stopped(self) -> bool:
        """Tell whether the watcher was closed, or has failed with `state.problem`."""
        return self._stopping.is_set()

    def pause(self) -> None:
        """Make changes wait until `resume`. A run in progress finishes."""
        self._update(paused=True)

    def resume(self) -> None:
        self._update(paused=False)
        self._wake.set()

    def rerun(self) -> None:
        """Start a run, also while paused. During a run, one more follows it."""
        with self._lock:
            self._asked.set()
            self.state = replace(self.state, pending=True)
        self._wake.set()

    def stop_run(self) -> None:
        """End the run in progress, as Ctrl-C would, and go on watching."""
        self._run_is_unwanted.set()

    def _work(self) -> None:
        causes: Collection[str] | None = ()
        try:
            while causes is not None:
                self._run(causes)
                causes = self._wait_for_cause()
        except (EvaldecoError, OSError) as error:
            problem = f"No longer watching: {error}"
            self._update(running=False, pending=False, problem=problem)
            _say(line(Phrase(problem, "bad")))
        finally:
            self._notifications.close()
            self._stopping.set()

    def _run(self, causes: Collection[str]) -> None:
        if self.state.runs:
            reason = f"{_listed(causes)} changed. " if causes else ""
            heading = f"{time.strftime('%H:%M:%S')} {reason}Running again."
            _say(BLANK, line(Phrase(heading, "strong")))
        self._causes = causes
        self._run_is_unwanted.clear()
        self._asked.clear()
        self._show_waiting((), running=True, runs=self.state.runs + 1, doubtful=(), problem=None)
        with tempfile.TemporaryDirectory(prefix="evaldeco-") as folder:
            journal = JournalReader(path := Path(folder, "journal"))
            self._changes.begin(journal.footprint)
            process = RunProcess(path, self._arguments)
            try:
                self._follow(process, journal)
            finally:
                code = process.close()
            self._catch_up(journal)
        if not self.stopped:
            self._conclude(code, journal.footprint.ending)

    def _follow(self, process: RunProcess, journal: JournalReader) -> None:
        next_look = 0.0
        while not process.has_ended() and not self._stopping.wait(TICK_SECONDS):
            if self._run_is_unwanted.is_set():
                break
            if time.monotonic() >= next_look and (self._catch_up(journal) or self._wake.is_set()):
                self._show_waiting(self._look().saves)
                next_look = time.monotonic() + max(QUIET_SECONDS, 20 * self._scan_seconds)

    def _catch_up(self, journal: JournalReader) -> bool:
        has_news = journal.catch_up()
        if journal.footprint.database:
            self.database = Path(journal.footprint.database)
        return has_news

    def _conclude(self, code: int, ending: str | None) -> None:
        problem = ending or None
        if ending is None and code not in (0, 1) and not self._run_is_unwanted.is_set():
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            problem = f"The run's process ended early, with {how}."
            _say(line(Phrase(problem, "bad")))
        self._files.locate()
        if doubtful := self._changes.end():
            doubt = " changed during the run, which may have written it. Not running again."
            _say(line(Phrase(_listed(doubtful) + doubt, "warning")))
        saves = self._look().saves
        self._update(doubtful=_names(doubtful), problem=problem, ended_at=now())
        self._show_waiting(saves, running=False)
        if not saves:
            _say(line(Phrase("Watching for changes. Ctrl-C stops.", "quiet")))
        self._wake.set()

    def _wait_for_cause(self) -> Collection[str] | None:
        """Return the saves that call for the next run, or None when it is time to stop."""
        earlier = None
        while not self.stopped:
            if not earlier:
                if self._wake.is_set() and not self._asked.is_set():
                    self._stopping.wait(self._scan_seconds)  # A busy log must not take a core.
                self._wake.wait(max(RESCAN_SECONDS, 100 * self._scan_seconds))
            elif not self._asked.is_set():
                self._stopping.wait(QUIET_SECONDS)
            if self.stopped:
                break
            saves = self._look().saves
            self._show_waiting(saves)
            settled = saves and saves == earlier
            if self._asked.is_set() or (settled and not self.state.paused):
                return None if self.stopped else saves
            earlier = None if self.state.paused else saves
        return None

    def _look(self) -> FoundChanges:
        self._wake.clear()
        began = time.monotonic()
        found = self._changes.look()
        self._scan_seconds = time.monotonic() - began
        self._notifications.follow(self._files.folders_of(self._changes.snapshot))
        if news := {
            path for path in found.ignored - self._mentioned if path in self._changes.snapshot
        }:
            self._mentioned |= news
            _say(line(Phrase(f"{_listed(news)} changed, but no run has read it.", "quiet")))
        return found

    def _show_waiting(self, saves: Collection[str], **fields: Any) -> None:
        changed = _names(saves or self._causes)
        with self._lock:
            pending = bool(saves) or self._asked.is_set()
            self.state = replace(self.state, pending=pending, changed=changed, **fields)

    def _update(self, **fields: Any) -> None:
        with self._lock:
            self.state = replace(self.state, **fields)


def _names(paths: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(encodable(short_path(path)) for path in paths))


def _listed(paths: Collection[str]) -> str:
    more = len(paths) - NAMES_SHOWN
    return ", ".join(_names(paths)[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _say(*blocks: Block) -> None:
    with suppress(OSError):  # The terminal has gone.
        show(blocks, sys.stderr)
