"""Give a value the bytes that stand for it in a hash, which are the same in every process.

Row ids in stored runs and baselines come from these bytes, so a change here unpairs rows.
"""

import os
from pathlib import Path, PurePath
from typing import Any

import msgspec

from evaldeco.records.media import content_of
from evaldeco.records.values import MAX_ITEMS, Tagger, encode_sorted, is_plain

_encode = msgspec.json.Encoder().encode
_project_root: Path | None = None


def identify_paths_from(project_root: Path) -> None:
    """Identify a path inside the project by its place there, which every checkout shares."""
    global _project_root
    _project_root = project_root


def canonical(value: Any, in_order: bool = False, with_files: bool = False) -> bytes:
    """Return the bytes to hash for a value. Unlike its stored JSON, they are never an excerpt.

    With `in_order`, dicts that differ only in the order of their keys are different. With
    `with_files`, the path of an image or a sound also stands for what the file holds now.
    """
    encode = _encode if in_order else encode_sorted
    try:
        if is_plain(value):
            return encode(value)
    except UnicodeEncodeError:
        pass
    return encode((_StateTagger if in_order else _CanonicalTagger)(with_files).tag(value))


def canonical_from(stored: bytes, value: Any, folder: Path | None = None) -> bytes:
    """Return the bytes to hash for a row's value, from its stored JSON if that says all of it.

    A path that starts with the `folder` of its data file counts as that file wrote it.
    """
    if b"{" not in stored or stored[0] == ord('"'):
        return stored
    if b'"$type"' in stored:
        return encode_sorted(_CanonicalTagger(True, folder).tag(value))
    return encode_sorted(msgspec.json.decode(stored))


class _StateTagger(Tagger):
    """This tagger keeps all that tells two values apart, including what is never stored."""

    max_items = 10 * MAX_ITEMS

    def __init__(self, with_files: bool, folder: Path | None = None) -> None:
        super().__init__()
        self.with_files, self.folder = with_files, folder

    def tag_media(self, value: bytes | PurePath) -> Any:
        if self.with_files and isinstance(value, PurePath) and (content := content_of(value)):
            return {**self.tag_path(value), "content": content.digest}
        return None

    def tag_field(self, name: str, value: Any) -> Any:
        return self.tag(value)

    def tag_path(self, path: PurePath) -> Any:
        if self.folder and path.is_relative_to(self.folder):
            path = path.relative_to(self.folder)
        if _project_root and isinstance(path, Path) and path.is_absolute():
            # The root has no symbolic link in it, and a script's `__file__` may have one.
            for spelling in (path, Path(os.path.realpath(path.parent), path.name)):
                if spelling.is_relative_to(_project_root):
                    inside = spelling.relative_to(_project_root).as_posix()
                    return {"$type": "project path", "value": self.tag(inside)}
        return super().tag_path(path)

    def tag_opaque(self, value: Any) -> Any:
        # A repr may hold an address, or leave out what tells two objects apart.
        if hasattr(value, "__qualname__"):
            return {"$type": "named", "name": value.__qualname__, "module": value.__module__}
        reduced = value.__reduce_ex__(4)
        state = [list(part) if hasattr(part, "__next__") else part for part in reduced[1:]]
        arguments = [each for each in state[0] if each is not type(value)]
        return {"$class": type(value).__qualname__, "$state": self.tag([arguments, *state[1:]])}


class _CanonicalTagger(_StateTagger):
    def ordered(self, items: list[Any]) -> list[Any]:
        return sorted(items, key=encode_sorted)
