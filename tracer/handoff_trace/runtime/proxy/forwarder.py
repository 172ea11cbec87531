"""`--proxy NAME[=URL]`: a loopback port whose every connection is joined to one with that server.

Bytes pass as they come. Only a request's path and Host, and a redirect back to the server, are rewritten.
"""

import asyncio
import base64
import hmac
import os
import re
import socket
import ssl
import struct
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from handoff_trace.errors import InputError
from handoff_trace.integrations.http.exchange import Served
from handoff_trace.integrations.proxied import PROXIED_VARIABLE
from handoff_trace.runtime.proxy import RECORDED_HEADER
from handoff_trace.runtime.proxy.calls import Call, Calls, Request, Response
from handoff_trace.runtime.proxy.steps import Origin

_PIECE_BYTES = 2**20
# Beside SSL_CERT_FILE and SSL_CERT_DIR, which OpenSSL reads itself.
_CERTIFICATE_VARIABLES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE")
_STRANGER = Served(403, "text/plain", b"handoff-trace: use the whole address in the --proxy variable, with its path.\n")


@contextmanager
def forwarding(proxies: Sequence[str], notes: Path, calls: Calls) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Yields each variable's new value, and by each local "host:port" the origin of its server.

    A token in the value's path keeps other programs on this machine out. It is the name of `notes`, a folder in which
    Python programs note the calls that they have recorded.
    """
    notes.mkdir()
    servers = {name: _Server(name, url, notes) for name, url in map(_address_of, proxies)}
    with ExitStack() as stack:
        listeners = {server: stack.enter_context(server.listen()) for server in servers.values()}
        loop, stop = asyncio.new_event_loop(), asyncio.Event()
        thread = threading.Thread(target=_run, args=(loop, listeners, calls, stop), name="handoff-trace", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, stop.set)
        variables = {name: server.local_url for name, server in servers.items()}
        origins = {server.local: server.origin.decode() for server in servers.values()}
        yield variables | _past_the_proxy() | {PROXIED_VARIABLE: str(notes)}, origins


def _address_of(proxy: str) -> tuple[str, SplitResult]:
    name, is_given, url = proxy.partition("=")
    example = "https://api.openai.com/v1"
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"--proxy takes the name of a variable first, as in --proxy OPENAI_BASE_URL={example}.")
    if not (url := url if is_given else os.environ.get(name, "")):
        raise InputError(f"{name} is not set, so --proxy has nowhere to forward to. Say where: --proxy {name}=URL.")
    with suppress(ValueError):
        if (parts := urlsplit(url.strip())).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return name, parts
    raise InputError(f"The address for {name} is not a whole URL. Give one like this: --proxy {name}={example}.")


def _past_the_proxy() -> dict[str, str]:
    """The user's proxy is the recorder's to use now, and could not reach it."""
    if not urllib.request.getproxies_environment().keys() - {"no"}:
        return {}
    own = {name: os.environ.get(name, os.environ.get(name.swapcase(), "")) for name in ("no_proxy", "NO_PROXY")}
    return {name: hosts if hosts == "*" else f"{hosts},127.0.0.1".lstrip(",") for name, hosts in own.items()}


class _Server:
    """The server that one variable named, and the way to it."""

    def __init__(self, name: str, url: SplitResult, notes: Path) -> None:
        self._url, self.notes, self.prefix = url, notes, f"/{notes.name}".encode()
        self.host = url.netloc.rpartition("@")[2].encode("idna")
        self.origin = f"{url.scheme}://".encode() + self.host
        known = {} if urllib.request.proxy_bypass(self.host.decode()) else urllib.request.getproxies()
        via = known.get(url.scheme) or known.get("all")
        self._via = urlsplit(via if "://" in via else f"http://{via}") if via else None
        if self._via and self._via.scheme not in ("http", "https"):
            raise InputError(
                f"--proxy {name} cannot reach its server through your {self._via.scheme} proxy. "
                f"Set {url.scheme}_proxy to an HTTP proxy, or add {url.hostname} to no_proxy."
            )

    def listen(self) -> socket.socket:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        local = self.local = f"127.0.0.1:{listener.getsockname()[1]}"
        self.local_origin = f"http://{local}".encode() + self.prefix
        login, at, _ = self._url.netloc.rpartition("@")
        path = self.prefix.decode() + self._url.path
        self.local_url = self._url._replace(scheme="http", netloc=login + at + local, path=path).geturl()
        return listener

    def head_for(self, request: h11.Request, head: bytes) -> bytes:
        target = request.target.removeprefix(self.prefix)
        target, more = target if target.startswith(b"/") else b"/" + target, b""
        if self._via and self._url.scheme == "http":
            target, more = self.origin + target, self._login()
        head = re.sub(rb"(?im)^host:.*\n", lambda old: old[0][:5] + b" " + self.host + b"\r\n" + more, head)
        return _without(RECORDED_HEADER, head.replace(request.target, target, 1))

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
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


def _run(
    loop: asyncio.AbstractEventLoop, listeners: dict[_Server, socket.socket], calls: Calls, stop: asyncio.Event
) -> None:
    async def join(server: _Server, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Nothing of the recorder's may reach the program's standard error.
        with suppress(asyncio.CancelledError):
            await _Connection(server, calls, reader, writer).serve()

    async def serve() -> None:
        start = partial(asyncio.start_server, limit=_PIECE_BYTES, backlog=1024)
        started = [await start(partial(join, server), sock=listener) for server, listener in listeners.items()]
        await stop.wait()
        for each in started:
            each.close()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(serve())


class _Reply:
    """Follows one response as it passes, to know its content and its end."""

    def __init__(self, method: bytes) -> None:
        self._parser = h11.Connection(h11.CLIENT, _PIECE_BYTES)
        self._parser.send(h11.Request(method=method, target="/", headers=[("host", "server")]))
        self._parser.send(h11.EndOfMessage())
        self.call: Call | None = None
        # The response as it came, while an experiment holds it back.
        self.held: list[bytes] | None = None
        self.status, self.headers, self._pieces = 0, dict[str, str](), list[bytes]()

    def hear(self, piece: bytes) -> bool:
        """Whether the response is whole now. An empty piece is the end of the connection."""
        self._parser.receive_data(piece)
        while not isinstance(event := self._parser.next_event(), type):
            if isinstance(event, h11.Response):
                self.status, self.headers = event.status_code, _headers_of(event)
            elif isinstance(event, h11.Data) and self.call:
                self._pieces.append(event.data)
            elif isinstance(event, h11.EndOfMessage):
                return True
        return False

    def response(self, failure: str | None = None, *, is_stopped: bool = False) -> Response:
        kind, encoding = self.headers.get("content-type"), self.headers.get("content-encoding")
        return Response(self.status, kind, b"".join(self._pieces), encoding, failure, is_stopped)


def _headers_of(event: h11.Request | h11.Response) -> dict[str, str]:
    return {name.decode(): value.decode("latin-1") for name, value in event.headers}


class _Connection:
    """One of the program's connections. When either side closes or breaks it, so is the other's."""

    def __init__(self, server: _Server, calls: Calls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._server, self._calls, self._reader, self._writer = server, calls, reader, writer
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
        parser, start_ns, prefix = h11.Connection(h11.SERVER, _PIECE_BYTES), time.time_ns(), self._server.prefix
        parser.receive_data(head)
        request = parser.next_event()
        if not isinstance(request, h11.Request):
            return False
        if not (hmac.compare_digest(request.target[: len(prefix)], prefix) or self._is_from_the_program):
            return self._give(_STRANGER)
        head, headers = self._server.head_for(request, head), _headers_of(request)
        url = (self._server.origin + request.target.removeprefix(prefix)).decode("latin-1")
        is_ours = RECORDED_HEADER not in headers
        if "upgrade" in headers and headers["upgrade"].lower() == "websocket":
            return await self._tunnel(head, url if is_ours else None)
        reply = self._reply = _Reply(request.method)
        held = [head] if self._calls.holds and is_ours else None
        if not held:
            await self._send(head)
        content = await self._pass_content(parser, held)
        if is_ours:
            asked = Request(request.method.decode(), url, content, headers, start_ns)
            coming = self._calls.begin(call := Call(asked, Origin(), self._server.notes))
            reply.call = call
            if self._reply is not reply:
                # The server did not wait for the rest of the request.
                self._calls.finish(call, reply.response(self._failure))
        if held:
            verdict = await asyncio.wrap_future(coming)
            if verdict.served:
                return self._give(verdict.served)
            if verdict.edited is not None:
                head = _without("content-length|content-encoding|transfer-encoding|expect", head)
                held = [head[:-2] + b"Content-Length: %d\r\n\r\n" % len(verdict.edited), verdict.edited]
            reply.held = [] if verdict.is_model_call else None
            await self._send(b"".join(held))
        return not self._failure

    async def _pass_content(self, parser: h11.Connection, held: list[bytes] | None) -> bytes:
        pieces = []
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                pieces.append(event.data)
                continue
            piece = await self._reader.read(_PIECE_BYTES)
            if held:
                held.append(piece)
            else:
                await self._send(piece)
            parser.receive_data(piece)
        return b"".join(pieces)

    async def _tunnel(self, head: bytes, url: str | None) -> bool:
        if url:
            coming = self._calls.open_socket(url, Origin())
            if self._calls.holds and (served := (await asyncio.wrap_future(coming)).served):
                return self._give(served)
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
            coming = self._calls.finish(reply.call, reply.response()) if reply.call else None
            if coming and reply.held is not None:
                served = (await asyncio.wrap_future(coming)).served
                self._writer.write(_response_of(served) if served else b"".join(reply.held))
        return await self._writer.drain()

    def _redirected(self, piece: bytes) -> bytes:
        """Sent to the server itself, a client would drop its key, since that is another host."""
        head, gap, rest = piece.partition(b"\r\n\r\n")
        here = rb"(?im)^(location: *)(?:%b)?(?=/(?!/))" % re.escape(self._server.origin)
        return re.sub(here, lambda old: old[1] + self._server.local_origin, head) + gap + rest

    def _end_reply(self, failure: str | None = None, *, is_stopped: bool = False) -> None:
        reply, self._reply = self._reply, None
        if reply and reply.call:
            self._calls.finish(reply.call, reply.response(failure or self._failure, is_stopped=is_stopped))

    def _give(self, served: Served) -> bool:
        self._reply = None
        self._writer.write(_response_of(served))
        return served is not _STRANGER

    def _close(self) -> None:
        if self._failure:
            # A reset, which no client takes for the end of a response.
            with suppress(OSError):
                self._writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        self._writer.close()


_NO_LINGER = struct.pack("ii", 1, 0)


def _response_of(served: Served) -> bytes:
    head = f"HTTP/1.1 {served.status} \r\nContent-Type: {served.content_type}\r\nContent-Length: {len(served.content)}"
    return f"{head}\r\n\r\n".encode() + served.content
