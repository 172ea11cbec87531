"""Model calls that cannot be recorded. Each leaves a remark, by which reports count and name them under "Not seen"."""

import functools
import os
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from handoff_trace.integrations.outbound import in_model_call
from handoff_trace.providers import kept
from handoff_trace.providers.unread import unread_call, unread_method, unread_socket
from handoff_trace.record.calls import is_call
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Scope, current, last_trace, recording_of
from handoff_trace.spans import keys

_ASKED, _GIVEN = "_handoff_trace_asked", "_handoff_trace_given"
# libcurl's numbers: HTTPGET; then URL, POSTFIELDS, COPYPOSTFIELDS, READDATA and READFUNCTION.
_CURL_GET = 80
_CURL_OPTIONS = {10002: "url"} | dict.fromkeys((_CURL_GET, 10015, 10165, 10009, 20012), "body")
# A request passes through several layers of clients, and counts once.
_latest_body: ContextVar[object] = ContextVar("handoff_trace.latest_body", default=None)
_GRPC_CALLS = ("UnaryUnary", "UnaryStream")


@guarded
def note_request(method: str, url: str, content: Callable[[], bytes | str | None]) -> None:
    """Leave a remark if this request, which no provider reads, looks like a model call."""
    if method == "POST" and current():
        kept.note_post(url, content)
        _note(unread_call(url, content))
        _latest_body.set(content())
    elif url.startswith(("ws://", "wss://")):
        note_socket(url)


@guarded
def note_socket(url: str) -> None:
    _note(unread_socket(url))


def _note(phrase: str | None) -> None:
    # A framework's hook or the user's mark may have recorded the call already.
    if phrase and (place := current()) and not is_call(place) and not in_model_call.get():
        trace = last_trace(recording_of(place))
        Scope("remark", "unread call", place, {keys.UNSEEN: [phrase]}, loose=True, trace=trace).end()


def install_http(client: ModuleType) -> None:
    client.HTTPConnection.request = _noting_bodies(client.HTTPConnection.request)


def install_urllib3(pools: ModuleType) -> None:
    pools.HTTPConnectionPool.urlopen = _noting_bodies(pools.HTTPConnectionPool.urlopen)


def _noting_bodies(send: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a request method of http.client or urllib3, for a program that calls one directly."""

    @functools.wraps(send)
    def sending(connection: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        is_new = isinstance(body, bytes | str) and not in_model_call.get() and body is not _latest_body.get()
        if is_new and isinstance(url, str):
            note_request(method, url if "://" in url else f"http://{connection.host}{url}", lambda: body)
        return send(connection, method, url, body, *args, **kwargs)

    return sending


@guarded
def _note_message(connection: object, url: Callable[[], str], data: bytes | str) -> None:
    """One connection may carry many calls. Where a server answers speech unasked, it counts as one."""
    asks = '"response.create"' in data if isinstance(data, str) else b'"response.create"' in data
    asked = getattr(connection, _ASKED, None)
    setattr(connection, _ASKED, asks or bool(asked))
    if asked is None or (asks and asked):
        note_socket(url())


def install_websockets(client: ModuleType) -> None:
    """Its asynchronous and its threaded client both write through this class."""
    send_text = client.ClientProtocol.send_text

    @functools.wraps(send_text)
    def sending(protocol: Any, data: bytes, *args: Any, **kwargs: Any) -> Any:
        _note_message(
            protocol, lambda: "ws://{0.host}{0.path}".format(getattr(protocol, "uri", None) or protocol.wsuri), data
        )
        return send_text(protocol, data, *args, **kwargs)

    client.ClientProtocol.send_text = sending


def install_websocket_client(core: ModuleType) -> None:
    connect, send = core.WebSocket.connect, core.WebSocket.send

    @functools.wraps(connect)
    def connecting(socket: Any, url: str, *args: Any, **kwargs: Any) -> Any:
        vars(socket).update({_GIVEN: url, _ASKED: None})
        return connect(socket, url, *args, **kwargs)

    @functools.wraps(send)
    def sending(socket: Any, payload: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(payload, bytes | str):
            _note_message(socket, lambda: getattr(socket, _GIVEN, ""), payload)
        return send(socket, payload, *args, **kwargs)

    core.WebSocket.connect, core.WebSocket.send = connecting, sending


def install_pycurl(pycurl: ModuleType) -> None:
    """Its classes are written in C and cannot be changed, so the program gets subclasses."""
    for name in ("Curl", "CurlMulti"):
        setattr(pycurl, name, type(name, (getattr(pycurl, name),), {"__module__": "pycurl"}))
    install_curl(pycurl)
    pycurl.CurlMulti.add_handle = _noting_transfers(pycurl.CurlMulti.add_handle)


def install_async_curl(aio: ModuleType) -> None:
    aio.AsyncCurl.add_handle = _noting_transfers(aio.AsyncCurl.add_handle)


def install_curl(curl: ModuleType) -> None:
    """libcurl is told each part of a request as an option, which holds until it is set again."""
    handles, setopt = curl.Curl, curl.Curl.setopt

    def setting(handle: Any, option: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        result = setopt(handle, option, value, *args, **kwargs)
        if part := _CURL_OPTIONS.get(option):
            vars(handle).setdefault(_GIVEN, {})[part] = None if option == _CURL_GET else value
        return result

    handles.setopt = setting
    for name in {"perform", "perform_rb", "perform_rs"}.intersection(dir(handles)):
        setattr(handles, name, _noting_transfers(getattr(handles, name)))


def _noting_transfers(start: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method that starts a transfer: the handle's own, or one that is given the handle."""

    def starting(*args: Any, **kwargs: Any) -> Any:
        for each in args:
            _note_transfer(each)
        return start(*args, **kwargs)

    return starting


@guarded
def _note_transfer(handle: object) -> None:
    given = getattr(handle, _GIVEN, {})
    if (url := given.get("url")) and (body := given.get("body")):
        # A body that a function supplies is not known, and the path alone must tell.
        note_request("POST", os.fsdecode(url), lambda: body if isinstance(body, bytes | str) else None)


def install_grpc(channel: ModuleType) -> None:
    """For `grpc._channel` and `grpc.aio._channel`, whose classes differ by an underscore."""

    @guarded
    def note_method(stub: Any) -> None:
        method = stub._method
        _note(unread_method(method.decode() if isinstance(method, bytes) else method))

    def noting(call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def calling(stub: Any, *args: Any, **kwargs: Any) -> Any:
            note_method(stub)
            return call(stub, *args, **kwargs)

        return calling

    for kind in _GRPC_CALLS:
        owner = getattr(channel, f"_{kind}MultiCallable", None) or getattr(channel, f"{kind}MultiCallable")
        for name in {"__call__", "with_call", "future"} & vars(owner).keys():
            setattr(owner, name, noting(getattr(owner, name)))
