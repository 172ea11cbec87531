"""Model calls that cannot be recorded. Each leaves a remark, by which reports count and name them under "Not seen"."""

import functools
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

_ASKED = "_handoff_trace_asked"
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


def install_websockets(client: ModuleType) -> None:
    """Its asynchronous and its threaded client both write through this class."""
    send_text = client.ClientProtocol.send_text

    @guarded
    def note_message(protocol: Any, data: bytes) -> None:
        # One connection may carry many calls. Where a server answers speech unasked, it counts as one.
        asks, asked = b'"response.create"' in data, getattr(protocol, _ASKED, None)
        setattr(protocol, _ASKED, asks or bool(asked))
        if asked is None or (asks and asked):
            address = getattr(protocol, "uri", None) or protocol.wsuri
            note_socket(f"ws://{address.host}{address.path}")

    @functools.wraps(send_text)
    def sending(protocol: Any, data: bytes, *args: Any, **kwargs: Any) -> Any:
        note_message(protocol, data)
        return send_text(protocol, data, *args, **kwargs)

    client.ClientProtocol.send_text = sending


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
