"""Import the user's code from the text that is on disk now, never from stale bytecode."""

import os
import sys
from contextlib import suppress
from importlib import machinery, util
from types import CodeType

from evaldeco.user_code import is_users_file


class FreshLoader(machinery.SourceFileLoader):
    """Drop bytecode that is no newer than its source. Python's own check misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType | None:
        with suppress(OSError):
            bytecode = util.cache_from_source(self.path)
            source = os.stat(self.path)  # A file that was moved into place has only a new ctime.
            if os.stat(bytecode).st_mtime_ns <= max(source.st_mtime_ns, source.st_ctime_ns):
                os.remove(bytecode)
        return super().get_code(fullname)


def _fresh_finder(folder: str) -> machinery.FileFinder:
    if not is_users_file(os.path.join(os.path.abspath(folder), "")) or not os.path.isdir(folder):
        raise ImportError
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (FreshLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def keep_imports_fresh() -> None:
    if _fresh_finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _fresh_finder)
    for folder in list(sys.path_importer_cache):
        if is_users_file(os.path.join(folder, "")):
            del sys.path_importer_cache[folder]
