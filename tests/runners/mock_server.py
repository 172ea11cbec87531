"""A mock model server on loopback, speaking enough of Ollama's and OpenAI's protocols to fail in chosen ways."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from handoff_runners.models import server as model_server


@dataclass
class Raw:
    """A response given as it is. With no status, the connection is dropped."""

    status: int | None
    body: object = ""
    delay: float = 0


class MockServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = ["tiny", "llama3.2:3b"]
        # From a request's body to the reply's text, its message as a dict, or a Raw.
        self.reply = lambda body: "ok"
        self.counts = {"prompt_eval_count": 20, "eval_count": 5}
        self.chats = []
        self.headers = []

    def in_turn(self, *replies):
        self.reply = lambda body: replies[min(len(self.chats), len(replies)) - 1]

    def handle_error(self, request, client_address):
        """A client that timed out has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self._send(Raw(200, {"models": [{"model": m, "name": m, "context_length": 64} for m in self.server.models]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body["model"] not in self.server.models:
            return self._send(Raw(404, {"error": "model not found"}))
        if self.path == "/api/show":
            return self._send(Raw(200, {"model_info": {}}))
        self.server.chats.append(body)
        self.server.headers.append(self.headers)
        reply = self.server.reply(body)
        if isinstance(reply, Raw):
            return self._send(reply)
        message = {"role": "assistant"} | (reply if isinstance(reply, dict) else {"content": reply})
        if self.path.endswith("/chat/completions"):
            usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            return self._send(Raw(200, {"id": "1", "model": body["model"], "choices": [choice], "usage": usage}))
        said = {"response": message["content"]} if self.path == "/api/generate" else {"message": message}
        counts = self.server.counts
        return self._send(Raw(200, {"model": body["model"], "done": True, "done_reason": "stop"} | said | counts))

    def _send(self, raw):
        time.sleep(raw.delay)
        if raw.status is None:
            self.close_connection = True
            return
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def running(mock):
    with mock:
        threading.Thread(target=mock.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def server(monkeypatch):
    with running(MockServer()) as mock:
        monkeypatch.setenv("OLLAMA_HOST", mock.url)
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        monkeypatch.setattr(model_server, "RETRY_PAUSES_S", (0, 0))
        yield mock


def stop(server):
    """Leave nothing listening at the server's address."""
    server.shutdown()
    server.server_close()
