"""Another program's requests, given to the code that records Python's: to it, this is one more HTTP client."""

import contextvars
import functools
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from handoff_trace.integrations.http.exchange import Exchange, Served, begin
from handoff_trace.integrations.http.unread import note_socket
from handoff_trace.integrations.outbound import may_send, server_of
from handoff_trace.integrations.proxied import take_note
from handoff_trace.providers import read_request
from handoff_trace.record.callers.placing import other_caller
from handoff_trace.record.guard import guarded
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.scope import Scope, active
from handoff_trace.runtime.proxy import is_experiment
from handoff_trace.runtime.proxy.steps import Origin, Steps

_KEPT_FAILURES = 256
_BROKEN = "handoff-trace could not check this request or its reply, so the experiment holds it back."


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    content: bytes
    encoding: str | None
    # Never stored. An Ollama server that has just been given them is asked for its context window with them.
    headers: Mapping[str, str]
    start_ns: int


@dataclass(frozen=True, slots=True)
class Response:
    # 0 if the server never answered.
    status: int = 0
    content_type: str | None = None
    content: bytes = b""
    encoding: str | None = None
    # Why it is not whole, as "KIND: message", and whether the program itself broke it off.
    failure: str | None = None
    is_stopped: bool = False
    end_ns: int = field(default_factory=time.time_ns)


@dataclass(frozen=True, slots=True)
class Verdict:
    """What an experiment makes of a request or of its response."""

    is_model_call: bool = False
    # The response that the program gets, in place of any from the server.
    served: Served | None = None
    # The content to send in place of the program's.
    edited: bytes | None = None


@dataclass(slots=True, eq=False)
class Call:
    request: Request
    origin: Origin
    # Where a Python program that has recorded this call itself would have noted that.
    notes: Path | None = None
    # Stands for the thread in which a Python program would have made it.
    context: contextvars.Context = field(default_factory=contextvars.Context)
    exchange: Exchange | None = None


class Calls:
    """All of the work is done on one thread, in the order given, so that none of it is in the way of the bytes."""

    def __init__(self, run: ProcessRun) -> None:
        self._run, self._steps = run, Steps(run)
        # Whether each request and response must wait for its verdict.
        self.holds = is_experiment(run)
        self._context = contextvars.Context()
        self._context.run(active.set, Scope.remote("run", run.name, run.head, run))
        self._worker = ThreadPoolExecutor(1, "handoff-trace calls")
        # Those that failed, and that their clients may send again.
        self._failed: list[Call] = []

    def begin(self, call: Call) -> "Future[Verdict]":
        return self._worker.submit(self._safely, self._begin, call)

    def finish(self, call: Call, response: Response) -> "Future[Verdict]":
        return self._worker.submit(self._safely, functools.partial(self._finish, response=response), call)

    def note_unseen(self, phrase: str) -> None:
        self._worker.submit(self._run.note_unseen, phrase)

    def note_socket(self, url: str) -> None:
        self._worker.submit(self._context.run, note_socket, url)

    def close(self) -> None:
        self._worker.shutdown()
        self._run.recorder.end_unfinished()
        self._steps.close()

    def _safely(self, action: Callable[[Call], Verdict], call: Call) -> Verdict:
        problem = json.dumps({"error": {"message": _BROKEN}}).encode()
        return guarded(action)(call) or Verdict(True, Served(400, "application/json", problem))

    def _begin(self, call: Call) -> Verdict:
        request, call.context = call.request, self._context.copy()
        for earlier in self._failed:
            if (earlier.request.url, earlier.request.content) == (request.url, request.content):
                self._failed.remove(earlier)
                call.context, call.origin.made = earlier.context, earlier.origin.made
                break
        call.context.run(other_caller.set, functools.partial(self._steps.caller, call.origin, request.start_ns))
        content = functools.cache(lambda: _decoded(request.content, request.encoding))
        notes = call.notes if call.notes and any(call.notes.iterdir()) else None
        if notes and (asked := read_request(request.url, content)) and take_note(notes, asked):
            return Verdict()
        exchange = call.exchange = call.context.run(
            begin, request.method, request.url, content, lambda: request.headers
        )
        if not exchange:
            host, _, port = server_of(request.url).rpartition(":")
            is_sent = call.context.run(may_send, request.method, host, int(port), urlsplit(request.url).path)
            return Verdict(served=None if is_sent else Served(202, "application/json", b"{}"))
        if served := exchange.served:
            self._finish(call, Response(served.status, served.content_type, served.content))
        return Verdict(True, served, exchange.edited)

    def _finish(self, call: Call, response: Response) -> Verdict:
        exchange, call.exchange = call.exchange, None
        if not exchange:
            return Verdict()
        call.context.run(_close, exchange, response)
        self._steps.note_end(call.origin)
        if not 200 <= response.status < 300:
            self._failed = [*self._failed[-_KEPT_FAILURES:], call]
            return Verdict(True)
        return Verdict(True, exchange.served)


def _close(exchange: Exchange, response: Response) -> None:
    error, decode = _error_of(response), functools.partial(_decoded, encoding=response.encoding)
    with exchange as attempt:
        if exchange.screens and not error:
            return exchange.screen(response.status, response.content_type or "", decode(response.content))
        attempt.responded(response.status)
        attempt.hear(response.content)
    attempt.last_ns = response.end_ns
    return attempt.close(error, decode)


def _error_of(response: Response) -> BaseException | None:
    if response.is_stopped and response.status:
        return GeneratorExit()
    if not response.failure:
        return KeyboardInterrupt() if response.is_stopped else None
    kind, _, message = response.failure.partition(": ")
    error: Exception = type(kind, (Exception,), {})(message)
    return error


def _decoded(content: bytes, encoding: str | None) -> bytes:
    if not encoding:
        return content
    import httpx

    return httpx.Response(200, headers={"content-encoding": encoding}, content=content).content
