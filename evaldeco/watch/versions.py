"""Tell one version of a file from another: cheaply by its stamp, and surely by its content."""

import hashlib
import os
import re
import stat
import zlib
from typing import NamedTuple

from evaldeco.records.labels import LABELS_FILE

_LITTER = re.compile(
    r"""  ^\# | ^~\$ | ^4913$ | ~$ | ___jb_\w+$ | ^sed\w{6}$ | \.tmp(\.[\w.]+)?$   # editors
        | \.(sw[a-p]|swx|crswap|kate-swp|bak|orig)$
        | ^__pycache__$ | \.pyc(\.\d+)?$ | -(wal|shm|journal)$                     # Python, SQLite
    """,
    re.VERBOSE,
)


class Stamp(NamedTuple):
    modified_ns: int
    changed_ns: int
    size: int
    names: int | None = None
    """A folder's stamp has only this checksum of the names in it."""


class Version(NamedTuple):
    stamp: Stamp
    digest: bytes | None = None


def is_litter(path: str) -> bool:
    """Say whether a tool writes this file on the side, as evaldeco does the labels file."""
    name = path.rpartition(os.sep)[2]
    return name == LABELS_FILE or bool(_LITTER.search(name))


def stamp_of(path: str) -> Stamp | None:
    """Return a path's stamp, or None if it is missing or is a pipe or a device."""
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            names = sorted(n for n in os.listdir(path) if n[0] != "." and not is_litter(n))
            return Stamp(0, 0, 0, zlib.crc32(os.fsencode("/".join(names))))
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    return Stamp(found.st_mtime_ns, found.st_ctime_ns, found.st_size)


def version_of(path: str, known: Version | None, max_bytes: int) -> Version | None:
    """Return a file's version, reading it only if it is small and `known` is out of date."""
    if (stamp := stamp_of(path)) is None:
        return None
    if known and known.stamp == stamp and known.digest:
        return known
    if stamp.names is not None or stamp.size > max_bytes:
        return Version(stamp)
    try:
        with open(path, "rb", buffering=0) as file:
            digest = hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return Version(stamp)
    return Version(stamp, digest if stamp_of(path) == stamp else None)


def differ(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is not other
    return one.stamp != other.stamp and (one.digest is None or one.digest != other.digest)
