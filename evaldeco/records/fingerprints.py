"""Compare stored code fingerprints, which begin with the number of the method that made them."""

from collections.abc import Iterable

METHOD = "2"
"""Raise this whenever a release gives unchanged code another hash. Method 1 had no prefix."""


def labelled(digest: str, revisions: Iterable[str]) -> str:
    """Return a digest with its method, and the revisions of the built-in scorers that it covers."""
    return "+".join([f"{METHOD}:{digest}", *sorted(revisions)])


def fingerprints_differ(old: str, new: str) -> bool:
    """Say whether the code is known to have changed. Across methods, only a revision shows it."""
    if old.rpartition(":")[0] == new.rpartition(":")[0]:
        return old != new
    return bool(old and new) and old.partition("+")[2] != new.partition("+")[2]


def only_built_ins_differ(old: str, new: str) -> bool:
    """Say whether all that is known to have changed is a built-in that a release revised."""
    own_code = (fingerprint.partition("+")[0] for fingerprint in (old, new))
    return fingerprints_differ(old, new) and not fingerprints_differ(*own_code)
