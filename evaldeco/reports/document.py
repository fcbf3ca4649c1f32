"""Define a report before it has a format. Its text is literal, and each format escapes it."""

import re
from typing import Literal, NamedTuple

Tone = Literal["", "good", "bad", "warning", "quiet", "strong"]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


class Phrase(NamedTuple):
    """A phrase is a stretch of text in one tone."""

    text: str
    tone: Tone = ""


class Line(NamedTuple):
    phrases: list[Phrase]


class Table(NamedTuple):
    headers: list[str]
    rows: list[list[Phrase]]
    """A row of one cell is a heading, and may be wider than its column."""
    numeric: frozenset[int] = frozenset()


class Excerpt(NamedTuple):
    """An excerpt shows a user's text over several lines, with a label."""

    label: str
    text: str


Block = Line | Table | Excerpt
BLANK = Line([])


def line(*parts: str | Phrase) -> Line:
    return Line([part if isinstance(part, Phrase) else Phrase(part) for part in parts])


def visible(text: str) -> str:
    """Spell out control characters, so that an escape sequence is read and not obeyed."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", " ")
