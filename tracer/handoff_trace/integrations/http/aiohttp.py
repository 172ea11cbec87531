"""aiohttp, which Google's asynchronous client uses."""

import asyncio
import functools
import importlib
import inspect
from collections.abc import Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.exchange import Served, begin
from handoff_trace.record.guard import guarded

# By the id of a response's stream, which has no room for an attribute of ours.
_listening: dict[int, Attempt] = {}


def install(client: ModuleType) -> None:
    send = client.ClientSession._request
    reader_class = _listened(importlib.import_module("aiohttp.streams").StreamReader)

    @functools.wraps(send)
    async def sending(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        if options.get("json") is not None and options.get("data") is None:
            # Done here in aiohttp's stead, since a serialiser may use up what it reads.
            options |= {"json": None, "data": _payload(client.payload, session, options["json"])}
        content = functools.partial(_content, options.get("data"))
        url = session._build_url(str_or_url) if session._base_url else str_or_url
        if not (exchange := begin(method, url, content, functools.partial(_headers, session, options))):
            return await send(session, method, str_or_url, **options)
        if exchange.edited:
            options["data"] = client.payload.BytesPayload(exchange.edited, content_type="application/json")
        with exchange as attempt:
            if exchange.served:
                response = _response(client, session, method, client.URL(url), exchange.served)
            else:
                response = await send(session, method, str_or_url, **options)
        _listen(attempt, response, reader_class)
        return response

    client.ClientSession._request = sending


def _payload(payloads: ModuleType, session: Any, value: object) -> Any:
    if to_bytes := getattr(session, "_json_serialize_bytes", None):
        return payloads.JsonBytesPayload(value, dumps=to_bytes)
    return payloads.JsonPayload(value, dumps=session.json_serialize)


def _content(data: object) -> bytes | str | None:
    data = getattr(data, "_value", data)
    return data if isinstance(data, bytes | str) else None


def _headers(session: Any, options: dict[str, Any]) -> dict[str, str]:
    own = options.get("headers")
    return {**session.headers, **(own if isinstance(own, Mapping) else {})}


@guarded
def _listen(attempt: Attempt, response: Any, reader_class: type) -> None:
    attempt.responded(response.status)
    reader = response.content
    for content in list(getattr(reader, "_buffer", ())):
        attempt.hear(content)
    if reader.is_eof():
        attempt.close()
    else:
        _listening[id(reader)], reader.__class__ = attempt, reader_class


def _listened(base: Any) -> type:
    """The stream is heard as it is fed, which covers each of the many ways to read it."""

    def end(reader: object, error: BaseException | None) -> None:
        if attempt := _listening.pop(id(reader), None):
            attempt.close(error)

    def feed_data(reader: object, data: bytes, *args: Any) -> Any:
        if attempt := _listening.get(id(reader)):
            attempt.hear(data)
        return base.feed_data(reader, data, *args)

    def feed_eof(reader: object) -> None:
        base.feed_eof(reader)
        end(reader, None)

    def set_exception(reader: object, error: BaseException, *args: Any) -> None:
        base.set_exception(reader, error, *args)
        # This is how a response that the program closes tells its stream.
        end(reader, GeneratorExit() if error.args == ("Connection closed",) else error)

    methods = {each.__name__: each for each in (feed_data, feed_eof, set_exception)}
    return type(base.__name__, (base,), {"__slots__": (), **methods})


def _response(client: ModuleType, session: Any, method: str, url: Any, served: Served) -> Any:
    multidict, loop = importlib.import_module("multidict"), asyncio.get_running_loop()
    headers = multidict.CIMultiDictProxy(multidict.CIMultiDict({"Content-Type": served.content_type}))
    known = {"request_info": client.RequestInfo(url, method, headers, url), "traces": [], "loop": loop}
    known |= {"session": session, "stream_writer": SimpleNamespace(output_size=0)}
    # Each release asks for other arguments.
    asked = inspect.signature(client.ClientResponse.__init__).parameters.values()
    response = client.ClientResponse(
        method, url, **{p.name: known.get(p.name) for p in asked if p.kind is p.KEYWORD_ONLY}
    )
    response.status, response.reason, response._headers, response._raw_headers = served.status, "", headers, ()
    protocol = importlib.import_module("aiohttp.base_protocol").BaseProtocol(loop)
    response.content = importlib.import_module("aiohttp.streams").StreamReader(protocol, len(served.content), loop=loop)
    response.content.feed_data(served.content)
    response.content.feed_eof()
    return response
