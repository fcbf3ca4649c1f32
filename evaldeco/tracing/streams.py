"""Put a streamed reply together into the body that the same call would have had unstreamed.

Each `join_` function returns that body, and whether the stream reached its proper end.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

Json = dict[str, Any]

JSON = "application/json"
SERVER_EVENTS = "text/event-stream"
AWS_EVENTS = "application/vnd.amazon.eventstream"

_DONE: Json = {"done": True}
_DATA_LINE = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
_AWS_EVENT_TYPE = re.compile(rb":event-type\x07(..)", re.DOTALL)


def content_type_of(body: bytes) -> str:
    """Tell a reply's framing from its first byte, since no header is kept."""
    first = body[:100].lstrip()[:1]
    if first == b"\0":
        return AWS_EVENTS
    return JSON if first in (b"{", b"[") else SERVER_EVENTS


def server_events(body: bytes) -> Iterator[Json]:
    """Yield the JSON of each server-sent event. One that was cut short is left out."""
    for event in re.split(rb"\r?\n\r?\n", body):
        data = b"\n".join(_DATA_LINE.findall(event))
        with suppress(msgspec.DecodeError):
            yield _DONE if data.startswith(b"[DONE]") else msgspec.json.decode(data, type=Json)


def aws_events(body: bytes) -> Iterator[Json]:
    """Yield each frame of an AWS event stream as {event type: payload}."""
    start = 0
    while start + 12 <= len(body):
        length, header_length = struct.unpack_from(">II", body, start)
        if length < 16 or start + length > len(body):
            return
        headers = body[start + 12 : start + 12 + header_length]
        name = "error"
        if found := _AWS_EVENT_TYPE.search(headers):
            name = headers[found.end() :][: int.from_bytes(found[1])].decode()
        yield {name: msgspec.json.decode(body[start + 12 + header_length : start + length - 4])}
        start += length


def join_chat(events: list[Json]) -> tuple[Json, bool]:
    body: Json = {}
    texts: list[str] = []
    calls: list[Json] = []
    for event in events:
        body.update((key, value) for key, value in event.items() if value)
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            text = delta.get("content") or delta.get("refusal")
            texts.append(text if isinstance(text, str) else "")
            for piece in delta.get("tool_calls") or ():
                _add_to_tool_call(calls, piece)
    message = {"role": "assistant", "content": "".join(texts), "tool_calls": calls}
    return {**body, "choices": [{"message": message}]}, _DONE in events[-1:]


def _add_to_tool_call(calls: list[Json], piece: Json) -> None:
    index, id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
    call = next((each for each in reversed(calls) if each["index"] == index), None)
    # Some compatible servers give every call the same index, or none. A new id is a new call.
    if call is None or (function.get("name") and id and id != call["id"]):
        call = {"type": "function_call", "index": index, "id": id, "name": "", "arguments": ""}
        calls.append(call)
    call["name"] = function.get("name") or call["name"]
    call["arguments"] += function.get("arguments") or ""


def join_responses(events: list[Json]) -> tuple[Json, bool]:
    body: Json = next((each["response"] for each in reversed(events) if "response" in each), {})
    items = [each["item"] for each in events if each.get("type") == "response.output_item.done"]
    ended = body.get("status") in ("completed", "incomplete")
    return {**body, "output": body.get("output") or items}, ended


def join_anthropic(events: list[Json]) -> tuple[Json, bool]:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                body = message
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = block
            case {"index": index, "delta": {"text": text}}:
                blocks[index]["text"] += text
            case {"index": index, "delta": {"partial_json": text}}:
                blocks[index]["input"] = (blocks[index].get("input") or "") + text
            case {"type": "message_delta", "usage": usage}:
                counts = {name: count for name, count in usage.items() if count is not None}
                body["usage"] = body.get("usage", {}) | counts
    kinds = {event.get("type") for event in events}
    if "message_delta" not in kinds:  # The first event's count of the output is a placeholder.
        body.pop("usage", None)
    return {**body, "content": list(blocks.values())}, "message_stop" in kinds


def join_gemini(events: list[Json]) -> tuple[Json, bool]:
    body: Json = {}
    parts: list[Json] = []
    ended = False
    for event in events:
        body |= event
        for candidate in event.get("candidates", ())[:1]:
            ended = ended or "finishReason" in candidate
            for part in candidate.get("content", {}).get("parts", ()):
                if parts and _is_answer_text(part) and _is_answer_text(parts[-1]):
                    parts[-1]["text"] += part["text"]
                else:
                    parts.append(part)
    return {**body, "candidates": [{"content": {"role": "model", "parts": parts}}]}, ended


def _is_answer_text(part: Json) -> bool:
    return "text" in part and not part.get("thought")


def join_converse(events: list[Json]) -> tuple[Json, bool]:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": tool}}}:
                blocks[index] = {"toolUse": {**tool, "input": ""}}
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": tool}}}:
                blocks[index]["toolUse"]["input"] += tool["input"]
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"text": text}}}:
                blocks.setdefault(index, {"text": ""})["text"] += text
            case {"metadata": metadata}:
                body = metadata
    message = {"role": "assistant", "content": list(blocks.values())}
    return {**body, "output": {"message": message}}, bool(body)
