"""Choose the files to watch: the project's, and whatever else a run has read."""

import os
import sys
import tempfile
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from evaldeco.collect.discovery import EVAL_SUFFIX, project_files
from evaldeco.config import CONFIG_FILES, find_project
from evaldeco.errors import EvaldecoError
from evaldeco.watch.journal import Footprint
from evaldeco.watch.versions import Version, is_litter, version_of

MAX_PROJECT_FILES = 200_000
MAX_INPUT_BYTES = 256 * 2**20
MAX_OTHER_BYTES = 2**20
"""A larger file is not compared by content, so any save of it is a change."""

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/")

Snapshot = dict[str, Version]


def declares_evals(path: str) -> bool:
    return path.endswith(EVAL_SUFFIX) or os.path.basename(path) in CONFIG_FILES


class WatchedFiles:
    def __init__(self) -> None:
        self.root = Path.cwd()
        self.inputs: set[str] = set()
        """These are kept from all runs, since a syntax error cuts a run's reading short."""
        self.unseen = False
        self._folders = {self.root}
        self._database: str | None = None
        self._considered: set[str] = set()
        self.locate()

    def locate(self) -> None:
        # The run reports a broken config, and reads it, which is enough to have it watched.
        with suppress(EvaldecoError, OSError):
            project = find_project(os.devnull, run_code=False)
            self.root = project.root
            outside = (p for p in project.paths if p.is_dir() and not p.is_relative_to(self.root))
            self._folders = {self.root, *outside}

    def learn(self, footprint: Footprint) -> None:
        self._database = footprint.database or self._database
        self.unseen |= footprint.unseen
        new = footprint.reads.keys() - self._considered
        self._considered |= new
        self.inputs.update(filter(self._may_be_input, new))

    def forget_scratch(self, footprint: Footprint) -> None:
        """Forget the files that a run made, read and removed, which would otherwise pile up."""
        self.inputs -= {path for path in footprint.writes if not os.path.exists(path)}
        self._considered = set(self.inputs)

    def matters(self, path: str) -> bool:
        """Tell whether a change to a watched file could change a result."""
        return self.unseen or path in self.inputs or path.endswith(".py") or declares_evals(path)

    def is_database(self, path: str) -> bool:
        """Tell whether the path is the runs' database, or its log, lock or cache."""
        return bool(self._database) and f"{path}-".startswith(f"{self._database}-")

    def scan(self, known: Snapshot) -> Snapshot:
        files = chain.from_iterable(map(project_files, self._folders))
        paths = set(islice(files, MAX_PROJECT_FILES + 1))
        if len(paths) > MAX_PROJECT_FILES:
            raise EvaldecoError(
                f"{self.root} has more than {MAX_PROJECT_FILES:,} files, too many to watch. "
                "Start in the project's own folder, or have git ignore the data."
            )
        return {
            path: version
            for path in paths | self.inputs
            if not is_litter(path) and not self.is_database(path)
            if (version := version_of(path, known.get(path), self._max_bytes(path)))
        }

    def folders_of(self, snapshot: Snapshot) -> set[str]:
        """Return the folders in which a change to a watched file would show."""
        listed = (path for path, version in snapshot.items() if version.stamp.names is not None)
        parents = (path.rpartition(os.sep)[0] for path in chain(snapshot, self.inputs))
        return {*map(str, self._folders), *listed, *parents}

    def _max_bytes(self, path: str) -> int:
        if path in self.inputs:
            return MAX_INPUT_BYTES
        return MAX_OTHER_BYTES if self.matters(path) else -1

    def _may_be_input(self, name: str) -> bool:
        """Tell a possible input from the system files, caches and tokens that libraries read."""
        path = Path(name)
        if is_litter(name) or self.is_database(name):
            return False
        if path.is_relative_to(self.root):
            return ".git" not in path.relative_to(self.root).parts
        installed = sys.prefix != sys.base_prefix and path.is_relative_to(sys.prefix)
        hidden = any(up.name[:1] == "." and not self.root.is_relative_to(up) for up in path.parents)
        busy_folder = path in (Path.home(), Path(tempfile.gettempdir()), *self.root.parents)
        return not (installed or hidden or busy_folder or f"{name}/".startswith(_SYSTEM))
