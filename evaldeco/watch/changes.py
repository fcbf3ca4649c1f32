"""Tell a person's saves, which call for a rerun, from the files that a run changed itself.

No portable call says who wrote a file. Python reports what a run writes itself; what its
subprocesses write is told from a save by whether the run depended on the file.
"""

import os
import time
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from evaldeco.watch.journal import Footprint
from evaldeco.watch.versions import Version, differ
from evaldeco.watch.watched_files import Snapshot, WatchedFiles, declares_evals

MAX_STREAK = 5
"""A file that changes in mid-run may set off so many runs in a row, as the run may write it."""

ECHO_SECONDS = 1.0
"""A run's outputs may still grow for so long after it, as a log behind `tee` does."""


class Author(Enum):
    PERSON = auto()
    RUN = auto()
    EITHER = auto()


@dataclass(frozen=True)
class FoundChanges:
    saves: dict[str, Version | None]
    """These files call for a rerun. A removed file has None for its version."""
    ignored: set[str]
    """These files changed between runs, but no run reads them."""


class Changes:
    """Follow the files from run to run. Call `begin` and `end` around each, and `look` any time."""

    def __init__(self, files: WatchedFiles) -> None:
        self.snapshot: Snapshot = files.scan({})
        self._files = files
        self._base = dict(self.snapshot)
        """The latest run worked from these versions."""
        self._run: Footprint | None = None
        self._began_ns = 0
        self._existed: set[str] = set()
        self._rebased: set[str] = set()
        self._made_in_run: set[str] = set()
        self._saved_in_run: Snapshot = {}
        self._edited: set[str] = set()
        """These files changed while no run was on, so a person works on them."""
        self._outputs: set[str] = set()
        """Runs write these files and do not read them, so a change to one is never a save."""
        self._last_written: set[str] = set()
        self._echo_until = 0.0
        self._streaks: Counter[str] = Counter()
        """A file's streak is the number of runs in a row during which it changed."""

    def begin(self, run: Footprint) -> None:
        self._run, self._began_ns = run, time.time_ns()
        self._base, self._existed = dict(self.snapshot), set(self.snapshot)
        self._rebased, self._made_in_run = set(), set()

    def look(self) -> FoundChanges:
        changed = self._changed()
        if run := self._run:
            saved = (path for path in changed if self._author(path, run) is Author.PERSON)
            return FoundChanges(self._versions(set(filter(self._files.matters, saved))), set())
        echo = time.monotonic() < self._echo_until
        written = {p for p in changed & self._last_written if echo or self._streaks[p] > 1}
        written |= changed & self._outputs
        ignored = {path for path in changed - written if not self._files.matters(path)}
        self._accept(written | ignored)
        saves = changed - written - ignored
        for path in saves - self._last_written:
            if self.snapshot.get(path) != self._saved_in_run.get(path):
                self._edited.add(path)
                del self._streaks[path]
        return FoundChanges(self._versions(saves), ignored)

    def end(self) -> set[str]:
        """End the run, and return the changed files whose author is in doubt. They start no run."""
        assert self._run
        run, changed = self._run, self._changed()
        authors = {path: self._author(path, run) for path in changed}
        written = {path for path in changed if authors[path] is not Author.PERSON}
        doubtful = {path for path in changed if authors[path] is Author.EITHER}
        self._outputs -= run.reads.keys()
        self._outputs |= written - doubtful - run.reads.keys() - self._last_written
        self._last_written, self._echo_until = written, time.monotonic() + ECHO_SECONDS
        self._streaks = Counter({path: self._streaks[path] + 1 for path in changed})
        self._saved_in_run = {
            path: self.snapshot[path] for path in changed if path in self.snapshot
        }
        self._accept(written)
        self._files.forget_scratch(run)
        self._run = None
        return doubtful

    def _author(self, path: str, run: Footprint) -> Author:
        if run.wrote(path) or (path in self._outputs and path not in run.reads):
            return Author.RUN
        streak, is_code = self._streaks[path], path.endswith(".py")
        if not run.unseen and (is_code or not self._files.matters(path)):
            return Author.PERSON
        if path in self._edited or declares_evals(path):
            return Author.PERSON if streak < MAX_STREAK else Author.EITHER
        if self._was_input(path, run):
            patience = 1 if run.unseen and not is_code else MAX_STREAK
            return Author.PERSON if streak < patience else Author.EITHER
        return Author.EITHER if path in self._existed and not streak else Author.RUN

    def _was_input(self, path: str, run: Footprint) -> bool:
        """Tell whether the run read a version of the file that it cannot have made itself."""
        if path in self._made_in_run:
            return False
        if not run.unseen:  # It may have failed before it could read what the others do.
            return path in run.reads or path not in self._last_written
        stamp = run.reads.get(path)
        return stamp is not None and stamp.names is None

    def _changed(self) -> set[str]:
        if self._run:
            self._files.learn(self._run)
            self._rebase(self._run)
        self.snapshot = self._files.scan(self.snapshot)
        changed = set()
        for path in self._base.keys() | self.snapshot.keys():
            version = self.snapshot.get(path)
            is_unwatched = version is None and os.path.exists(path)
            if differ(self._base.get(path), version) and not is_unwatched:
                changed.add(path)
            else:
                self._accept({path})  # For its digest and newest stamp.
        return changed

    def _rebase(self, run: Footprint) -> None:
        """Compare each file with the version that the run read, which holds any earlier save."""
        for path in (run.reads.keys() & self._files.inputs) - self._rebased:
            self._rebased.add(path)
            stamp, base = run.reads[path], self._base.get(path)
            if stamp is None:
                self._base.pop(path, None)
            elif not run.wrote(path) and (base is None or base.stamp != stamp):
                self._base[path] = Version(stamp)
                if base or stamp.changed_ns >= self._began_ns:
                    self._made_in_run.add(path)

    def _accept(self, paths: set[str]) -> None:
        for path in paths:
            if path in self.snapshot:
                self._base[path] = self.snapshot[path]
            else:
                self._base.pop(path, None)

    def _versions(self, paths: set[str]) -> dict[str, Version | None]:
        return {path: self.snapshot.get(path) for path in paths}
