"""Which changes are a person's, and call for a rerun, and which are a run's own doing.

No portable call says who wrote a file. Python reports what a run writes itself; what its
subprocesses write is told from a save by whether the run depended on the file.
"""

import os
import time
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from evaldeco.watch.journal import Footprint
from evaldeco.watch.scope import Scope, Snapshot, declares_evals
from evaldeco.watch.versions import Version, differ

MAX_STREAK = 5
"""Runs in a row that one file may set off by changing in mid-run, in case the run writes it."""

ECHO_SECONDS = 1.0
"""After a run, the time in which its outputs may still grow, as a log behind `tee` does."""


class Author(Enum):
    PERSON = auto()
    RUN = auto()
    EITHER = auto()


@dataclass(frozen=True)
class Found:
    saves: dict[str, Version | None]
    """What calls for a rerun. None is a removal."""
    ignored: set[str]
    """What changed between runs, and no run reads."""


class Changes:
    """`begin` a run, `look` as often as wanted, `end` it, and `look` again."""

    def __init__(self, scope: Scope) -> None:
        self.now: Snapshot = scope.scan({})
        self._scope = scope
        self._base = dict(self.now)
        """The versions that the latest run worked from."""
        self._run: Footprint | None = None
        self._began_ns = 0
        self._existed: set[str] = set()
        self._rebased: set[str] = set()
        self._made_in_run: set[str] = set()
        self._saved_in_run: Snapshot = {}
        self._edited: set[str] = set()
        """Seen to change while no run was on, so a person works on them."""
        self._outputs: set[str] = set()
        """Written by runs and not read by them, so a change to one is never a save."""
        self._last_written: set[str] = set()
        self._echo_until = 0.0
        self._streaks: Counter[str] = Counter()
        """For each file, the runs in a row during which it changed."""

    def begin(self, run: Footprint) -> None:
        self._run, self._began_ns = run, time.time_ns()
        self._base, self._existed = dict(self.now), set(self.now)
        self._rebased, self._made_in_run = set(), set()

    def look(self) -> Found:
        changed = self._changed()
        if run := self._run:
            saved = (path for path in changed if self._author(path, run) is Author.PERSON)
            return Found(self._versions(set(filter(self._scope.matters, saved))), set())
        echo = time.monotonic() < self._echo_until
        written = {p for p in changed & self._last_written if echo or self._streaks[p] > 1}
        written |= changed & self._outputs
        ignored = {path for path in changed - written if not self._scope.matters(path)}
        self._accept(written | ignored)
        saves = changed - written - ignored
        for path in saves - self._last_written:
            if self.now.get(path) != self._saved_in_run.get(path):
                self._edited.add(path)
                del self._streaks[path]
        return Found(self._versions(saves), ignored)

    def end(self) -> set[str]:
        """Returns the changes that could be anyone's. They start no run, so must be shown."""
        assert self._run
        run, changed = self._run, self._changed()
        authors = {path: self._author(path, run) for path in changed}
        written = {path for path in changed if authors[path] is not Author.PERSON}
        doubtful = {path for path in changed if authors[path] is Author.EITHER}
        self._outputs -= run.reads.keys()
        self._outputs |= written - doubtful - run.reads.keys() - self._last_written
        self._last_written, self._echo_until = written, time.monotonic() + ECHO_SECONDS
        self._streaks = Counter({path: self._streaks[path] + 1 for path in changed})
        self._saved_in_run = {path: self.now[path] for path in changed if path in self.now}
        self._accept(written)
        self._scope.forget_scratch(run)
        self._run = None
        return doubtful

    def _author(self, path: str, run: Footprint) -> Author:
        if run.wrote(path) or (path in self._outputs and path not in run.reads):
            return Author.RUN
        streak, is_code = self._streaks[path], path.endswith(".py")
        if not run.unseen and (is_code or not self._scope.matters(path)):
            return Author.PERSON
        if path in self._edited or declares_evals(path):
            return Author.PERSON if streak < MAX_STREAK else Author.EITHER
        if self._fed(path, run):
            patience = 1 if run.unseen and not is_code else MAX_STREAK
            return Author.PERSON if streak < patience else Author.EITHER
        return Author.EITHER if path in self._existed and not streak else Author.RUN

    def _fed(self, path: str, run: Footprint) -> bool:
        """Whether the run worked from a version that it cannot have made."""
        if path in self._made_in_run:
            return False
        if not run.unseen:  # It may have failed before it could read what the others do.
            return path in run.reads or path not in self._last_written
        stamp = run.reads.get(path)
        return stamp is not None and stamp.names is None

    def _changed(self) -> set[str]:
        if self._run:
            self._scope.learn(self._run)
            self._rebase(self._run)
        self.now = self._scope.scan(self.now)
        changed = set()
        for path in self._base.keys() | self.now.keys():
            version = self.now.get(path)
            out_of_scope = version is None and os.path.exists(path)
            if differ(self._base.get(path), version) and not out_of_scope:
                changed.add(path)
            else:
                self._accept({path})  # For its digest and newest stamp.
        return changed

    def _rebase(self, run: Footprint) -> None:
        """A save that came before the run read the file is already in the run."""
        for path in (run.reads.keys() & self._scope.inputs) - self._rebased:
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
            if path in self.now:
                self._base[path] = self.now[path]
            else:
                self._base.pop(path, None)

    def _versions(self, paths: set[str]) -> dict[str, Version | None]:
        return {path: self.now.get(path) for path in paths}
