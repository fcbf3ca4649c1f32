"""Read JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.decoding import read_lines
from evaldeco.datasets.documents import key_of_rows, not_a_row, only_mappings
from evaldeco.datasets.records import Numbered, Records, brief, place_in
from evaldeco.errors import EvaldecoError, short_path

NOT_LINES = " If the file is one JSON document, give it the extension .json."
NOT_ONE_DOCUMENT = " If each line is a row, give the file the extension .jsonl."


def read_json_lines(path: Path, wanted: Wanted, resources: ExitStack) -> Records:
    lines = read_lines(path, wanted.options.get("encoding"), resources)
    return Records(_line_records(path, lines), partial(place_in, path), "document")


def _line_records(path: Path, lines: Iterator[str]) -> Numbered:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(lines, 1):
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            if not line.strip():
                continue
            # Python's own parser takes the NaN that Python writes, and words errors better.
            hint = NOT_LINES if line.strip() == "{" or line.lstrip().startswith("[") else ""
            record = _parse(path, line.rstrip("\r\n"), number, hint)
        if type(record) is not dict:
            hint = NOT_LINES if isinstance(record, list) else ""
            raise not_a_row(place_in(path, number), record, hint)
        yield number, record


def read_json(path: Path, wanted: Wanted, resources: ExitStack) -> Records:
    text = "".join(read_lines(path, wanted.options.get("encoding"), resources))
    document = _parse(path, text, 1) if text.strip() else []
    key = key_of_rows(document, short_path(path))

    def locate(number: int) -> str:
        return f"{place_in(path, _line_of_row(text, key, number))}: row {number}"

    rows = document if key is None else document[key]
    return Records(only_mappings(enumerate(rows, 1), locate), locate, "document")


def _parse(path: Path, text: str, first_line: int, hint: str = "") -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.lineno > 1 and text[error.pos] == "{":
            hint = NOT_ONE_DOCUMENT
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
    """Parsers keep no positions, so this walks the valid text again when a message needs one."""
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
