"""Read JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.decoding import read_lines
from evaldeco.datasets.documents import key_of_rows, not_a_row, only_mappings
from evaldeco.datasets.raw_rows import Numbered, RawRows, brief, place_in
from evaldeco.errors import EvaldecoError, short_path

NOT_LINES = " If the file is one JSON document, give it the extension .json."


def read_json_lines(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    lines = read_lines(path, wanted.options.get("encoding"), resources)
    return RawRows(_line_raw_rows(path, lines), partial(place_in, path), "document")


def _line_raw_rows(path: Path, lines: Iterator[str]) -> Numbered:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(lines, 1):
        try:
            raw_row = decode(line)
        except (ValueError, RecursionError):
            if not line.strip():
                continue
            # Python's own parser takes the NaN that Python writes, and words errors better.
            hint = NOT_LINES if line.strip() == "{" or line.lstrip().startswith("[") else ""
            raw_row = _parse(path, line.rstrip("\r\n"), number, hint)
        if type(raw_row) is not dict:
            hint = NOT_LINES if isinstance(raw_row, list) else ""
            raise not_a_row(place_in(path, number), raw_row, hint)
        yield number, raw_row


def read_json(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    lines = read_lines(path, wanted.options.get("encoding"), resources)
    top = _through_second_filled(lines)
    if _is_json_lines(top):
        return RawRows(_line_raw_rows(path, chain(top, lines)), partial(place_in, path), "document")
    text = "".join(chain(top, lines))
    document = _parse(path, text, 1) if text.strip() else []
    key = key_of_rows(document, short_path(path))

    def locate(number: int) -> str:
        return f"{place_in(path, _line_of_row(text, key, number))}: row {number}"

    rows = document if key is None else document[key]
    return RawRows(only_mappings(enumerate(rows, 1), locate), locate, "document")


def _through_second_filled(lines: Iterator[str]) -> list[str]:
    """Take lines up to the second one that is not blank."""
    top, filled = [], 0
    for line in lines:
        top.append(line)
        if line.strip() and (filled := filled + 1) == 2:
            break
    return top


def _is_json_lines(top: list[str]) -> bool:
    """Tell whether a whole object on one line is followed by more, as no one document can be."""
    filled = [line for line in top if line.strip()]
    try:
        return len(filled) == 2 and isinstance(json.loads(filled[0]), dict)
    except (ValueError, RecursionError):
        return False


def _parse(path: Path, text: str, first_line: int, hint: str = "") -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        ahead = text[error.pos : error.pos + 80].splitlines()
        raise EvaldecoError(
            f"{place_in(path, first_line + error.lineno - 1)}: this is not valid JSON: "
            f"{error.msg.removesuffix(' at')} at column {error.colno}, "
            f"{f'where it has {brief(ahead[0])}' if ahead else 'where it ends'}.{hint}"
        ) from None
    except RecursionError:
        raise EvaldecoError(f"{place_in(path, first_line)}: the JSON nests too deeply.") from None
    except ValueError as error:  # an integer of thousands of digits
        raise EvaldecoError(f"{place_in(path, first_line)}: {error}") from None


def _line_of_row(text: str, key: str | None, number: int) -> int:
    """Find a row's line by walking the valid text again, since parsers keep no positions."""
    decode, punctuation = json.JSONDecoder().raw_decode, re.compile(r"\s*[\[{,:]\s*")

    def next_value(position: int) -> int:
        match = punctuation.match(text, position)
        return match.end() if match else position

    position = 0
    while key is not None:
        name, position = decode(text, next_value(position))
        if name == key:
            position = next_value(position)
            break
        _, position = decode(text, next_value(position))
    for _ in range(number - 1):
        _, position = decode(text, next_value(position))
    return text.count("\n", 0, next_value(position)) + 1
