"""Write a document as GitHub Markdown, for a pull request comment."""

import re
from collections.abc import Iterable
from itertools import groupby

from evaldeco.reports.document import Block, Excerpt, Line, Phrase, Table, one_line
from evaldeco.reports.terminal import plain_text

MAX_LENGTH = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""

_CUT = "The rest is left out. `evaldeco diff --format table --full` shows it all."
_PUNCTUATION = re.compile(r"[\\`*\[\]<|~$&!]|(?<![^\W_])_|_(?![^\W_])|^[-+>=#]|(?<=^\d)[.)]")
# A backslash does not stop GitHub from turning these into mentions, links and emoji.
# An invisible word joiner after them does.
_LINKS = re.compile(r"@|#(?=\d)|:(?=//|[\w+-]+:)|www(?=\.)|\bGH(?=-\d)", re.IGNORECASE)


def markdown(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    for kind, run in groupby(blocks, type):
        if kind is Excerpt:
            parts.append(_fenced([block for block in run if isinstance(block, Excerpt)]))
        else:
            parts += [_paragraph(block) for block in run if not isinstance(block, Excerpt)]
    kept, length = [], 0
    for part in filter(None, parts):
        length += len(part) + 2
        if length > MAX_LENGTH:
            kept.append(_CUT)
            break
        kept.append(part)
    return "\n\n".join(kept) + "\n"


def _paragraph(block: Line | Table) -> str:
    if isinstance(block, Line):
        return "".join(map(_phrase, block.phrases)).strip()
    rules = ["---:" if index in block.numeric else "---" for index in range(len(block.headers))]
    rows = [[_phrase(Phrase(text)) for text in block.headers], rules]
    rows += [list(map(_phrase, row)) for row in block.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _phrase(phrase: Phrase) -> str:
    text = _LINKS.sub("\\g<0>\u2060", _PUNCTUATION.sub(r"\\\g<0>", one_line(phrase.text)))
    can_be_bold = text and text == text.strip()  # Markdown ignores stars beside a space.
    return f"**{text}**" if can_be_bold and phrase.tone in ("bad", "strong") else text


def _fenced(excerpts: list[Excerpt]) -> str:
    text = plain_text(excerpts)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}{fence}"
