"""Show a judge images and audio as what they are, in the content parts of OpenAI's chat API."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evaldeco.dsl.scorer import ScorerError
from evaldeco.records.media import content_of, is_named_like_media
from evaldeco.records.values import fields_of
from evaldeco.scorers.values import as_data, as_text

Part = dict[str, Any]

_PLACE = "\ue000{}\ue000"  # This private-use character passes through JSON as it is.
_DATA_URL = r"data:(image|audio)/([\w.+-]+);base64,([\w+/=-]+)\Z"


def as_shown(value: Any) -> Any:
    """Return `as_data(value)`, but with the images and sounds in it left as they are."""
    if not _holds_attachment(value):
        return as_data(value)
    members = _members(value)
    if isinstance(members, dict):
        return {str(as_data(key)): as_shown(each) for key, each in members.items()}
    return value if members is None else list(map(as_shown, members))


class Attachments:
    """Collect the images and sounds of one message, and put each where its value stood."""

    def __init__(self) -> None:
        self._parts: dict[str, Part] = {}

    def text_of(self, value: Any) -> str:
        """Return the value as text, with a placeholder for each image or sound in it."""
        return as_text(self._with_places(as_shown(value)) if _holds_attachment(value) else value)

    def content(self, text: str) -> str | list[Part]:
        """Return a message's content: the text itself, or its parts if it has placeholders."""
        if not self._parts:
            return text
        pieces = re.split(f"({'|'.join(self._parts)})", text)
        return [self._parts.get(each) or {"type": "text", "text": each} for each in pieces if each]

    def _with_places(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._with_places(each) for key, each in data.items()}
        if isinstance(data, list):
            return list(map(self._with_places, data))
        if not _is_attachment(data):
            return data
        place = _PLACE.format(len(self._parts))
        self._parts[place] = _part(data)
        return place


def _is_attachment(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.match(_DATA_URL, value))
    if isinstance(value, bytes | bytearray):
        return not value.isascii()
    return isinstance(value, Path) and is_named_like_media(value)


def _holds_attachment(value: Any) -> bool:
    members = _members(value)
    if members is None:
        return _is_attachment(value)
    return any(map(_holds_attachment, members.values() if isinstance(members, dict) else members))


def _members(value: Any) -> dict[Any, Any] | list[Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    fields = fields_of(value)
    return fields and {name: each for name, each in fields.items() if not name.startswith("_")}


def _part(value: str | bytes | bytearray | Path) -> Part:
    if isinstance(value, str):
        url = value
    elif content := content_of(bytes(value) if isinstance(value, bytearray) else value):
        url = content.data_url
    else:
        what = f"the file {value}" if isinstance(value, Path) else f"these {len(value):,} bytes"
        is_missing = isinstance(value, Path) and not value.exists()
        problem = "it is not there" if is_missing else "that is no image or sound of a known format"
        raise ScorerError(f"the judge cannot be shown {what}: {problem}. Give it text instead.")
    [(kind, format, data)] = re.findall(_DATA_URL, url)
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    audio = {"data": data, "format": "mp3" if format == "mpeg" else format}
    return {"type": "input_audio", "input_audio": audio}
