"""Standard output carries the answer and nothing else."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, TextIO

from evaldeco.errors import EvaldecoError
from evaldeco.reports.document import Block, visible
from evaldeco.reports.json_stream import json_chunks


class Stdout:
    """Write to the real stdout. Once this exists, whatever user code prints goes to stderr."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self.stream: TextIO = open(  # noqa: SIM115  It lasts as long as the process.
            os.dup(1),
            "w",
            buffering=2**16,
            encoding="utf-8",
            errors="backslashreplace",
            closefd=False,
        )
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def json(self, document: Any) -> None:
        self.bytes(chain(json_chunks(document), [b"\n"]))

    def bytes(self, chunks: Iterable[bytes]) -> None:
        with self._writing():
            self.stream.buffer.writelines(chunks)

    def show(self, blocks: Iterable[Block]) -> None:
        from evaldeco.reports.terminal import show

        with self._writing():
            show(blocks, self.stream)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
            self.stream.flush()
        except OSError as error:
            # What is still buffered must not fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise EvaldecoError(f"Cannot write the output: {error.strerror}.") from error


def print_stderr(message: str) -> None:
    with suppress(OSError):
        print(visible(message), file=sys.stderr, flush=True)
