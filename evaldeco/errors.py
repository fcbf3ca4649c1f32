"""Mistakes that a user can mend, and the places they point to."""

import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple


class EvaldecoError(Exception):
    """A problem whose message names its cause and place, and is shown without a traceback."""


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{short_path(self.file)}:{self.line}"


def caller() -> Place:
    """The nearest on the stack that is not evaldeco's own."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "evaldeco":
        frame = frame.f_back
    return place_of(frame)


def importing_frame() -> FrameType:
    """The nearest on the stack that is the top level of a module."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame


def place_of(frame: FrameType) -> Place:
    # `__file__` is right even where bytecode was compiled before the folder was moved.
    return Place(frame.f_globals.get("__file__") or frame.f_code.co_filename, frame.f_lineno)


def short_path(path: str | os.PathLike[str]) -> str:
    try:
        return os.fspath(path).removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # A task went into a temporary folder, which is gone.
        return os.fspath(path)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
