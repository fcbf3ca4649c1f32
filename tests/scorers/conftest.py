import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            {"headers": self.headers, "time": time.monotonic(), **json.loads(body or "{}")}
        )
        script = self.server.script
        status, headers, reply = script.pop(0) if len(script) > 1 else script[0]
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """An OpenAI-compatible server that plays a script, and repeats its last step."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.script = []

    def will_say(self, text, usage=True):
        reply = {"model": "gpt-4o", "choices": [{"message": {"content": text}}]}
        counts = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100}} if usage else {}
        self.script.append((200, {}, reply | counts))

    def will_send(self, body):
        self.script.append((200, {}, body))

    def will_fail(self, status, message="no", retry_after="0.01"):
        self.script.append((status, {"Retry-After": retry_after}, {"error": {"message": message}}))


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
