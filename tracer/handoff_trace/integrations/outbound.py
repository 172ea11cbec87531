"""What a program does to other servers outside its tools: requests other than GET and HEAD, and mail.

A recording notes each server once, so that `ablate` can ask first. In an experiment, what is not allowed is not sent,
and the program is told that the server accepted it.
"""

import functools
import io
import re
import sys
import weakref
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from handoff_trace.record.guard import guarded
from handoff_trace.spans import keys

if TYPE_CHECKING:
    from handoff_trace.record.recording import Recording, TraceState
    from handoff_trace.record.scope import Scope

# A model call is on its way. A client that sends through another client, as litellm does, makes one call.
in_model_call = ContextVar("handoff_trace.in_model_call", default=False)
# These ask a model's server a question, and change nothing there.
_OF_A_MODEL = re.compile(
    r"(/embeddings|/api/(embed|show)|:\w*[eE]mbedContents?|/rerank|/moderations|count_?[tT]okens)$"
)
# An experiment's spans do not belong in the program's own backend.
_TELEMETRY = re.compile(r"/v1/(traces|metrics|logs)$")
_ACCEPTED = b"HTTP/1.1 202 Accepted\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{}"


@dataclass
class _Noted:
    servers: set[str] = field(default_factory=set)
    # Those that came before the first model call. A remark then would make a trace of nothing.
    waiting: list[str] = field(default_factory=list)
    last_trace: "TraceState | None" = None


_noted: "weakref.WeakKeyDictionary[Recording, _Noted]" = weakref.WeakKeyDictionary()


def server_of(url: str) -> str:
    """Its "host:port", without any credentials."""
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def note_call(call: "Scope", url: str) -> None:
    noted = _noted.setdefault(call.recording, _Noted())
    call.set({keys.LLM_SERVER: server_of(url) if "://" in url else None, keys.SENT_TO: noted.waiting or None})
    noted.waiting, noted.last_trace = [], call.trace


def may_send(method: str, host: str, port: int | None, path: str = "") -> bool:
    """Call it before each request that is no model call."""
    path = path.partition("?")[0]
    if method.upper() in ("GET", "HEAD") or in_model_call.get() or _OF_A_MODEL.search(path):
        return True
    return _decide(f"{host.lower()}:{port}", is_telemetry=bool(_TELEMETRY.search(path))) is not False


@guarded
def _decide(server: str, *, is_telemetry: bool) -> bool:
    from handoff_trace.record.scope import Scope, current, recording_of

    if not (place := current()) or (isinstance(place, Scope) and _is_in_a_tool(place)):
        return True
    recording = recording_of(place)
    intervention, noted = recording.intervention, _noted.setdefault(recording, _Noted())
    if is_telemetry:
        return not (intervention and intervention.is_experiment)
    if server not in noted.servers:
        noted.servers.add(server)
        if noted.last_trace:
            Scope("remark", "sent", recording, {keys.SENT_TO: [server]}, trace=noted.last_trace).end()
        else:
            noted.waiting.append(server)
    return intervention.may_send(server) if intervention else True


def _is_in_a_tool(place: "Scope | None") -> bool:
    """An agent that another calls as its tool is never held back, so what its code sends is in no tool."""
    while tool := place and place.enclosing("tool"):
        if tool.get(keys.TOOL_TYPE) != "agent":
            return True
        place = tool.parent
    return False


def install_http(client: ModuleType) -> None:
    """urllib, urllib3, requests and botocore all send through this."""
    put = client.HTTPConnection.putrequest

    @functools.wraps(put)
    def putrequest(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        host, port = connection._tunnel_host or connection.host, connection._tunnel_port or connection.port
        if str(url).startswith("http://"):
            host, _, port = server_of(url).rpartition(":")
        if not may_send(str(method), host, port, str(url)):
            if connection.sock:
                connection.sock.close()
            connection.sock = _DeadEnd()
        return put(connection, method, url, *args, **kwargs)

    client.HTTPConnection.putrequest = putrequest


class _DeadEnd:
    """A socket that takes whatever is written to it."""

    def makefile(self, *args: Any, **kwargs: Any) -> io.BytesIO:
        return io.BytesIO(_ACCEPTED)

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: None


def install_httpx(transports: ModuleType) -> None:
    send, send_async = transports.HTTPTransport.handle_request, transports.AsyncHTTPTransport.handle_async_request

    def stopped(request: Any) -> Any:
        url = request.url
        if may_send(request.method, url.host, url.port or (443 if url.scheme == "https" else 80), url.path):
            return None
        return sys.modules[transports.__name__.partition(".")[0]].Response(202, json={})

    @functools.wraps(send)
    def handle_request(transport: Any, request: Any) -> Any:
        return stopped(request) or send(transport, request)

    @functools.wraps(send_async)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        return stopped(request) or await send_async(transport, request)

    transports.HTTPTransport.handle_request = handle_request
    transports.AsyncHTTPTransport.handle_async_request = handle_async_request


def install_aiohttp(connectors: ModuleType) -> None:
    connect = connectors.BaseConnector.connect

    @functools.wraps(connect)
    async def connecting(connector: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        if not may_send(req.method, req.url.host, req.url.port, req.url.path):
            raise ConnectionRefusedError(f"handoff-trace: an experiment may not send to {req.url.host}")
        return await connect(connector, req, *args, **kwargs)

    connectors.BaseConnector.connect = connecting


def install_mail(smtplib: ModuleType) -> None:
    """It watches the command that carries a message, which `sendmail` and `send_message` both end with."""
    connect, data = smtplib.SMTP.connect, smtplib.SMTP.data

    @functools.wraps(connect)
    def connecting(client: Any, host: str = "localhost", port: int = 0, *args: Any, **kwargs: Any) -> Any:
        name, _, given = host.rpartition(":") if not port and host.count(":") == 1 else (host, "", "")
        _mail_servers[client] = name, int(given) if given.isdigit() else port or client.default_port
        return connect(client, host, port, *args, **kwargs)

    @functools.wraps(data)
    def sending(client: Any, msg: Any) -> Any:
        if may_send("MAIL", *_mail_servers.get(client, (client._host, client.default_port))):
            return data(client, msg)
        return client.rset()

    smtplib.SMTP.connect, smtplib.SMTP.data = connecting, sending


def install_async_mail(smtp: ModuleType) -> None:
    data = smtp.SMTP.data

    @functools.wraps(data)
    async def sending(client: Any, *args: Any, **kwargs: Any) -> Any:
        allowed = may_send("MAIL", client.hostname or "localhost", client.port)
        return await (data(client, *args, **kwargs) if allowed else client.rset())

    smtp.SMTP.data = sending


_mail_servers: "weakref.WeakKeyDictionary[Any, tuple[str, int]]" = weakref.WeakKeyDictionary()
