"""Compare stored code fingerprints, which begin with the number of the method that made them."""

METHOD = "2"
"""Raise this whenever a release gives unchanged code another hash. Method 1 had no prefix."""


def with_method(digest: str) -> str:
    return f"{METHOD}:{digest}"


def fingerprints_differ(old: str, new: str) -> bool:
    """Say whether the code is known to have changed. Across two methods, that is unknown."""
    return old != new and old.rpartition(":")[0] == new.rpartition(":")[0]
