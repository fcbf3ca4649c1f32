"""Learn from Python's audit events which files a watched run reads and which it writes."""

import os
import sys
from types import FrameType
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from evaldeco.provenance.audit import Handlers
from evaldeco.user_code import is_users_file
from evaldeco.watch.journal import Entry, JournalWriter
from evaldeco.watch.versions import stamp_of

NATIVE_READERS = {"polars", "pyarrow", "duckdb", "python_calamine", "h5py", "faiss", "lancedb"}
"""These libraries open files without Python's knowledge."""

_GO_BETWEENS = (
    "os",
    "pathlib",
    "glob",
    "subprocess",
    "evaldeco.watch",
    "evaldeco.provenance.audit",
)
_DISCOVERY = "evaldeco.collect.discovery"
_HOUSEKEEPERS = (
    "importlib._bootstrap_external",
    "importlib.metadata",
    "importlib_metadata",
    "shutil",
    "platform",
    "ctypes.util",
    "uuid",
    _DISCOVERY,
    "evaldeco.provenance.git",
    "evaldeco.datasets.files",
)
"""The folders that these modules list and the programs that they start affect no result."""

_LAUNCHES = ("subprocess.Popen", "os.system", "os.spawn", "os.posix_spawn", "os.exec")
_SPAWNERS = {
    "multiprocessing.popen_spawn_posix",
    "multiprocessing.popen_spawn_win32",
    "multiprocessing.popen_forkserver",
}
_NO_FOLDER_HANDLE = (-1, None)


class Auditor:
    """An auditor writes to the journal each file that the run reads or changes, once."""

    def __init__(self, journal: JournalWriter) -> None:
        self._journal = journal
        self._told: set[tuple[str, str]] = set()
        self.handlers: Handlers = {
            "open": self._opened,
            "exec": self._executed,
            "import": self._imported,
            "os.listdir": self._listed_folder,
            "os.scandir": self._listed_folder,
            "os.mkdir": lambda path, mode, folder: self._changed("write", path, folder),
            "os.remove": lambda path, folder: self._changed("write", path, folder),
            "os.rmdir": lambda path, folder: self._changed("write", path, folder),
            "os.truncate": lambda path, length: self._changed("write", path),
            "os.link": lambda source, path, *folders: self._changed("write", path, folders[-1]),
            "os.symlink": lambda source, path, folder: self._changed("write", path, folder),
            "os.rename": self._renamed,
            "shutil.rmtree": lambda path, folder: self._changed("write_tree", path, folder),
            "_winapi.CopyFile2": lambda source, path, flags: self._changed("write", path),
            "sqlite3.connect": self._connected,
            **dict.fromkeys(_LAUNCHES, self._launched),
        }

    def _opened(self, path: Any, mode: str | None, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._changed("write", path)
        is_read = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        # The search for evals looks into every Python file, used or not.
        if is_read and not (str(path).endswith(".py") and _is_called_by((_DISCOVERY,))):
            self._read(path)

    def _executed(self, code: Any) -> None:
        """Note the source of a module, which is never opened if it comes from bytecode."""
        if (path := getattr(code, "co_filename", "")).endswith(".py"):
            self._read(path)

    def _imported(self, module: str, *search: Any) -> None:
        if module.partition(".")[0] in NATIVE_READERS or module in _SPAWNERS:
            self._tell(Entry("unseen"))

    def _listed_folder(self, path: Any) -> None:
        if not _is_called_by(_HOUSEKEEPERS):
            self._read(path or ".")

    def _launched(self, *command: Any) -> None:
        if not _is_called_by(_HOUSEKEEPERS):
            self._tell(Entry("unseen"))

    def _renamed(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        kind: Literal["write", "write_tree"] = "write_tree" if os.path.isdir(source) else "write"
        self._changed(kind, source, source_folder)
        self._changed(kind, target, target_folder)

    def _connected(self, database: Any) -> None:
        path = os.fsdecode(database)
        if path.startswith("file:"):
            path = unquote(urlsplit(path).path).removeprefix("/" if os.name == "nt" else "")
        if path in ("", ":memory:"):
            return
        if _is_called_by(("evaldeco.store.database",)):
            self._tell(Entry("database", os.path.realpath(path)))
        else:
            self._read(path)
            self._changed("write", path)

    def _read(self, path: Any) -> None:
        for name in self._new_names("read", path):
            self._journal.add(Entry("read", name, stamp_of(name)))

    def _changed(self, kind: Literal["write", "write_tree"], path: Any, folder: Any = None) -> None:
        if folder in _NO_FOLDER_HANDLE:
            for name in self._new_names(kind, path):
                self._journal.add(Entry(kind, name))

    def _new_names(self, kind: str, path: Any) -> set[str]:
        """Return the path and, if it goes through a link, the real one, each only once."""
        if isinstance(path, int):
            return set()
        name = os.path.abspath(os.fsdecode(path))
        if (kind, name) in self._told or name.endswith(".pyc") or not is_users_file(name):
            return set()
        names = {name, os.path.realpath(name)}
        self._told.update((kind, each) for each in names)
        return names

    def _tell(self, entry: Entry) -> None:
        if (entry.kind, entry.text) not in self._told:
            self._told.add((entry.kind, entry.text))
            self._journal.add(entry)


def _is_called_by(packages: tuple[str, ...]) -> bool:
    """Tell whether one of these packages caused the event, looking past any go-between."""

    def is_in(frame: FrameType, packages: tuple[str, ...]) -> bool:
        module = f"{frame.f_globals.get('__name__')}."
        return any(module.startswith(f"{package}.") for package in packages)

    frame = sys._getframe()
    while frame.f_back and is_in(frame, _GO_BETWEENS):
        frame = frame.f_back
    return is_in(frame, packages)
