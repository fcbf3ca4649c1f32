"""Line up two sequences, so that an insertion does not make all that follows look changed."""

from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import TypeVar

T = TypeVar("T")

MAX_ALIGNED = 16_000
"""Aligning takes memory in the square of the length, so longer sequences are not aligned."""


def aligned(
    old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]
) -> list[tuple[T | None, T | None]]:
    """Pair items in order by the first key, then those left between pairs by the next key."""
    if not (old and new and keys) or min(len(old), len(new)) > MAX_ALIGNED:
        return [*((item, None) for item in old), *((None, item) for item in new)]
    from rapidfuzz.distance import LCSseq

    # rapidfuzz compares hashes, and numbering the keys rules out a collision.
    numbers: dict[Hashable, int] = {}
    one, other = ([numbers.setdefault(keys[0](i), len(numbers)) for i in s] for s in (old, new))
    pairs: list[tuple[T | None, T | None]] = []
    old_at = new_at = 0
    for old_start, new_start, size in LCSseq.editops(one, other).as_matching_blocks():
        pairs += aligned(old[old_at:old_start], new[new_at:new_start], *keys[1:])
        old_at, new_at = old_start + size, new_start + size
        pairs += zip(old[old_start:old_at], new[new_start:new_at], strict=True)
    return pairs


def first_changed_lines(old: str, new: str) -> tuple[int, str, str]:
    """Return the number of the first line that differs, and the lines removed and added there."""
    was, now = old.split("\n"), new.split("\n")
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(was, now, strict=False)))
    changed = list(takewhile(lambda pair: None in pair, aligned(was[same:], now[same:], str)))
    removed, added = ([pair[at] for pair in changed if pair[at] is not None] for at in (0, 1))
    return same + 1, _joined(removed), _joined(added)


def _joined(lines: Sequence[str | None]) -> str:
    """Join lines so that one blank line is not taken for no line."""
    return "\n" if lines == [""] else "\n".join(line or "" for line in lines)
