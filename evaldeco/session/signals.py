"""Let Ctrl-C and SIGTERM end a run in good order, instead of landing in the middle of a task."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_displaced: list[dict[signal.Signals, Any]] = []
"""Each open `handling` block will put these handlers back. The outermost comes first."""
_forking = threading.local()


@contextmanager
def handling(handler: Callable[[], None], *signals: signal.Signals) -> Iterator[None]:
    """Call `handler` on these signals within the block, in this process but not in its forks.

    Only the main thread gets signals, so on any other this does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {each: signal.signal(each, lambda number, frame: handler()) for each in signals}
    _displaced.append(previous)
    try:
        yield
    finally:
        if _displaced:  # A forked child has restored them already.
            _restore(_displaced.pop())


def _restore(handlers: dict[signal.Signals, Any]) -> None:
    for each, handler in handlers.items():
        signal.signal(each, handler or signal.SIG_DFL)


def _hold_signals() -> None:
    """Make a signal wait until the new child has its own handlers, or Python would drop it."""
    handled = {each for handlers in _displaced for each in handlers}
    _forking.held = handled - signal.pthread_sigmask(signal.SIG_BLOCK, handled)


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _forking.held)


def _restore_in_child() -> None:
    """Give a forked child the program's own handlers. A pool ends its workers with SIGTERM."""
    while _displaced:
        _restore(_displaced.pop())
    _release_signals()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_signals, after_in_parent=_release_signals, after_in_child=_restore_in_child
    )
