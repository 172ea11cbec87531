"""What another process tells of its requests. The other end is node/link.cjs, or forwarder.py."""

import hmac
import json
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from handoff_trace.runtime.proxy import LENGTHS
from handoff_trace.runtime.proxy.calls import Call, Calls, Request, Response, Verdict
from handoff_trace.runtime.proxy.javascript import Frame
from handoff_trace.runtime.proxy.steps import Origin

# Once the command has ended, a process that it left behind is not waited for past this much silence.
_SILENCE_SECONDS = 0.25
_KEPT_ORIGINS = 10_000
_LOST = "too large, or came too fast, to be copied"


class Link(threading.Thread):
    def __init__(self, connection: socket.socket, token: str, calls: Calls, ended: threading.Event) -> None:
        super().__init__(name="handoff-trace link", daemon=True)
        self._connection, self._token, self._calls, self._ended = connection, token.encode(), calls, ended
        self._open: dict[int, Call] = {}
        self._origins: dict[int, Origin] = {}
        # How many more messages are read once the command has ended, should a process go on sending.
        self._last_messages = 10_000

    def run(self) -> None:
        with self._connection, suppress(OSError, EOFError):
            self._connection.settimeout(_SILENCE_SECONDS)
            if hmac.compare_digest(self._read(len(self._token)), self._token):
                while self._last_messages:
                    of_head, of_body = LENGTHS.unpack(self._read(LENGTHS.size))
                    self._take(json.loads(self._read(of_head)), self._read(of_body))
                    self._last_messages -= self._ended.is_set()
        for call in self._open.values():
            self._calls.finish(call, Response(is_stopped=True))

    def _read(self, size: int) -> bytes:
        content, at = memoryview(bytearray(size)), 0
        while at < size:
            try:
                if not (count := self._connection.recv_into(content[at:])):
                    raise EOFError
                at += count
            except TimeoutError:
                if self._ended.is_set():
                    raise
        return bytes(content)

    def _take(self, head: dict[str, Any], body: bytes) -> None:
        after = self._origins.get(head.get("after", 0))
        if head["kind"] == "socket":
            self._answer(head["id"], self._calls.open_socket(head["url"], Origin((), after)))
        elif head["kind"] == "request":
            if head.get("isLost"):
                self._calls.note_unseen(f"requests that were {_LOST}")
            if "variables" in head:
                self._calls.learn(head["variables"])
            origin = Origin([Frame(**frame) for frame in head.get("frames", ())], after)
            self._origins[head["id"]] = origin
            self._origins.pop(head["id"] - _KEPT_ORIGINS, None)
            headers = {name: str(value) for name, value in head["headers"].items() if not name.startswith(":")}
            request = Request(head["method"], head["url"], body, headers, _ns(head["startMs"]))
            call = self._open[head["id"]] = Call(request, origin, is_forwarded="frames" not in head)
            self._answer(head["id"], self._calls.begin(call))
        elif ended := self._open.pop(head["id"], None):
            response = Response(
                head.get("status", 0),
                head.get("type"),
                body,
                head.get("encoding"),
                f"NotRecorded: the reply was {_LOST}" if head.get("isLost") else head.get("failure"),
                head.get("isStopped", False),
                _ns(head["endMs"]),
            )
            self._answer(head["id"], self._calls.finish(ended, response))
        else:
            self._answer(head["id"], None)

    def _answer(self, number: int, coming: "Future[Verdict] | None") -> None:
        if not self._calls.holds:
            return
        verdict = coming.result() if coming else Verdict()
        head: dict[str, Any] = {
            "id": number,
            "isModelCall": verdict.is_model_call,
            "isEdited": verdict.edited is not None,
            "headers": verdict.edited_headers,
        }
        if served := verdict.served:
            head |= {"status": served.status, "headers": {"content-type": served.content_type}}
        if served or not verdict.is_model_call:
            self._open.pop(number, None)
        text, body = json.dumps(head).encode(), served.content if served else verdict.edited or b""
        self._connection.settimeout(None)
        self._connection.sendall(LENGTHS.pack(len(text), len(body)) + text + body)
        self._connection.settimeout(_SILENCE_SECONDS)


def _ns(milliseconds: float) -> int:
    return int(milliseconds * 1e6)
