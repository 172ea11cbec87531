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
from handoff_trace.integrations.signing import learn_key
from handoff_trace.providers import read_request
from handoff_trace.providers.unread import unread_call, unread_method, unread_socket
from handoff_trace.record.callers.placing import other_caller
from handoff_trace.record.guard import guarded
from handoff_trace.record.process import ProcessRun
from handoff_trace.record.scope import Scope, active
from handoff_trace.runtime.proxy import is_experiment
from handoff_trace.runtime.proxy.steps import Origin, Steps

_KEPT_FAILURES = 256
_BROKEN = "handoff-trace could not check this request or its reply, so the experiment holds it back."
# Their replies may ask for any tool, so an experiment treats them as a tool of this name.
_UNREAD = "unread-calls"


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    content: bytes
    # By their names in lower case. They are never stored.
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
    edited_headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Call:
    request: Request
    origin: Origin
    # It came through `--proxy`, perhaps from a Python program that has recorded it too.
    is_forwarded: bool = False
    # Stands for the thread in which a Python program would have made it.
    context: contextvars.Context = field(default_factory=contextvars.Context)
    exchange: Exchange | None = None


class Calls:
    """All of the work is done on one thread, in the order given, so that none of it is in the way of the bytes."""

    def __init__(self, run: ProcessRun, notes: Path) -> None:
        """In the folder `notes`, Python programs note the calls through `--proxy` that they have recorded."""
        self._run, self._steps, self._notes = run, Steps(run), notes
        # Whether each request and response must wait for its verdict.
        self.holds = is_experiment(run)
        self._context = contextvars.Context()
        self._context.run(active.set, Scope.remote("run", run.name, run.head, run))
        self._worker = ThreadPoolExecutor(1, "handoff-trace calls")
        # Those that failed, and that their clients may send again.
        self._failed: list[Call] = []
        self._latest = self._context

    def begin(self, call: Call) -> "Future[Verdict]":
        return self._decide(self._begin, call)

    def finish(self, call: Call, response: Response) -> "Future[Verdict]":
        return self._decide(self._finish, call, response)

    def open_socket(self, url: str, origin: Origin) -> "Future[Verdict]":
        """For a WebSocket, or with an smtp:// address, for mail."""
        return self._decide(self._open_socket, url, origin)

    def learn(self, variables: Mapping[str, str]) -> None:
        """Take the secrets in a process's environment, to mask them and to sign with."""
        learn_key(variables)
        self._worker.submit(self._run.recorder.mask.learn_variables, variables)

    def note_unseen(self, phrase: str) -> None:
        self._worker.submit(self._run.note_unseen, phrase)

    def close(self) -> None:
        self._worker.shutdown()
        self._run.recorder.end_unfinished()
        self._steps.close()

    def _decide(self, action: Callable[..., Verdict], *given: object) -> "Future[Verdict]":
        return self._worker.submit(lambda: guarded(action)(*given) or _refusal(_BROKEN))

    def _begin(self, call: Call) -> Verdict:
        request, call.context = call.request, self._context.copy()
        for earlier in self._failed:
            if (earlier.request.url, earlier.request.content) == (request.url, request.content):
                self._failed.remove(earlier)
                call.context, call.origin.made = earlier.context, earlier.origin.made
                break
        call.context.run(other_caller.set, functools.partial(self._steps.caller, call.origin, request.start_ns))
        content = functools.cache(lambda: _decoded(request.content, request.headers.get("content-encoding")))
        has_notes = call.is_forwarded and any(self._notes.iterdir())
        if has_notes and (asked := read_request(request.url, content)) and take_note(self._notes, asked):
            return Verdict()
        exchange = call.exchange = call.context.run(
            begin, request.method, request.url, content, lambda: request.headers
        )
        if not exchange:
            return self._context_of(call.origin).run(self._judge_other, request, content)
        call.origin.context = call.context
        if served := exchange.served:
            self._finish(call, Response(served.status, served.content_type, served.content))
        return Verdict(True, served, exchange.edited, exchange.edited_headers)

    def _judge_other(self, request: Request, content: Callable[[], bytes]) -> Verdict:
        """A request that no provider reads."""
        path = urlsplit(request.url).path
        if over_grpc := unread_method(path):
            self._run.note_unseen(over_grpc)
        if self.holds and request.method == "POST" and unread_call(request.url, content):
            return self._judge_unread()
        is_sent = may_send(request.method, *_host_and_port(request.url), path)
        return Verdict(served=None if is_sent else Served(202, "application/json", b"{}"))

    def _open_socket(self, url: str, origin: Origin) -> Verdict:
        context = self._context_of(origin)
        if url.startswith("smtp:"):
            is_sent = context.run(may_send, "MAIL", *_host_and_port(url))
            return Verdict() if is_sent else _refusal(f"handoff-trace: the experiment may not send mail by {url}.")
        context.run(note_socket, url)
        return context.run(self._judge_unread) if unread_socket(url) else Verdict()

    def _judge_unread(self) -> Verdict:
        try:
            if self._run.intervention:
                self._run.intervention.check_allowed(_UNREAD)
        except PermissionError as error:
            return _refusal(str(error))
        return Verdict()

    def _context_of(self, origin: Origin) -> contextvars.Context:
        """That of the model call from which the code went on. Where no stack tells, that of the latest."""
        origin.context = (origin.after and origin.after.context) or self._latest
        if origin.after and not origin.after.made:
            # Or a program that polls a server would keep every request alive.
            origin.after = origin.after.after
        return origin.context

    def _finish(self, call: Call, response: Response) -> Verdict:
        exchange, call.exchange = call.exchange, None
        if not exchange:
            return Verdict()
        call.context.run(_close, exchange, response)
        self._steps.note_end(call.origin)
        self._latest = call.context
        if not 200 <= response.status < 300:
            self._failed = [*self._failed[-_KEPT_FAILURES:], call]
            return Verdict(True)
        return Verdict(True, exchange.served)


def _refusal(message: str) -> Verdict:
    return Verdict(True, Served(400, "application/json", json.dumps({"error": {"message": message}}).encode()))


def _host_and_port(url: str) -> tuple[str, int]:
    host, _, port = server_of(url).rpartition(":")
    return host, int(port)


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
