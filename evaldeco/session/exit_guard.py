"""Keep a call of `os._exit` in the user's code from passing for a verdict.

Exit code 0 means a pass and 1 a regression. Unlike `sys.exit`, `os._exit` cannot be caught, so it
is replaced for as long as a verdict is owed.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from evaldeco.errors import place_of

NO_VERDICT = 2

_real_exit = os._exit
_guarded_pids: list[int] = []
"""There is an entry for each open guard. A forked child has another id, and exits as it likes."""
_verdict: int | None = None
_exiting = threading.RLock()


@contextmanager
def exit_guarded() -> Iterator[None]:
    """Guard the exit code within the block. Blocks may overlap, on any threads."""
    pid = guard_exit()
    try:
        yield
    finally:
        _guarded_pids.remove(pid)
        if not _guarded_pids and os._exit is _guarded_exit:
            os._exit = _real_exit


def guard_exit() -> int:
    """Guard the exit code for the rest of this process's life, and return the process's id."""
    _guarded_pids.append(pid := os.getpid())
    if os._exit is _real_exit:
        os._exit = _guarded_exit
    return pid


def settle_exit(code: int) -> None:
    """Record the verdict, so that no exit handler can change it into another."""
    global _verdict
    _verdict = code


def _guarded_exit(status: int) -> NoReturn:
    # The operating system may keep only the low byte.
    if os.getpid() not in _guarded_pids or status % 256 not in (0, 1):
        _real_exit(status)
    if _verdict is not None:
        _real_exit(_verdict)
    _exiting.acquire()  # Never released, so that tasks which exit together leave one message.
    place = place_of(sys._getframe().f_back or sys._getframe())
    message = f"{place}: os._exit({status}) ended the process before the run had a result.\n"
    with suppress(OSError):
        os.write(2, message.encode(errors="backslashreplace"))
    _real_exit(NO_VERDICT)
