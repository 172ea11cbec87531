"""lm15, the client inside DSPy, which speaks HTTP over sockets of its own."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.exchange import Exchange, Served, begin
from handoff_trace.record.guard import guarded


def install(transports: ModuleType) -> None:
    send = transports.StdlibTransport.stream

    @functools.wraps(send)
    def sending(transport: Any, request: Any) -> Any:
        if not (exchange := _begin(request)):
            return send(transport, request)
        with exchange as attempt:
            if not exchange.served:
                response = send(transport, _edited(request, exchange))
                if exchange.screens:
                    exchange.screen(response.status, response.header("content-type") or "", response.read())
            if served := exchange.served:
                response = _response(transports.TransportResponse, served, [served.content], bool)
        _listen(attempt, response, attempt.heard)
        return response

    transports.StdlibTransport.stream = sending


def install_async(transports: ModuleType) -> None:
    send = transports.StdlibAsyncTransport._do_stream
    # Waiting for no time stands in for giving a connection back.
    no_release = functools.partial(asyncio.sleep, 0)

    @functools.wraps(send)
    async def sending(transport: Any, request: Any) -> Any:
        if not (exchange := _begin(request)):
            return await send(transport, request)
        with exchange as attempt:
            if not exchange.served:
                response = await send(transport, _edited(request, exchange))
                if exchange.screens:
                    exchange.screen(response.status, response.header("content-type") or "", await response.read())
            if served := exchange.served:
                response = _response(transports.AsyncTransportResponse, served, _given(served.content), no_release)
        _listen(attempt, response, attempt.heard_async)
        return response

    transports.StdlibAsyncTransport._do_stream = sending


def _begin(request: Any) -> Exchange | None:
    return begin(request.method, request.url, lambda: request.body, lambda: dict(request.headers))


def _edited(request: Any, exchange: Exchange) -> Any:
    if exchange.edited is None:
        return request
    changed = {"content-length", *map(str.lower, exchange.edited_headers)}
    kept = [(name, value) for name, value in request.headers if name.lower() not in changed]
    return replace(request, body=exchange.edited, headers=[*kept, *exchange.edited_headers.items()])


def _response(kind: type, served: Served, chunks: object, release: object) -> Any:
    headers = [("content-type", served.content_type)]
    return kind(status=served.status, reason="", headers=headers, http_version="1.1", chunks=chunks, release=release)


async def _given(content: bytes) -> AsyncIterator[bytes]:
    yield content


@guarded
def _listen(attempt: Attempt, response: Any, heard: Callable[[Any], object]) -> None:
    attempt.responded(response.status)
    release = response._release

    def releasing(is_read: bool) -> Any:
        attempt.close(GeneratorExit())
        return release(is_read)

    response._chunks, response._release = heard(response._chunks), releasing
