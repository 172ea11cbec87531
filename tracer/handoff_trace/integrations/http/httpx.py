"""httpx, and httpx2, which has the same interface. The OpenAI, Anthropic, Google and Ollama clients use them."""

import functools
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from types import ModuleType
from typing import Any

from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.exchange import Exchange, Served, begin
from handoff_trace.record.guard import guarded


def install(http: ModuleType) -> None:
    send, send_async = http.Client.send, http.AsyncClient.send
    stream_class = type("ListenedStream", (_Listened, http.SyncByteStream, http.AsyncByteStream), {"_http": http})

    @functools.wraps(send)
    def sending(client: Any, request: Any, **options: Any) -> Any:
        if not (exchange := _begin(client, request)):
            return send(client, request, **options)
        with exchange as attempt:
            if not exchange.served:
                response = send(client, _edited(http, request, exchange), **options)
                if exchange.screens:
                    exchange.screen(response.status_code, response.headers.get("content-type", ""), response.read())
            if served := exchange.served:
                response = _response(http, request, served)
                if not options.get("stream"):
                    response.read()
        _listen(attempt, response, stream_class)
        return response

    @functools.wraps(send_async)
    async def sending_async(client: Any, request: Any, **options: Any) -> Any:
        if not (exchange := _begin(client, request)):
            return await send_async(client, request, **options)
        with exchange as attempt:
            if not exchange.served:
                response = await send_async(client, _edited(http, request, exchange), **options)
                if exchange.screens:
                    content = await response.aread()
                    exchange.screen(response.status_code, response.headers.get("content-type", ""), content)
            if served := exchange.served:
                response = _response(http, request, served)
                if not options.get("stream"):
                    await response.aread()
        _listen(attempt, response, stream_class)
        return response

    http.Client.send, http.AsyncClient.send = sending, sending_async


def _begin(client: Any, request: Any) -> Exchange | None:
    is_real = type(getattr(client, "_transport", None)).__name__.endswith("HTTPTransport")
    # A streamed upload has no content yet, and reading it would use it up.
    content = functools.partial(getattr, request, "_content", None)
    return begin(request.method, request.url, content, (lambda: request.headers) if is_real else None)


def _edited(http: ModuleType, request: Any, exchange: Exchange) -> Any:
    if (content := exchange.edited) is None:
        return request
    headers = request.headers.copy()
    headers.update({"Content-Length": str(len(content)), **exchange.edited_headers})
    return http.Request(request.method, request.url, headers=headers, content=content, extensions=request.extensions)


def _response(http: ModuleType, request: Any, served: Served) -> Any:
    headers = {"content-type": served.content_type}
    response = http.Response(served.status, headers=headers, stream=http.ByteStream(served.content), request=request)
    response.elapsed = timedelta()
    return response


@guarded
def _listen(attempt: Attempt, response: Any, stream_class: type) -> None:
    attempt.responded(response.status_code, whole := getattr(response, "_content", None))
    if whole is None:
        response.stream = stream_class(response.stream, attempt, response.headers.get("content-encoding"))


class _Listened:
    """A response's raw stream, passed on as it is."""

    _http: ModuleType

    def __init__(self, stream: Any, attempt: Attempt, encoding: str | None) -> None:
        self._stream, self._attempt, self._encoding = stream, attempt, encoding

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        return self._attempt.heard(self._stream, self._decoded)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._attempt.heard_async(self._stream, self._decoded)

    def close(self) -> None:
        self._attempt.close(GeneratorExit(), self._decoded)
        self._stream.close()

    async def aclose(self) -> None:
        self._attempt.close(GeneratorExit(), self._decoded)
        await self._stream.aclose()

    def _decoded(self, raw: bytes) -> bytes:
        if not self._encoding:
            return raw
        return bytes(self._http.Response(200, headers={"content-encoding": self._encoding}, content=raw).content)
