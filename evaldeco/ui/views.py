"""Lay out users' values as people read them: text, labelled fields, chats, images and sounds."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from evaldeco.analysis.word_diff import Piece
from evaldeco.dsl.trace import Message
from evaldeco.records.media import Media, media_in
from evaldeco.ui.chats import Turn, chat_in
from evaldeco.ui.media import content_in
from evaldeco.ui.notation import LINE_WIDTH, written

MAX_PARTS = 2000
"""Of a chat, a dict or a list that is longer, only both ends are laid out."""
_PLAIN_PARTS = 200
_PLAIN_DEPTH = 4
"""Past these two limits, data that does not need a layout is written out as one text."""
_MAX_DEPTH = 12

Part: TypeAlias = tuple[str, "View"]
Parts: TypeAlias = tuple[Part, ...]


class View(NamedTuple):
    kind: Literal[
        "text", "data", "fields", "media", "chat", "turn", "call", "details", "folded", "omitted"
    ]
    text: str = ""
    """Where there are parts, the text names the class or the tool."""
    parts: Parts = ()
    """Each part is labelled with its key or role."""
    media: Media | None = None
    source: str | None = None
    """The source is the data: URL of media that the value itself spells out."""
    pieces: Sequence[Piece] = ()
    """The pieces make up the text, with its differences from another marked."""
    differs: bool = False
    """The other value has nothing like this part, so it is marked as a whole."""


def view_of(value: Any, depth: int = 0) -> View:
    if media := _media_view(value):
        return media
    if isinstance(value, str):
        return View("text", value)
    if isinstance(value, dict | list) and depth < _MAX_DEPTH:
        if turns := chat_in(value):
            return chat_view(turns, depth + 1)
        if fields := _fields(value, depth):
            name = value.get("$class", "") if isinstance(value, dict) else ""
            return View("fields", name, _ends([(k, view_of(v, depth + 1)) for k, v in fields]))
    return View("data", written(value, ""))


def needs_layout(value: Any) -> bool:
    """Say whether the value is or holds a chat or media, or holds text of several lines."""
    if isinstance(value, str):
        return content_in(value) is not None
    return bool(media_in(value) or chat_in(value)) or any(
        (isinstance(each, str) and "\n" in each.strip()) or needs_layout(each)
        for _, each in _items(value)
    )


def chat_view(turns: Sequence[Turn], depth: int = 0) -> View:
    return View("chat", parts=_ends([(t.message.role, _turn_view(t, depth)) for t in turns]))


def messages_view(messages: Sequence[Message | None]) -> View:
    return chat_view([Turn(message, [], {}) for message in messages if message])


def _turn_view(turn: Turn, depth: int) -> View:
    message = turn.message
    views = [View("text", message.text)] if message.text else []
    for attachment in turn.attachments:
        # A vendor wraps an image in fields that say nothing more. A tool's result may say more.
        media = [] if message.role == "tool" else list(_media_views(attachment))
        views += media or [view_of(attachment, depth)]
    for call in message.tool_calls:
        arguments = [] if call.arguments in (None, {}) else [("", view_of(call.arguments))]
        views.append(View("call", call.name, tuple(arguments)))
    if turn.details:
        views.append(
            View("details", ", ".join(turn.details), (("", view_of(turn.details, depth)),))
        )
    return View("turn", message.tool or "", tuple(("", view) for view in views or [View("text")]))


def _media_view(value: Any) -> View | None:
    if isinstance(value, str) and (content := content_in(value)):
        spelled_out = Media(content.digest, content.mime, len(content.data))
        return View("media", str(spelled_out), media=spelled_out, source=content.data_url)
    media = media_in(value)
    return View("media", str(media), media=media) if media else None


def _media_views(value: Any) -> Iterator[View]:
    if view := _media_view(value):
        yield view
    for _, each in _items(value):
        yield from _media_views(each)


def _fields(value: dict[str, Any] | list[Any], depth: int) -> list[tuple[str, Any]]:
    """Return the fields to lay out, or nothing where the value reads better as one text."""
    if isinstance(value, list):
        # Passages read better one under another than as quoted strings.
        reads_well = all(isinstance(each, str) for each in value) and len(str(value)) > LINE_WIDTH
    else:
        reads_well = "$type" not in value and "$value" not in value
    is_small = len(value) <= _PLAIN_PARTS and depth < _PLAIN_DEPTH
    return _items(value) if (reads_well and is_small) or needs_layout(value) else []


def _items(value: Any) -> list[tuple[str, Any]]:
    """Return what a container holds, each with its key or its number."""
    match value:
        case {"$type": "dict", "value": list(pairs)} if all(type(p) is list for p in pairs):
            return [(written(key, None), each) for key, each in pairs]
        case {"$type": "tuple" | "set" | "frozenset", "value": held}:
            return _items(held)
        case {"$class": _, "$value": held}:
            return _items(held)
        case dict() if "$type" not in value:
            return [(key, each) for key, each in value.items() if key != "$class"]
        case list():
            return [(str(number), each) for number, each in enumerate(value, 1)]
    return []


def _ends(parts: list[Part]) -> Parts:
    if len(parts) <= MAX_PARTS:
        return tuple(parts)
    gap = View("omitted", f"{len(parts) - MAX_PARTS:,} more are in the row's JSON")
    return (*parts[: MAX_PARTS // 2], ("", gap), *parts[-MAX_PARTS // 2 :])
