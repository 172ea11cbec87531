"""OTLP/HTTP."""

import asyncio
import json
import socket
import threading
from urllib.parse import urlsplit

import uvicorn
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from handoff_trace.otlp import limits
from handoff_trace.otlp.receiver.intake import NO_TOKEN, RETRY_SECONDS, TOO_LARGE, Intake, Refusal
from handoff_trace.otlp.receiver.over_grpc import grpc_code
from handoff_trace.otlp.transport.endpoint import TRACES_PATH
from handoff_trace.otlp.urls import is_loopback

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
# A stalled sender may not hold its room for ever.
_BODY_SECONDS = 60
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 503: {"Retry-After": str(RETRY_SECONDS)}}


class HttpServer:
    def __init__(self, intake: Intake, listener: socket.socket) -> None:
        self._intake = intake
        config = uvicorn.Config(
            self._handle,
            interface="asgi3",
            # Anything that uvicorn printed would land on the viewer's screen.
            log_config=None,
            log_level="critical",
            access_log=False,
            loop="asyncio",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="handoff-trace-http", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        kind = _PROTOBUF if kind == "application/protobuf" else kind
        try:
            self._check(request, kind)
            response = _response(200, await self._export(request, kind), kind)
        except ClientDisconnect:
            return
        except Refusal as refusal:
            self._intake.report(f"Refused a request with HTTP {refusal.status}: {refusal}.")
            response = _response(refusal.status, Status(code=grpc_code(refusal).value[0], message=str(refusal)), kind)
        await response(scope, receive, send)

    def _check(self, request: Request, kind: str) -> None:
        if "origin" in request.headers:
            raise Refusal(403, "requests from web pages are not taken")
        # A page can point a name of its own at this machine, but it cannot know the token.
        if not self._intake.token and not _names_this_machine(request.headers.get("host", "")):
            raise Refusal(403, "the Host is not this machine; use localhost, or start the receiver with a token")
        if not self._intake.admits(request.headers.get("authorization", "")):
            raise Refusal(401, NO_TOKEN)
        if "/" + request.scope["path"].strip("/") != TRACES_PATH:
            raise Refusal(404, f"only traces are taken, at {TRACES_PATH}")
        if request.method != "POST":
            raise Refusal(405, "spans are sent with POST")
        if kind not in (_PROTOBUF, _JSON):
            raise Refusal(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
        if int(request.headers.get("content-length", "0")) > limits.REQUEST_BYTES:
            raise Refusal(413, TOO_LARGE)

    async def _export(self, request: Request, kind: str) -> Message:
        with self._intake.room() as claim:
            parts = []
            try:
                async with asyncio.timeout(_BODY_SECONDS):
                    async for part in request.stream():
                        claim(len(part))
                        parts.append(part)
            except TimeoutError:
                raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS} seconds") from None
            body = b"".join(parts)
            parts.clear()
            encoding = request.headers.get("content-encoding", "").strip().lower()
            return await run_in_threadpool(self._intake.accept, body, as_json=kind == _JSON, encoding=encoding)


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _response(status: int, message: Message, kind: str) -> Response:
    if kind == _PROTOBUF:
        return Response(message.SerializeToString(), status, _HEADERS.get(status), _PROTOBUF)
    return Response(json.dumps(MessageToDict(message)), status, _HEADERS.get(status), _JSON)
