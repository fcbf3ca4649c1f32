"""Write a document to a terminal: in colour, or plain when it is piped or under NO_COLOR."""

import os
import textwrap
from collections.abc import Iterable, Iterator
from typing import TextIO
from unicodedata import east_asian_width

from evaldeco.reports.document import Block, Excerpt, Line, Phrase, Table, one_line, visible

STYLES = {"good": "green", "bad": "red", "warning": "yellow", "quiet": "dim", "strong": "bold"}
_LABEL_WIDTH = 10


def is_lively(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(blocks: Iterable[Block], stream: TextIO) -> None:
    if is_lively(stream):
        from rich.console import Console
        from rich.text import Text

        console = Console(file=stream, soft_wrap=True)
        for phrases in _lines(blocks, console.width):
            console.print(Text.assemble(*((text, STYLES.get(tone, "")) for text, tone in phrases)))
    else:
        stream.write(plain_text(blocks))
    stream.flush()


def plain_text(blocks: Iterable[Block]) -> str:
    return "".join(
        "".join(text for text, _ in phrases).rstrip() + "\n" for phrases in _lines(blocks)
    )


def _lines(blocks: Iterable[Block], width: int | None = None) -> Iterator[list[Phrase]]:
    for block in blocks:
        if isinstance(block, Line):
            yield [Phrase(one_line(text), tone) for text, tone in block.phrases]
        elif isinstance(block, Excerpt):
            label = block.label.ljust(_LABEL_WIDTH) if block.label else ""
            texts = visible(block.text).rstrip().split("\n")
            if width and label:
                room = max(width - len(label) - 2, 20)
                texts = [part for text in texts for part in textwrap.wrap(text, room) or [""]]
            for text in texts:
                yield [Phrase(f"  {label}", "quiet"), Phrase(text)]
                label = " " * len(label)
        else:
            yield from _table_lines(block)


def _table_lines(table: Table) -> Iterator[list[Phrase]]:
    rows = [[Phrase(header, "quiet") for header in table.headers], *table.rows]
    rows = [[Phrase(one_line(text), tone) for text, tone in row] for row in rows]
    columns = zip(*(row for row in rows if len(row) > 1), strict=True)
    widths = [max(_width(cell.text) for cell in column) for column in columns]
    for row in rows:
        cells = []
        for index, (text, tone) in enumerate(row):
            padding = " " * (widths[index] - _width(text))
            if widths[index]:
                aligned = padding + text if index in table.numeric else text + padding
                cells.append(Phrase(f"{aligned}  ", tone))
        yield [*cells[:-1], Phrase(cells[-1].text.rstrip(), cells[-1].tone)]


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
