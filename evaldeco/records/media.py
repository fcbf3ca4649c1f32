"""Recognize images and audio, and give them a JSON form that is named by a hash of the content.

The form is `{"$type": "media", "digest": ..., "mime": ..., "size": ...}`, with the `path` of a
file. On its way to the database it also has `data`, the content in base64, so that a row is whole
wherever it travels. The store keeps the content apart, once, and puts it back when asked.
"""

import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_128_hexdigest

MEDIA_MARK = b'{"$type":"media",'
"""Only the form begins like this, since a user's text and dicts are escaped when stored."""

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".heic"}
    | {".wav", ".mp3", ".ogg", ".oga", ".opus", ".flac", ".m4a", ".aac"}
)
# None of these can hold a script, as an SVG can, so a page may show them all.
_MIME_TYPES = {
    **{kind: f"image/{kind}" for kind in ("png", "gif", "webp", "avif", "bmp", "heic")},
    **{kind: f"audio/{kind}" for kind in ("wav", "ogg", "flac", "aac")},
    "apng": "image/png",
    "jpg": "image/jpeg",
    "tif": "image/tiff",
    "mp3": "audio/mpeg",
    "m4a": "audio/mp4",
}
_FORM = (
    rb'(?P<head>\{"\$type":"media","digest":"(?P<digest>[0-9a-f]{32})","mime":"[a-z0-9/]+",'
    rb'"size":\d+(?:,"path":"(?:[^"\\]|\\.)*")?)(?:,"data":(?P<data>"[^"]*"))?\}'
)


class Content(NamedTuple):
    """The content of an image or a sound is its bytes, with the type that they show."""

    data: bytes
    mime: str

    @property
    def digest(self) -> str:
        return xxh3_128_hexdigest(self.data)

    @property
    def data_url(self) -> str:
        from base64 import b64encode  # Most commands never need it.

        return f"data:{self.mime};base64,{b64encode(self.data).decode()}"


class Media(NamedTuple):
    """A stored value describes an image or a sound by these fields."""

    digest: str
    mime: str
    size: int
    path: str | None = None

    def __str__(self) -> str:
        size = f"{self.size / 1000:,.0f} kB" if self.size >= 1000 else f"{self.size} B"
        # The hash is shown so that two images of one size do not read as the same.
        return f"[{', '.join(filter(None, [self.path, self.mime, size, self.digest[:8]]))}]"


def content_of(value: object) -> Content | None:
    """Return the image or sound that some bytes are, or that a `Path` leads to, or else None."""
    if isinstance(value, Path) and is_named_like_media(value) and value.is_file():
        try:
            value = value.read_bytes()
        except OSError:
            return None
    if not isinstance(value, bytes) or value.isascii():  # Text may begin with "GIF" or "BM".
        return None
    import filetype

    mime = _MIME_TYPES.get(filetype.guess_extension(value))
    return Content(value, mime) if mime else None


def is_named_like_media(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def media_form(content: Content, path: str | None, with_data: bool) -> dict[str, Any]:
    """Return the JSON data that stands for an image or a sound."""
    media = Media(content.digest, content.mime, len(content.data), path)
    fields = {name: each for name, each in media._asdict().items() if each is not None}
    data = {"data": msgspec.to_builtins(content.data)} if with_data else {}
    return {"$type": "media", **fields, **data}


def media_in(value: Any) -> Media | None:
    """Return the media that a part of some decoded JSON stands for, or None if it is no media."""
    match value:
        case {"$type": "media", "digest": str(digest), "mime": str(mime), "size": int(size)}:
            return Media(digest, mime, size, value.get("path"))
    return None


def detach_contents(text: bytes) -> tuple[bytes, dict[str, bytes | None]]:
    """Return JSON without its media's data, and the data by digest, None where it had none."""
    contents: dict[str, bytes | None] = {}

    def detached(form: re.Match[bytes]) -> bytes:
        digest = form["digest"].decode()
        contents[digest] = contents.get(digest) or _decoded(form["data"])
        return form["head"] + b"}"

    return _substituted(text, detached), contents


def without_contents(text: bytes) -> bytes:
    """Return JSON without its media's data, as the store and a baseline file have it."""
    return _substituted(text, lambda form: form["head"] + b"}")


def attach_contents(text: bytes, fetch: Callable[[str], Content | None]) -> bytes:
    """Undo `detach_contents`, given a function that returns the content for a digest."""

    def attached(form: re.Match[bytes]) -> bytes:
        content = fetch(form["digest"].decode())
        data = b',"data":' + msgspec.json.encode(content.data) if content else b""
        return form["head"] + data + b"}"

    return _substituted(text, attached)


def media_as_digests(text: bytes) -> bytes:
    """Return JSON in which equal content reads the same, wherever its file is."""
    return _substituted(text, lambda form: b'"%s"' % form["digest"])


def media_as_text(text: bytes) -> bytes:
    """Return JSON in which each image or sound is a short description, for people to read."""

    def described(form: re.Match[bytes]) -> bytes:
        return msgspec.json.encode(str(media_in(msgspec.json.decode(form["head"] + b"}"))))

    return _substituted(text, described)


def _substituted(text: bytes, replacement: Callable[[re.Match[bytes]], bytes]) -> bytes:
    return re.sub(_FORM, replacement, text) if MEDIA_MARK in text else text


def _decoded(data: bytes | None) -> bytes | None:
    try:
        return msgspec.json.decode(data, type=bytes) if data else None
    except msgspec.ValidationError:  # A credential was taken out of it.
        return None
