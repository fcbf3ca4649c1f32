"""Open a text file, which may be gzipped, in the encoding that it was saved in."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TextIO

from evaldeco.datasets.raw_rows import place_in
from evaldeco.errors import EvaldecoError, short_path

ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
)
"""Spreadsheets save text in these. Allowing rarer ones garbles more files than it reads."""
MAX_TELLING_LINES = 200
MIN_CONFIDENCE = 0.04
"""Under this, chardet picks at random, and would garble a word such as "señor" in cp1252."""
HINT = 'Save it as UTF-8, or name its encoding, as in dataset(..., encoding="cp1251").'


def read_lines(path: Path, encoding: str | None, resources: ExitStack) -> Iterator[str]:
    """Return the file's lines with their own line ends, and without a byte order mark."""
    encoding = encoding or _encoding_of(path)
    binary = resources.enter_context(_open(path))
    try:
        return _lines(path, resources.enter_context(io.TextIOWrapper(binary, encoding, newline="")))
    except LookupError:
        raise EvaldecoError(f"{short_path(path)}: there is no encoding {encoding!r}.") from None


def _encoding_of(path: Path) -> str:
    # A line of ASCII reads the same in each encoding, so only the others can tell them apart.
    with _open(path) as file, _naming_damage(path):
        telling = b"".join(islice((line for line in file if not line.isascii()), MAX_TELLING_LINES))
    if not telling:
        return "utf-8"
    from chardet import detect

    found = detect(telling, include_encodings=ENCODINGS)
    if found["confidence"] >= MIN_CONFIDENCE:
        return found["encoding"] or "utf-8"
    if re.search(rb"[\x80-\xff]{5}", telling):  # No Western word has so many accents in a row.
        raise EvaldecoError(f"{short_path(path)}: cannot tell this file's encoding. {HINT}")
    return "cp1252"


def _open(path: Path) -> IO[bytes]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    file: IO[bytes] = opener(path, "rb")
    return file


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EvaldecoError(f"{short_path(path)}: this is no whole gzip file: {error}.") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    with _naming_damage(path):
        try:
            first = file.readline().removeprefix("\ufeff")
            if first.startswith("```"):
                place = place_in(path, 1)
                raise EvaldecoError(f"{place}: delete the Markdown fence around the data.")
            yield first
            yield from file
        except UnicodeError:
            raise EvaldecoError(
                f"{place_in(path, _first_bad_line(path, file.encoding))}: "
                f"this line is not valid {file.encoding}. {HINT}"
            ) from None


def _first_bad_line(path: Path, encoding: str) -> int:
    try:
        with io.TextIOWrapper(_open(path), encoding, errors="replace") as file:
            return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
    except UnicodeError:  # This is UTF-16 with no byte order mark.
        return 1
