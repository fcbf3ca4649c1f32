"""Mark the differences between two values, and lay them out so that the marks are seen."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from evaldeco.analysis.aligning import aligned
from evaldeco.analysis.word_diff import Piece, answer_diff, word_diff
from evaldeco.records.rows import Failure
from evaldeco.ui.notation import written
from evaldeco.ui.values import TEXT_LIMIT
from evaldeco.ui.views import Part, Parts, View, needs_layout, view_of

CONTEXT_CHARACTERS = 160
CONTEXT_LINES = 3
"""At most this much equal text stays in view on each side of a mark."""
CONTEXT_TURNS = 1
"""This many equal turns of a chat stay in view before one that differs, and at its end."""

_GLYPHS = {" ": "·", "\n": "↵", "\t": "→"}


class Passage(NamedTuple):
    pieces: list[Piece]
    kind: str
    """The kind is "text", "data" or "error"."""
    view: View | None = None
    """A value that does not read as one text, such as a chat, is shown by this instead."""

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def is_short(self) -> bool:
        if self.view:
            return not (self.view.parts or self.view.media) and len(self.view.text) < 60
        return len(self.text) < 60


def unmarked(value: Any) -> Passage:
    return _laid_out(view_of(value)) if needs_layout(value) else _fitted(_whole(value))


def before_and_after(old: Any, new: Any) -> list[Passage]:
    """Mark what changed, and fold away the long stretches that did not."""
    if needs_layout(old) or needs_layout(new):
        return _both_laid_out(old, new, fold=True)
    return [_fitted(side, fold=True) for side in _marked(old, new, is_answer=False)]


def beside_expected(output: Any, expected: Any) -> list[Passage]:
    if needs_layout(output) or needs_layout(expected):
        return _both_laid_out(output, expected, fold=False)
    return [_fitted(side) for side in _marked(output, expected, is_answer=True)]


def marked_views(old: View, new: View, fold: bool = True) -> tuple[View, View]:
    """Mark what differs in two views, part by part. `fold` puts what is equal out of the way."""
    if old == new:
        return old, new
    if {old.kind, new.kind} <= {"text", "data"}:
        sides = zip((old, new), word_diff(old.text, new.text), strict=True)
        old, new = (v._replace(pieces=_fitted(Passage(p, v.kind), fold).pieces) for v, p in sides)
        if old.text != new.text:
            return old, new
    if old.kind != new.kind or not (old.parts or new.parts):
        return old._replace(differs=True), new._replace(differs=True)
    left, right = _marked_parts(old, new, fold)
    differs = old.text != new.text
    return old._replace(parts=left, differs=differs), new._replace(parts=right, differs=differs)


def _marked_parts(old: View, new: View, fold: bool) -> tuple[Parts, Parts]:
    """Pair fields by their labels, and turns by their content or else their role."""
    pairs: list[tuple[Part | None, Part | None]]
    if old.kind == "fields":
        ones, others = ({part[0]: part for part in view.parts} for view in (old, new))
        pairs = [(ones.get(label), others.get(label)) for label in ones | others]
    else:
        pairs = aligned(old.parts, new.parts, repr, lambda part: (part[0], part[1].kind))
    left: list[Part] = []
    right: list[Part] = []
    for is_equal, group in groupby(pairs, lambda pair: pair[0] == pair[1]):
        stretch = list(group)
        if is_equal and fold and old.kind == "chat" and len(stretch) > CONTEXT_TURNS + 1:
            hidden = tuple(part for part, _ in stretch[:-CONTEXT_TURNS] if part)
            stretch[:-CONTEXT_TURNS] = [(("", View("folded", parts=hidden)),) * 2]
        for one, other in stretch:
            if one and other:
                views = marked_views(one[1], other[1], fold)
                left.append((one[0], views[0]))
                right.append((other[0], views[1]))
            elif part := one or other:
                (left if one else right).append((part[0], part[1]._replace(differs=True)))
    return tuple(left), tuple(right)


def _both_laid_out(one: Any, other: Any, fold: bool) -> list[Passage]:
    if isinstance(one, Failure) or isinstance(other, Failure):
        return [unmarked(one), unmarked(other)]
    views = view_of(one), view_of(other)
    # Values of two kinds, such as a chat and the answer expected of it, differ everywhere.
    is_alike = views[0].kind == views[1].kind
    return list(map(_laid_out, marked_views(*views, fold) if is_alike else views))


def _laid_out(view: View) -> Passage:
    return Passage([], "data", view)


def glyphs(text: str) -> list[tuple[str, str]]:
    """Pair each character with a sign for it, if the whole text would be invisible."""
    if any(char.isprintable() and not char.isspace() for char in text):
        return []
    return [(char, _GLYPHS.get(char, f"U+{ord(char):04X}")) for char in text]


def _whole(value: Any) -> Passage:
    if isinstance(value, Failure):
        return Passage([Piece(str(value))], "error")
    if isinstance(value, str):
        return Passage([Piece(value)], "text")
    return Passage([Piece(written(value, ""))], "data")


def _marked(one: Any, other: Any, is_answer: bool) -> tuple[Passage, Passage]:
    left, right = _whole(one), _whole(_in_order_of(one, other))
    kinds, texts = {left.kind, right.kind}, [left.text, right.text]
    if "error" in kinds:
        return left, right
    if len(kinds) == 2 and left.text == right.text:
        # "4" and 4 read alike, so the text gets its quotes.
        texts = [f'"{side.text}"' if side.kind == "text" else side.text for side in (left, right)]
    elif len(kinds) == 2 and (isinstance(one, dict | list) or isinstance(other, dict | list)):
        return left, right  # Prose beside a structure, such as tool calls, differs everywhere.
    old, new = (answer_diff if is_answer else word_diff)(*texts)
    return Passage(old, left.kind), Passage(new, right.kind)


def _in_order_of(model: Any, value: Any) -> Any:
    """Reorder the keys in `value` like those in `model`, since their order is no difference."""
    if isinstance(model, dict) and isinstance(value, dict):
        return {k: _in_order_of(model.get(k), value[k]) for k in model | value if k in value}
    if isinstance(model, list) and isinstance(value, list):
        return [*map(_in_order_of, model, value), *value[len(model) :]]
    return value


def _fitted(passage: Passage, fold: bool = False) -> Passage:
    """Fit a passage to a page. Past the limit, equal text is left out before any that differs."""
    pieces, is_too_long = passage.pieces, len(passage.text) > TEXT_LIMIT
    if len(pieces) > 1 and (fold or is_too_long):
        pieces = list(_folded(pieces, keep=not is_too_long))
    shown = sum(len(piece.text) for piece in pieces if piece.mark != "omitted")
    if shown > TEXT_LIMIT:
        start = list(_first_half(pieces))
        end = _backwards(list(_first_half(_backwards(pieces))))
        gap = len(passage.text) - sum(len(piece.text) for piece in start + end)
        pieces = [*start, Piece(" " * gap, "omitted"), *end]
    return passage._replace(pieces=pieces)


def _folded(pieces: list[Piece], keep: bool) -> Iterator[Piece]:
    for at, piece in enumerate(pieces):
        text = piece.text
        start = _context_length(text) if at > 0 else 0
        end = len(text) - (_context_length(text[::-1]) if at < len(pieces) - 1 else 0)
        middle = text[start:end]
        is_long = len(middle) > CONTEXT_CHARACTERS or middle.count("\n") > CONTEXT_LINES
        if piece.mark or not is_long:
            yield piece
        else:
            yield Piece(text[:start])
            yield Piece(middle, "folded" if keep else "omitted")
            yield Piece(text[end:])


def _context_length(text: str) -> int:
    """Return how much of the text's start stays in view, in whole words where it has any."""
    lines = "\n".join(text[:CONTEXT_CHARACTERS].split("\n")[:CONTEXT_LINES])
    return (
        len(lines.rpartition(" ")[0] or lines) if len(lines) == CONTEXT_CHARACTERS else len(lines)
    )


def _first_half(pieces: Iterable[Piece]) -> Iterator[Piece]:
    room = TEXT_LIMIT // 2
    for piece in pieces:
        if room <= 0:
            break
        if piece.mark == "omitted":
            yield piece
        else:
            yield Piece(piece.text[:room], piece.mark)
            room -= len(piece.text)


def _backwards(pieces: list[Piece]) -> list[Piece]:
    return [Piece(piece.text[::-1], piece.mark) for piece in reversed(pieces)]
