"""Model calls that cannot be recorded are counted and named."""

import asyncio
import http.client
import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import grpc
import httpx
import pytest
import requests
import urllib3
from websockets.sync.client import connect
from websockets.sync.server import serve

import handoff_trace as ht
from handoff_trace.spans import keys
from tests.integrations.model_server import ASK
from tests.record.reading import spans

BODY = {"model": "m", "messages": ASK}


def unseen(store):
    return [
        phrase
        for span in spans(store, "remark")
        for phrase in span.attributes.get(keys.UNSEEN, ())
        if "model calls" in phrase
    ]


def through_http_client(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", urlsplit(url).path, json.dumps(BODY))
    connection.getresponse().read()
    connection.close()


def through_pycurl(url):
    handle = pytest.importorskip("pycurl").Curl()
    handle.setopt(handle.URL, url)
    handle.setopt(handle.POSTFIELDS, json.dumps(BODY))
    assert handle.perform_rb() == b"{}"
    handle.close()


def through_async_curl(url):
    async def post():
        async with pytest.importorskip("curl_cffi").AsyncSession() as session:
            await session.post(url, json=BODY)

    asyncio.run(post())


@pytest.mark.parametrize(
    ("path", "send"),
    [
        ("/own/api", lambda url: httpx.post(url, json=BODY)),
        ("/own/api", lambda url: requests.post(url, json=BODY)),
        ("/own/api", lambda url: urllib.request.urlopen(url, json.dumps(BODY).encode()).close()),
        ("/v1/chat/completions", lambda url: urllib3.request("POST", url, json=BODY)),
        ("/v1/chat/completions", through_http_client),
        ("/v1/messages", through_pycurl),
        ("/v1/messages", lambda url: pytest.importorskip("curl_cffi").post(url, json=BODY)),
        ("/v1/messages", through_async_curl),
    ],
)
def test_each_unread_call_is_noted_once(server, calls, store, path, send):
    for _ in range(2):
        server.give({})
        send(server.url + path)
    assert (calls(), unseen(store)) == ([], [f"model calls to 127.0.0.1{path}, whose requests are not read"] * 2)


def test_a_call_that_is_recorded_or_marked_is_not_noted(server, calls, store):
    server.give({})
    server.give({})
    requests.post(f"{server.url}/v1/chat/completions", json=BODY)
    with ht.llm_call(BODY):
        requests.post(f"{server.url}/own/api", json=BODY)
    assert (len(calls()), unseen(store)) == (2, [])


@pytest.mark.parametrize(
    "opened",
    [
        lambda url: connect(url, proxy=None),
        lambda url: closing(pytest.importorskip("websocket").create_connection(url)),
    ],
    ids=["websockets", "websocket-client"],
)
def test_calls_over_a_websocket_are_counted(calls, store, opened):
    with serve(list, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        for path in ("/v1/responses", "/prices"):
            with opened(f"ws://127.0.0.1:{server.socket.getsockname()[1]}{path}?key=opensesame") as socket:
                for kind in ("session.update", "response.create", "response.cancel", "response.create"):
                    socket.send(json.dumps({"type": kind}))
    assert unseen(store) == ["model calls over a WebSocket to 127.0.0.1/v1/responses"] * 2


def test_calls_over_grpc_are_counted(calls, store):
    answers = dict.fromkeys(("GenerateContent", "Check"), grpc.unary_unary_rpc_method_handler(lambda asked, _: asked))
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("ai.Service", answers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        assert [channel.unary_unary(f"/ai.Service/{name}")(b"same") for name in answers] == [b"same"] * 2
    server.stop(None).wait()
    assert unseen(store) == ["model calls over gRPC to ai.Service/GenerateContent"]
