"""Open a text file in the encoding that it was saved in."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from evaldeco.datasets.records import place_in
from evaldeco.errors import EvaldecoError, short_path

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 65_536
MAX_CHAOS = 0.5
HINT = 'Save it as UTF-8, or name its encoding, as in dataset(..., encoding="cp1251").'


def read_lines(path: Path, encoding: str | None, resources: ExitStack) -> Iterator[str]:
    """The file's lines with their own line ends, and without a byte order mark."""
    encoding = encoding or _encoding_of(path)
    try:
        file = resources.enter_context(path.open(encoding=encoding, newline=""))
    except LookupError:
        raise EvaldecoError(f"{short_path(path)}: there is no encoding {encoding!r}.") from None
    return _lines(path, file)


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    try:
        first = file.readline().removeprefix("\ufeff")
        if first.startswith("```"):
            raise EvaldecoError(f"{place_in(path, 1)}: delete the Markdown fence around the data.")
        yield first
        yield from file
    except UnicodeError:
        raise EvaldecoError(
            f"{place_in(path, _first_bad_line(path, file.encoding))}: "
            f"this line is not valid {file.encoding}. {HINT}"
        ) from None


def _first_bad_line(path: Path, encoding: str) -> int:
    try:
        with path.open(encoding=encoding, errors="replace") as file:
            return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
    except UnicodeError:  # UTF-16 with no byte order mark
        return 1


def _encoding_of(path: Path) -> str:
    if not (sample := _sample(path)):
        return "utf_8"
    from charset_normalizer import from_bytes

    # Its own ranking puts cp1252 over valid UTF-8 for text like "½,1", so take ours.
    for match in sorted(
        from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf),
        key=lambda match: ENCODINGS.index(match.encoding),
    ):
        if match.encoding != "cp1252" or match.chaos <= MAX_CHAOS:
            return match.encoding
    raise EvaldecoError(f"{short_path(path)}: this is not UTF-8, UTF-16 or cp1252 text. {HINT}")


def _sample(path: Path) -> bytes:
    """The first stretch that is not plain ASCII, ending on a whole character."""
    with path.open("rb") as file:
        while block := file.read(SAMPLE_BYTES):
            if not block.isascii():
                block += file.readline()
                return block + b" " * (len(block) % 2)  # UTF-16 needs an even length.
    return b""
