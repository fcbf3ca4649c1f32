"""A loopback server that speaks each vendor's API, and logs what it was asked and what it said.

It calls the tool `refund` when that is offered and has not answered yet. Otherwise its reply is a
hash of the request, so any change to a request changes the reply.
"""

import gzip
import json
import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

TOOL_RESULT = "refund done"


class Answer(NamedTuple):
    row: str | None
    """The request's mention of a row, such as "row-7"."""
    model: str
    input_tokens: int
    output_tokens: int
    text: str
    arguments: dict | None
    """The arguments of its call to `refund`, if it makes one."""
    id: str
    request: dict


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = []
        self.aliases = {}
        """A model that is asked for by one of these names answers under another."""
        self.refusals = 0
        """So many of the next requests get a 429."""
        self.between_chunks = lambda: None
        self.say = lambda request, digest: f"reply {digest:08x}"
        self._numbers = count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *raised):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may hang up in the middle of a stream."""

    def answer(self, path, body, headers):
        request, text = json.loads(body), body.decode()
        digest = zlib.crc32(body + headers.get("x-variant", "").encode())
        row = found[0] if (found := re.search(r"row-\d+", text)) else None
        named = re.search(r"/models?/([^/:]+)", path)
        model = request.get("model") or named[1].replace("%3A", ":")
        uses_tool = '"refund"' in text and TOOL_RESULT not in text
        answer = Answer(
            row=row,
            model=self.aliases.get(model, model),
            input_tokens=len(body) // 4 + digest % 50,
            output_tokens=0 if path.endswith("/embeddings") else 1 + digest % 90,
            text="" if uses_tool else self.say(request, digest),
            arguments={"order": row} if uses_tool else None,
            id=f"id{next(self._numbers)}",
            request=request,
        )
        self.log.append(answer)
        return answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0]
        if self.server.refusals:
            self.server.refusals -= 1
            return self.send_whole({"error": {"message": "slow down"}}, status=429)
        vendor = next((each for end, each in VENDORS.items() if re.search(end, path)), None)
        if vendor is None:
            return self.send_whole({"other": "traffic", "number": next(self.server._numbers)})
        answer = self.server.answer(path, body, self.headers)
        whole, events = vendor(answer)
        if path.endswith("-stream"):
            return self.send_chunks("application/vnd.amazon.eventstream", map(aws_frame, events))
        if answer.request.get("stream") or ":stream" in path:
            return self.send_chunks("text/event-stream", map(server_event, events))
        return self.send_whole(whole)

    def send_whole(self, data, status=200):
        content = json.dumps(data).encode()
        self.send_response(status)
        if "gzip" in self.headers.get("accept-encoding", ""):
            content = gzip.compress(content)
            self.send_header("content-encoding", "gzip")
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.send_header("retry-after-ms", "1")
        self.send_header("set-cookie", "session=hush")
        self.end_headers()
        self.wfile.write(content)

    def send_chunks(self, content_type, chunks):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.server.between_chunks()
        self.wfile.write(b"0\r\n\r\n")


def server_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def aws_frame(event):
    [(name, payload)] = event.items()
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    content = json.dumps(payload).encode()
    frame = struct.pack(">II", len(headers) + len(content) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def halves(answer):
    text = json.dumps(answer.arguments) if answer.arguments else answer.text
    return text[:4], text[4:]


def chat(a):
    usage = {"prompt_tokens": a.input_tokens, "completion_tokens": a.output_tokens}
    usage["total_tokens"] = a.input_tokens + a.output_tokens
    head = {"id": a.id, "model": a.model, "created": 1}
    first, rest = halves(a)
    if a.arguments:
        call = {"id": f"call_{a.row}", "type": "function"}
        whole = call | {"function": {"name": "refund", "arguments": first + rest}}
        message, reason = {"content": None, "tool_calls": [whole]}, "tool_calls"
        opening = call | {"index": 0, "function": {"name": "refund", "arguments": first}}
        closing = {"index": 0, "function": {"arguments": rest}}
        deltas = [{"role": "assistant", "tool_calls": [opening]}, {"tool_calls": [closing]}]
    else:
        message, reason = {"content": a.text}, "stop"
        deltas = [{"role": "assistant", "content": first}, {"content": rest}]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": reason})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice]} for choice in choices]
    if a.request.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def responses(a):
    item = {"id": f"item_{a.row}", "status": "completed"}
    if a.arguments:
        item |= {"type": "function_call", "call_id": f"call_{a.row}", "name": "refund"}
        item["arguments"], kind, empty = (
            json.dumps(a.arguments),
            "function_call_arguments",
            {"arguments": ""},
        )
    else:
        text = {"type": "output_text", "text": a.text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
        kind, empty = "output_text", {"content": [text | {"text": ""}]}
    usage = {
        "input_tokens": a.input_tokens,
        "output_tokens": a.output_tokens,
        "total_tokens": a.input_tokens + a.output_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": a.id, "object": "response", "created_at": 1, "model": a.model, "tools": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    whole = head | {"status": "completed", "output": [item], "usage": usage}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
        *({"type": f"response.{kind}.delta", "delta": half, **place} for half in halves(a)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def embeddings(a):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, a.input_tokens / 1000]}]
    usage = {"prompt_tokens": a.input_tokens, "total_tokens": a.input_tokens}
    return {"object": "list", "model": a.model, "data": data, "usage": usage}, []


def anthropic(a):
    if a.arguments:
        block = {"type": "tool_use", "id": f"call_{a.row}", "name": "refund", "input": a.arguments}
        empty, reason = {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(a)]
    else:
        block, empty, reason = {"type": "text", "text": a.text}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in halves(a)]
    head = {"id": a.id, "type": "message", "role": "assistant", "model": a.model}
    usage = {"input_tokens": a.input_tokens, "output_tokens": a.output_tokens}
    opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    closing = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": a.output_tokens}}
    return head | {"content": [block], "stop_reason": reason, "usage": usage}, [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **closing},
        {"type": "message_stop"},
    ]


def gemini(a):
    def body(part, **ending):
        usage = {"promptTokenCount": a.input_tokens, "candidatesTokenCount": 1}
        if ending:
            usage["thoughtsTokenCount"] = a.output_tokens - 1
        candidate = {"content": {"role": "model", "parts": [part]}, **ending}
        head = {"modelVersion": a.model, "responseId": a.id}
        return head | {"candidates": [candidate], "usageMetadata": usage}

    if a.arguments:
        whole = body({"functionCall": {"name": "refund", "args": a.arguments}}, finishReason="STOP")
        return whole, [whole]
    first, rest = halves(a)
    events = [body({"text": first}), body({"text": rest}, finishReason="STOP")]
    return body({"text": a.text}, finishReason="STOP"), events


def converse(a):
    at, events = {"contentBlockIndex": 0}, [{"messageStart": {"role": "assistant"}}]
    if a.arguments:
        tool = {"toolUseId": f"call_{a.row}", "name": "refund"}
        block, reason = {"toolUse": tool | {"input": a.arguments}}, "tool_use"
        events.append({"contentBlockStart": at | {"start": {"toolUse": tool}}})
        deltas = [{"toolUse": {"input": half}} for half in halves(a)]
    else:
        block, reason, deltas = {"text": a.text}, "end_turn", [{"text": h} for h in halves(a)]
    usage = {"inputTokens": a.input_tokens, "outputTokens": a.output_tokens}
    usage["totalTokens"] = a.input_tokens + a.output_tokens
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    events += [{"contentBlockDelta": at | {"delta": delta}} for delta in deltas]
    events += [{"contentBlockStop": at}, {"messageStop": {"stopReason": reason}}]
    message = {"role": "assistant", "content": [block]}
    whole = {"output": {"message": message}, "stopReason": reason, **metadata}
    return whole, [*events, {"metadata": metadata}]


VENDORS = {
    "/chat/completions$": chat,
    "/v1/responses$": responses,
    "/embeddings$": embeddings,
    "/v1/messages$": anthropic,
    "enerateContent$": gemini,
    "/converse(-stream)?$": converse,
}
