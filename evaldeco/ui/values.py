"""Decode users' stored values, and put them into text of a length that suits a page."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from evaldeco.records.media import MEDIA_MARK
from evaldeco.reports.wording import cut_middle, value_text
from evaldeco.ui.chats import chat_in
from evaldeco.ui.notation import on_one_line, written

TEXT_LIMIT = 20_000
"""This many characters are shown of one text."""
_DECODED_BYTES = 500_000
_CHAT_OR_MEDIA = re.compile(rb'"(?:role|content|parts)":|' + re.escape(MEDIA_MARK))
_HALF_A_WORD_AT_END = re.compile(r" \S{0,10}$")
_HALF_A_WORD_AT_START = re.compile(r"^\S{0,10} ")


def decoded(value: Raw | None) -> Any:
    """Decode a value. A huge one stays one text, unless it may hold a chat or media."""
    if not value:
        return None
    if len(value) > _DECODED_BYTES and not _CHAT_OR_MEDIA.search(bytes(value)):
        return value_text(value)
    return msgspec.json.decode(value)


def limited(text: str, limit: int = TEXT_LIMIT) -> str:
    if len(text) <= limit:
        return text
    gap = f"\n[… {len(text) - limit:,} characters left out …]\n"
    return text[: limit // 2] + gap + text[-limit // 2 :]


def text_of(value: Any, limit: int = TEXT_LIMIT) -> str:
    """Return text as it is, and data over as many lines as it needs."""
    return limited(value if isinstance(value, str) else written(value, ""), limit)


def preview(value: Any, length: int) -> str:
    """Return one line, cut in the middle. A chat is known by its last turn."""
    if turns := chat_in(value):
        last = turns[-1].message
        calls = [f"{call.name}({written(call.arguments, None)})" for call in last.tool_calls]
        value = last.text or ", ".join(calls) or turns[-1].attachments or last.role
    if isinstance(value, dict) and value and not _is_tagged(value):
        text = " · ".join(f"{key}: {preview(each, length)}" for key, each in value.items())
    else:
        text = on_one_line(value)
    line = " ".join(cut_middle(text, 4 * length).split())
    if len(line) <= length:
        return line
    start, end = line[: length // 2], line[-length // 2 :]
    return f"{_HALF_A_WORD_AT_END.sub('', start)} … {_HALF_A_WORD_AT_START.sub('', end)}"


def _is_tagged(value: dict[str, Any]) -> bool:
    return "$type" in value or "$class" in value
