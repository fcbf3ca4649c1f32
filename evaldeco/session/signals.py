"""Let Ctrl-C and SIGTERM end a run in good order, instead of landing in the middle of a task."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handling(handler: Callable[[], None], *signals: signal.Signals) -> Iterator[None]:
    """Only the main thread gets signals, so on any other this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        signals = ()
    previous = {each: signal.signal(each, lambda number, frame: handler()) for each in signals}
    try:
        yield
    finally:
        for each, earlier in previous.items():
            signal.signal(each, earlier or signal.SIG_DFL)
