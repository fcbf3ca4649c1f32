"""Name the exit codes, and choose the one for a verdict."""

from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    NO_ANSWER = 2
    INTERRUPTED = 130


def exit_for(comparison: "Comparison") -> Exit:
    if comparison.no_verdict:
        return Exit.NO_ANSWER
    return Exit.FAILED if comparison.has_regression else Exit.OK
