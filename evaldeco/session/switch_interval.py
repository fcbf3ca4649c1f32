"""Shorten Python's thread switch interval for a while, and then give the host its own back."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_wanted: list[float] = []
"""The host's interval comes first, and is followed by that of each open block."""


@contextmanager
def switching_within(seconds: float) -> Iterator[None]:
    """Keep the interval this short or shorter in the block. Blocks may overlap, on any threads."""
    with _lock:
        _wanted[:] = [*(_wanted or [sys.getswitchinterval()]), seconds]
        _apply()
    try:
        yield
    finally:
        with _lock:
            del _wanted[_wanted.index(seconds, 1)]
            _apply()
            if len(_wanted) == 1:
                _wanted.clear()


def _apply() -> None:
    # Python truncates to microseconds, so an interval that it reported could come back shorter.
    sys.setswitchinterval(min(_wanted) + 5e-7)


def _restore_in_child() -> None:
    """Give a forked child the host's interval, since no writer runs there."""
    global _lock
    _lock = threading.Lock()  # The thread that held the old one was not forked.
    if _wanted:
        del _wanted[1:]
        _apply()
        _wanted.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_in_child)
