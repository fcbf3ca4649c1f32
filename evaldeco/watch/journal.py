"""Carry a run's news to its watcher in a file of JSON lines, which outlives a crash or a fork."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from evaldeco.watch.versions import Stamp


class Entry(NamedTuple):
    kind: Literal["read", "write", "write_tree", "database", "unseen", "end"]
    text: str = ""
    """The text is a path or, for "end", the problem that kept the run from being stored."""
    stamp: Stamp | None = None


@dataclass
class Footprint:
    """A footprint holds the files that one run has read and written so far."""

    reads: dict[str, Stamp | None] = field(default_factory=dict)
    """Each file or folder has the stamp of when it was first read, or None if it was missing."""
    writes: set[str] = field(default_factory=set)
    trees: set[str] = field(default_factory=set)
    """These folders were moved or removed whole."""
    database: str | None = None
    unseen: bool = False
    """The run used a program or a native library, whose file access Python does not report."""
    ending: str | None = None

    def add(self, entry: Entry) -> None:
        match entry.kind:
            case "read":
                self.reads.setdefault(entry.text, entry.stamp)
            case "write" | "write_tree":
                # The folder too, since its list of names may have changed.
                self.writes |= {entry.text, os.path.dirname(entry.text)}
                if entry.kind == "write_tree":
                    self.trees.add(entry.text)
            case "database":
                self.database = self.database or entry.text
            case "unseen":
                self.unseen = True
            case "end":
                self.ending = entry.text

    def wrote(self, path: str) -> bool:
        return path in self.writes or any(str(up) in self.trees for up in Path(path).parents)


class JournalWriter:
    def __init__(self, path: str) -> None:
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115  It lasts as long as the process.

    def add(self, entry: Entry) -> None:
        self._file.write(json.dumps(entry).encode() + b"\n")


class JournalReader:
    def __init__(self, path: Path) -> None:
        path.touch()
        self.footprint = Footprint()
        self._path, self._offset = path, 0

    def catch_up(self) -> bool:
        """Add the new entries to the footprint, and return whether there were any."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            *lines, unfinished = file.read().split(b"\n")
            self._offset = file.tell() - len(unfinished)
        for kind, text, stamp in map(json.loads, lines):
            self.footprint.add(Entry(kind, text, stamp and Stamp(*stamp)))
        return bool(lines)
