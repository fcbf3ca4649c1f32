"""Find which words of two texts differ."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from rapidfuzz.distance import LCSseq, Postfix, Prefix

# Chinese, Japanese and Thai put no space between words, so each of their characters is a token.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORDS = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d{_UNSPACED}]+|\s+|.", re.DOTALL)
_SENTENCES = re.compile(r"[^.。\n]+.?|.", re.DOTALL)
_SHORT_ANSWER_RATIO = 4

MAX_TOKENS = 16_000
"""Aligning takes memory in the square of the tokens from the first difference to the last."""

Mark = Literal["", "differs", "found", "folded", "omitted"]
"""The last two are given by `ui.passages`, to text that is put out of the way."""


class Piece(NamedTuple):
    text: str
    mark: Mark = ""


def word_diff(one: str, other: str) -> tuple[list[Piece], list[Piece]]:
    """Split both texts into pieces. Where only one has words, the other is split there too."""
    old, new = _tokens(one, other)
    old_spans, new_spans = [], []
    for block in LCSseq.opcodes(old, new):
        at_start = block.src_start == block.dest_start == 0
        at_end = (block.src_end, block.dest_end) == (len(old), len(new))
        # A space or a comma that two rewritten passages happen to share would shred them.
        if block.tag == "equal" and (
            at_start or at_end or _says_something(old[block.src_start : block.src_end])
        ):
            old_spans.append((block.src_start, block.src_end))
            new_spans.append((block.dest_start, block.dest_end))
    return _pieces(old, old_spans), _pieces(new, new_spans)


def answer_diff(output: str, expected: str) -> tuple[list[Piece], list[Piece]]:
    """Look for a short answer in a long output, nearly all of which would count as changed."""
    tokens, wanted = _WORDS.findall(output), _WORDS.findall(expected)
    if not wanted or len(tokens) <= _SHORT_ANSWER_RATIO * (len(wanted) + 2):
        return word_diff(output, expected)
    marks: list[Mark] = [""] * len(tokens)
    found: list[Mark] = ["found"] * len(wanted)
    for start, token in enumerate(tokens):
        if token == wanted[0] and tokens[start : start + len(wanted)] == wanted:
            marks[start : start + len(wanted)] = found
    runs = groupby(zip(marks, tokens, strict=True), key=lambda marked: marked[0])
    pieces = [Piece("".join(token for _, token in run), mark) for mark, run in runs]
    return pieces, [Piece(expected, "found" if any(marks) else "differs")]


def _tokens(one: str, other: str) -> tuple[list[str], list[str]]:
    """Split into words or, where there are too many to align, into sentences or not at all."""
    for pattern in (_WORDS, _SENTENCES):
        old, new = pattern.findall(one), pattern.findall(other)
        shared = Prefix.similarity(old, new) + Postfix.similarity(old, new)
        if max(len(old), len(new)) - shared <= MAX_TOKENS:
            return old, new
    return [one], [other]


def _says_something(tokens: list[str]) -> bool:
    return any(token.strip()[:1].isalnum() or "\n" in token for token in tokens)


def _pieces(tokens: list[str], equal_spans: list[tuple[int, int]]) -> list[Piece]:
    pieces, done = [], 0
    for start, end in [*equal_spans, (len(tokens), len(tokens))]:
        if changed := "".join(tokens[done:start]):
            # The spaces around a changed word are no news, but a change of spaces alone is.
            core = changed if changed.isspace() else changed.strip(" ")
            before, _, after = changed.partition(core)
            pieces += [Piece(before), Piece(core, "differs"), Piece(after)]
        pieces.append(Piece("".join(tokens[start:end])))
        done = end
    return [piece for piece in pieces if piece.text]
