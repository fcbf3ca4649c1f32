"""Report the mistakes that a user can mend, and find the places that they point to."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from typing import NamedTuple


class EvaldecoError(Exception):
    """evaldeco raises this for a mistake that its user can mend, and names the cause and place.

    The command line prints the message without a traceback.
    """


class Place(NamedTuple):
    """A place is a line of a source file, shown as `path:line`."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{short_path(self.file)}:{self.line}"


def caller() -> Place:
    """Return the place of the nearest stack frame that is outside evaldeco."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "evaldeco":
        frame = frame.f_back
    return place_of(frame)


def importing_frame() -> FrameType:
    """Return the nearest stack frame that is running the top level of a module."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame


def place_of(frame: FrameType) -> Place:
    # `__file__` is right even where bytecode was compiled before the folder was moved.
    return Place(frame.f_globals.get("__file__") or frame.f_code.co_filename, frame.f_lineno)


def short_path(path: str | os.PathLike[str]) -> str:
    """Return the path relative to the working folder if it is inside it, or else unchanged."""
    try:
        return os.fspath(path).removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # A task went into a temporary folder, which is gone.
        return os.fspath(path)


def warn(message: str) -> None:
    """Tell the user of a problem that does not stop the run, unless stderr has closed."""
    with suppress(OSError):
        print(f"evaldeco: {message}", file=sys.stderr)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a "Did you mean" sentence to append to a message, or "" if no choice is close."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
