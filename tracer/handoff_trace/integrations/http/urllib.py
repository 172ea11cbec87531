"""urllib.request, with which a script that has no dependencies calls a model."""

import copy
import functools
import http.client
import io
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.exchange import Served, begin
from handoff_trace.record.guard import guarded


def install(urllib: ModuleType) -> None:
    send = urllib.AbstractHTTPHandler.do_open

    @functools.wraps(send)
    def sending(handler: Any, http_class: Any, request: Any, **options: Any) -> Any:
        readable = request.data if isinstance(request.data, bytes) else None
        headers = dict(request.header_items())
        if not (exchange := begin(request.get_method(), request.full_url, lambda: readable, lambda: headers)):
            return send(handler, http_class, request, **options)
        if exchange.edited:
            request = copy.copy(request)
            request.headers, request.unredirected_hdrs = dict(request.headers), dict(request.unredirected_hdrs)
            request.data = exchange.edited
            for name, value in ({"Content-length": str(len(exchange.edited))} | exchange.edited_headers).items():
                request.add_unredirected_header(name, value)
        with exchange as attempt:
            if not exchange.served:
                response = send(handler, http_class, request, **options)
                if exchange.screens:
                    exchange.screen(response.status, response.headers.get("content-type", ""), response.read())
            if exchange.served:
                response = _response(exchange.served, request.full_url)
        _listen(attempt, response)
        return response

    urllib.AbstractHTTPHandler.do_open = sending


def _response(served: Served, url: str) -> Any:
    head = f"HTTP/1.1 {served.status} \r\nContent-Type: {served.content_type}\r\nContent-Length: {len(served.content)}"
    socket: Any = SimpleNamespace(makefile=lambda mode: io.BytesIO(f"{head}\r\n\r\n".encode() + served.content))
    response: Any = http.client.HTTPResponse(socket)
    response.begin()
    response.url, response.msg = url, response.reason
    return response


@guarded
def _listen(attempt: Attempt, response: Any) -> None:
    attempt.responded(response.status)
    # One way to read may call another, or `close`.
    is_reading, close = False, response.close

    def heard(read: Callable[..., Any]) -> Callable[..., Any]:
        def reading(*args: Any, **kwargs: Any) -> Any:
            nonlocal is_reading
            if is_reading:
                return read(*args, **kwargs)
            is_reading = True
            try:
                got = read(*args, **kwargs)
            except BaseException as error:
                attempt.close(error)
                raise
            finally:
                is_reading = False
            attempt.hear(bytes(args[0][:got]) if isinstance(got, int) else got)
            if response.isclosed() or response.length == 0:
                attempt.close()
            return got

        return reading

    def closing() -> None:
        if not is_reading:
            attempt.close(GeneratorExit())
        close()

    for name in ("read", "read1", "readline", "readinto"):
        setattr(response, name, heard(getattr(response, name)))
    response.close = closing
