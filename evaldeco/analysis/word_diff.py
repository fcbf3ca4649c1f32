"""Which words of two texts differ."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from rapidfuzz.distance import LCSseq

# Chinese, Japanese and Thai put no space between words, so each of their characters is a token.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKENS = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d{_UNSPACED}]+|\s+|.", re.DOTALL)
_SHORT_ANSWER_RATIO = 4

Mark = Literal["", "differs", "found"]


class Piece(NamedTuple):
    text: str
    mark: Mark = ""


def word_diff(one: str, other: str) -> tuple[list[Piece], list[Piece]]:
    sides = _TOKENS.findall(one), _TOKENS.findall(other)
    marks: list[list[Mark]] = [["differs"] * len(tokens) for tokens in sides]
    blocks = [block for block in LCSseq.opcodes(*sides) if block.tag == "equal"]
    for block in blocks:
        at_start = block.src_start == block.dest_start == 0
        at_end = (block.src_end, block.dest_end) == (len(sides[0]), len(sides[1]))
        # A space or a comma that two rewritten passages happen to share would shred them.
        if at_start or at_end or _says_something(sides[0][block.src_start : block.src_end]):
            same: list[Mark] = [""] * (block.src_end - block.src_start)
            marks[0][block.src_start : block.src_end] = same
            marks[1][block.dest_start : block.dest_end] = same
    return _pieces(sides[0], marks[0]), _pieces(sides[1], marks[1])


def answer_diff(output: str, expected: str) -> tuple[list[Piece], list[Piece]]:
    """A short answer is looked for in a long output, nearly all of which would count as changed."""
    tokens, wanted = _TOKENS.findall(output), _TOKENS.findall(expected)
    if not wanted or len(tokens) <= _SHORT_ANSWER_RATIO * (len(wanted) + 2):
        return word_diff(output, expected)
    marks: list[Mark] = [""] * len(tokens)
    found: list[Mark] = ["found"] * len(wanted)
    for start, token in enumerate(tokens):
        if token == wanted[0] and tokens[start : start + len(wanted)] == wanted:
            marks[start : start + len(wanted)] = found
    return _pieces(tokens, marks), [Piece(expected, "found" if any(marks) else "differs")]


def _says_something(tokens: list[str]) -> bool:
    return any(token[0].isalnum() or "\n" in token for token in tokens)


def _pieces(tokens: list[str], marks: list[Mark]) -> list[Piece]:
    runs = groupby(zip(marks, tokens, strict=True), key=lambda marked: marked[0])
    pieces = []
    for mark, run in runs:
        text = "".join(token for _, token in run)
        # The spaces around a changed word are no news, but a change of spaces alone is.
        before, core, after = text.partition(text.strip(" ") or text) if mark else ("", text, "")
        pieces += [Piece(before), Piece(core, mark), Piece(after)]
    return [piece for piece in pieces if piece.text]
