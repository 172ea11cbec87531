"""The process behind `--proxy`: loopback ports whose every connection is joined to one with its server.

Bytes pass as they come. Only a request's path, Host and signature, and a redirect back to the server, are rewritten.
The recorder gets a copy afterwards. It is another process, since parsing a large call there would stall every stream.
"""

import asyncio
import base64
import hmac
import itertools
import json
import os
import re
import signal
import socket
import ssl
import struct
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from handoff_trace.integrations.signing import ALGORITHM, signed_again
from handoff_trace.record.guard import warn_once
from handoff_trace.runtime.proxy import LENGTHS, RECORDED_HEADER

# The recorder's answer in an experiment: a head as link.py writes it, and a body.
Verdict = tuple[dict[str, Any], bytes]

_PIECE_BYTES = 2**20
# Of a larger request or response, the recorder is told only that it passed.
_MOST_COPIED_BYTES = 128 * 2**20
# Beside SSL_CERT_FILE and SSL_CERT_DIR, which OpenSSL reads itself.
_CERTIFICATE_VARIABLES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE")
_STRANGER: Verdict = (
    {"status": 403, "headers": {"content-type": "text/plain"}},
    b"handoff-trace: use the whole address in the --proxy variable, with its path.\n",
)
_NO_LINGER = struct.pack("ii", 1, 0)


def main() -> None:
    """Reads its settings from standard input, prints its addresses, and serves until standard input is closed."""
    # Windows sends a Ctrl-C to every process of the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings = json.loads(sys.stdin.buffer.readline())
    servers = [_Server(name, url, via, settings["token"]) for name, (url, via) in settings["servers"].items()]
    recorder = _Recorder(settings)

    async def join(server: _Server, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Or asyncio would print it on the program's standard error.
        with suppress(asyncio.CancelledError):
            await _Connection(server, recorder, reader, writer).serve()

    async def serve() -> None:
        for each in servers:
            await asyncio.start_server(partial(join, each), sock=each.listener, limit=_PIECE_BYTES, backlog=1024)
        variables = {each.name: each.local_url for each in servers}
        print(json.dumps([variables, {each.local: each.origin.decode() for each in servers}]), flush=True)
        await asyncio.to_thread(sys.stdin.buffer.read)

    asyncio.run(serve())


class _Recorder:
    """This end of the connection to link.py. Its thread does the waiting, so that no request does."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        # Whether each request and response must wait for its verdict.
        self.holds: bool = settings["holds"]
        self.ids = itertools.count(1)
        self._socket = socket.create_connection(("127.0.0.1", settings["port"]))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(settings["token"].encode())
        self._answers, self._thread = self._socket.makefile("rb"), ThreadPoolExecutor(1)

    def tell(self, head: Mapping[str, Any], pieces: Sequence[bytes] = ()) -> "Future[Verdict]":
        return self._thread.submit(self._exchange, head, pieces)

    def _exchange(self, head: Mapping[str, Any], pieces: Sequence[bytes]) -> Verdict:
        text = json.dumps(head).encode()
        parts = [LENGTHS.pack(len(text), size := sum(map(len, pieces))) + text, *pieces]
        for part in parts if size > _PIECE_BYTES else [b"".join(parts)]:
            self._socket.sendall(part)
        if not self.holds:
            return {}, b""
        of_head, of_body = LENGTHS.unpack(self._answers.read(LENGTHS.size))
        return json.loads(self._answers.read(of_head)), self._answers.read(of_body)


class _Copy:
    """The content of a request or a response, for the recorder."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.is_lost, self._size = False, 0

    def add(self, piece: bytes) -> None:
        self._size += len(piece)
        self.pieces.append(piece)
        if self._size > _MOST_COPIED_BYTES:
            self.pieces, self.is_lost = [], True


class _Server:
    """The server that one variable named, and the way to it."""

    def __init__(self, name: str, address: str, via: str | None, token: str) -> None:
        """The token, in the path of the variable's new value, keeps other programs on this machine out."""
        url = self._url = urlsplit(address)
        self.name, self._via, self.prefix = name, urlsplit(via) if via else None, f"/{token}".encode()
        login, at, host = url.netloc.rpartition("@")
        self.host = host.encode("idna")
        self.origin = f"{url.scheme}://".encode() + self.host
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.local = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.local_origin = f"http://{self.local}/{token}".encode()
        self.local_url = url._replace(
            scheme="http", netloc=login + at + self.local, path=f"/{token}{url.path}"
        ).geturl()

    def head_for(self, request: h11.Request, head: bytes) -> bytes:
        target = request.target.removeprefix(self.prefix)
        target, more = target if target.startswith(b"/") else b"/" + target, b""
        if self._via and self._url.scheme == "http":
            target, more = self.origin + target, self._login()
        head = re.sub(rb"(?im)^host:.*\n", lambda old: old[0][:5] + b" " + self.host + b"\r\n" + more, head)
        return _without(RECORDED_HEADER, head.replace(request.target, target, 1))

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            return await self._connect()
        except (OSError, EOFError) as error:
            # The program's own connection has been accepted by now, so it cannot be refused in turn.
            warn_once(
                f"--proxy {self.name} cannot reach {self.origin.decode()} ({type(error).__name__}: {error}). "
                "The program sees that as a connection that was reset."
            )
            raise

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        first = self._via or self._url
        reader, writer = await asyncio.open_connection(
            first.hostname,
            _port_of(first),
            ssl=self._trust if first.scheme == "https" else None,
            limit=_PIECE_BYTES,
            happy_eyeballs_delay=0.25,
        )
        if self._via and self._url.scheme == "https":
            place = self.host if self._url.port else self.host + b":443"
            writer.write(b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (place, place, self._login()))
            answer = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r")[0].decode("latin-1")
            if not re.match(r"\S+ 2", answer):
                writer.close()
                raise ConnectionError(f"the proxy at {first.hostname} answered {answer}")
            await writer.start_tls(self._trust, server_hostname=self._url.hostname)
        return reader, writer

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        for path in filter(None, map(os.environ.get, _CERTIFICATE_VARIABLES)):
            with suppress(OSError):
                context.load_verify_locations(path)
        return context

    def _login(self) -> bytes:
        if not (self._via and self._via.username):
            return b""
        login = f"{unquote(self._via.username)}:{unquote(self._via.password or '')}"
        return b"Proxy-Authorization: Basic " + base64.b64encode(login.encode()) + b"\r\n"


def _is_the_programs(port: int, own_port: int, token: bytes) -> bool:
    """Whether the connection from this port is held by a process whose environment has the token. Only Linux tells.

    Many clients keep only the host and port of an address, as `URI.join(base, "/api/chat")` does.
    """
    ends = re.compile(rf"0100007F:{port:04X} \w*0100007F:{own_port:04X}(?: +\S+){{6}} +(\d+)")
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
    links = {f"socket:[{inode}]" for inode in ends.findall(tables)}
    for process in Path("/proc").glob("[0-9]*") if links else ():
        with suppress(OSError):
            if token in (process / "environ").read_bytes() and not links.isdisjoint(_opened_by(process)):
                return True
    return False


def _opened_by(process: Path) -> Iterator[str]:
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            yield str(descriptor.readlink())


def _port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _without(names: str, head: bytes) -> bytes:
    return re.sub(rb"(?im)^(?:%b):.*\n" % names.encode(), b"", head)


def _with(headers: Mapping[str, str], head: bytes) -> bytes:
    for name, value in headers.items():
        head = _without(name, head)[:-2] + f"{name}: {value}\r\n\r\n".encode("latin-1")
    return head


class _Reply:
    """Follows one response as it passes, to know its content and its end."""

    def __init__(self, method: bytes) -> None:
        self._parser = h11.Connection(h11.CLIENT, _PIECE_BYTES)
        self._parser.send(h11.Request(method=method, target="/", headers=[("host", "server")]))
        self._parser.send(h11.EndOfMessage())
        # The id of its request, once the recorder has that.
        self.id = 0
        # The response as it came, while an experiment holds it back.
        self.held: list[bytes] | None = None
        self.status, self._headers, self._copy = 0, dict[str, str](), _Copy()

    def hear(self, piece: bytes) -> bool:
        """Whether the response is whole now. An empty piece is the end of the connection."""
        self._parser.receive_data(piece)
        while not isinstance(event := self._parser.next_event(), type):
            if isinstance(event, h11.Response):
                self.status, self._headers = event.status_code, _headers_of(event)
            elif isinstance(event, h11.Data):
                self._copy.add(event.data)
            elif isinstance(event, h11.EndOfMessage):
                return True
        return False

    def end(self, recorder: _Recorder, failure: str | None = None, *, is_stopped: bool = False) -> "Future[Verdict]":
        kind, encoding = self._headers.get("content-type"), self._headers.get("content-encoding")
        head = {"kind": "response", "id": self.id, "status": self.status, "type": kind, "encoding": encoding}
        ending = {"failure": failure, "isStopped": is_stopped, "isLost": self._copy.is_lost, "endMs": 1e3 * time.time()}
        return recorder.tell(head | ending, self._copy.pieces)


def _headers_of(event: h11.Request | h11.Response) -> dict[str, str]:
    return {name.decode(): value.decode("latin-1") for name, value in event.headers}


class _Connection:
    """One of the program's connections. When either side closes or breaks it, so is the other's."""

    def __init__(
        self, server: _Server, recorder: _Recorder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ):
        self._server, self._recorder, self._reader, self._writer = server, recorder, reader, writer
        self._upstream: asyncio.StreamWriter | None = None
        self._responses: asyncio.Task[None] | None = None
        self._reply: _Reply | None = None
        self._failure: str | None = None

    async def serve(self) -> None:
        try:
            with suppress(OSError, EOFError, asyncio.LimitOverrunError, h11.ProtocolError):
                while await self._pass_request(await self._reader.readuntil(b"\r\n\r\n")):
                    pass
        finally:
            self._end_reply(self._failure or "AbortError: the program hung up", is_stopped=not self._failure)
            if self._responses:
                self._responses.cancel()
            if self._upstream:
                self._upstream.transport.abort()
            self._close()

    @cached_property
    def _is_from_the_program(self) -> bool:
        port, own_port = (self._writer.get_extra_info(end)[1] for end in ("peername", "sockname"))
        return _is_the_programs(port, own_port, self._server.prefix)

    async def _pass_request(self, head: bytes) -> bool:
        """Whether the connection goes on."""
        if head.startswith(b"PRI * HTTP/2"):
            warn_once(
                f"--proxy {self._server.name} speaks HTTP/1.1 only, and the program's client began with HTTP/2, "
                "so its request fails. Set the client to HTTP/1.1. A Node.js program needs no --proxy."
            )
            return False
        parser, start_ms, prefix = h11.Connection(h11.SERVER, _PIECE_BYTES), 1e3 * time.time(), self._server.prefix
        parser.receive_data(head)
        request = parser.next_event()
        if not isinstance(request, h11.Request):
            return False
        if not (hmac.compare_digest(request.target[: len(prefix)], prefix) or self._is_from_the_program):
            return self._give(_STRANGER)
        head, headers, method = self._server.head_for(request, head), _headers_of(request), request.method.decode()
        url = (self._server.origin + request.target.removeprefix(prefix)).decode("latin-1")
        is_ours = RECORDED_HEADER not in headers
        if headers.get("upgrade", "").lower() == "websocket":
            return await self._tunnel(head, url if is_ours else None)
        reply = self._reply = _Reply(request.method)
        waits = self._recorder.holds and is_ours
        # A signature is in the head, and covers the content.
        is_signed = headers.get("authorization", "").startswith(ALGORITHM)
        held: list[bytes] | None = [] if waits or is_signed else None
        if held is None:
            await self._send(head)
        elif "expect" in headers:
            self._writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        copy = await self._pass_content(parser, held)
        if is_ours:
            reply.id = next(self._recorder.ids)
            asked = {"kind": "request", "id": reply.id, "method": method, "url": url, "headers": headers}
            coming = self._recorder.tell(asked | {"startMs": start_ms, "isLost": copy.is_lost}, copy.pieces)
            if self._reply is not reply:
                # The server did not wait for the rest of the request.
                reply.end(self._recorder, self._failure)
        if held is None:
            return not self._failure
        given, edited = await asyncio.wrap_future(coming) if waits else ({}, b"")
        if "status" in given:
            return self._give((given, edited))
        if given.get("isEdited"):
            head = _with({"Content-Length": str(len(edited))}, _without("content-encoding|transfer-encoding", head))
            held = copy.pieces = [edited]
        reply.held = [] if given.get("isModelCall") else None
        signature = signed_again(url, headers | {"host": self._server.host.decode()}, b"".join(copy.pieces), method)
        await self._send(b"".join([_with(signature, head), *held]))
        return not self._failure

    async def _pass_content(self, parser: h11.Connection, held: list[bytes] | None) -> _Copy:
        copy = _Copy()
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                copy.add(event.data)
                continue
            piece = await self._reader.read(_PIECE_BYTES)
            if held is None:
                await self._send(piece)
            else:
                held.append(piece)
            parser.receive_data(piece)
        return copy

    async def _tunnel(self, head: bytes, url: str | None) -> bool:
        if url:
            coming = self._recorder.tell({"kind": "socket", "id": next(self._recorder.ids), "url": url})
            if self._recorder.holds and "status" in (verdict := await asyncio.wrap_future(coming))[0]:
                return self._give(verdict)
        self._reply, piece = None, head
        while piece and not self._failure:
            await self._send(piece)
            piece = b"" if self._failure else await self._reader.read(_PIECE_BYTES)
        return False

    async def _send(self, piece: bytes) -> None:
        """After a failure, the rest of the request is still read, so that the call can be recorded as failed."""
        if self._failure:
            return
        try:
            if not self._upstream:
                reader, self._upstream = await self._server.connect()
                self._responses = asyncio.create_task(self._pass_responses(reader))
            self._upstream.write(piece)
            await self._upstream.drain()
        except (OSError, EOFError) as error:
            self._failure = f"{type(error).__name__}: {error}"

    async def _pass_responses(self, reader: asyncio.StreamReader) -> None:
        try:
            while piece := await reader.read(_PIECE_BYTES):
                await self._pass_piece(piece)
            await self._pass_piece(b"")
        except OSError as error:
            self._failure = f"{type(error).__name__}: {error}"
        self._end_reply()
        self._close()

    async def _pass_piece(self, piece: bytes) -> None:
        if (reply := self._reply) and not reply.status and piece[9:10] == b"3":
            piece = self._redirected(piece)
        if reply and reply.held is not None:
            reply.held.append(piece)
        else:
            self._writer.write(piece)
        try:
            is_whole = reply and reply.hear(piece)
        except h11.ProtocolError as error:
            # The program's client judges the same bytes for itself.
            return self._end_reply(f"{type(error).__name__}: {error}")
        if reply and is_whole:
            self._reply = None
            coming = reply.end(self._recorder) if reply.id else None
            if coming and reply.held is not None:
                verdict = await asyncio.wrap_future(coming)
                self._writer.write(_response_of(verdict) if "status" in verdict[0] else b"".join(reply.held))
        return await self._writer.drain()

    def _redirected(self, piece: bytes) -> bytes:
        """Sent to the server itself, a client would drop its key, since that is another host."""
        head, gap, rest = piece.partition(b"\r\n\r\n")
        here = rb"(?im)^(location: *)(?:%b)?(?=/(?!/))" % re.escape(self._server.origin)
        return re.sub(here, lambda old: old[1] + self._server.local_origin, head) + gap + rest

    def _end_reply(self, failure: str | None = None, *, is_stopped: bool = False) -> None:
        reply, self._reply = self._reply, None
        if reply and reply.id:
            reply.end(self._recorder, failure or self._failure, is_stopped=is_stopped)

    def _give(self, verdict: Verdict) -> bool:
        self._reply = None
        self._writer.write(_response_of(verdict))
        return verdict is not _STRANGER

    def _close(self) -> None:
        if self._failure:
            # A reset, which no client takes for the end of a response.
            with suppress(OSError):
                self._writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        self._writer.close()


def _response_of(verdict: Verdict) -> bytes:
    head, content = verdict
    return _with(head["headers"] | {"content-length": len(content)}, b"HTTP/1.1 %d \r\n\r\n" % head["status"]) + content
