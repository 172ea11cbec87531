"""One model call at the HTTP client, whichever client that is. A client's file does this much:

    if not (exchange := begin(method, url, lambda: content, headers)):
        return send(request)
    with exchange:
        response = respond(exchange.served) if exchange.served else send(with_content(exchange.edited))
    exchange.responded(response.status)

It then passes each piece of the content to `hear`, and calls `close` at the end or when the program stops reading.
"""

import json
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import NamedTuple

from handoff_trace.integrations import foreign
from handoff_trace.integrations.http.ollama_window import OllamaServer
from handoff_trace.providers import read_request
from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded, Refused
from handoff_trace.providers.endings import is_too_long
from handoff_trace.providers.framing import error_in, read_events
from handoff_trace.providers.messages import Json
from handoff_trace.providers.openai_responses import FETCH_PATH
from handoff_trace.record.callers.call_scope import CallScope, Prompt
from handoff_trace.record.callers.functions import leftovers_of
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.spans import keys

# Clients send a request again after these, and after any status from 500.
_RETRIED = frozenset({408, 409, 429})
# A client that sends through another client, as litellm does, makes one call.
_sending = ContextVar("handoff_trace.sending", default=False)
_failed: ContextVar["Exchange | None"] = ContextVar("handoff_trace.failed", default=None)
# By the id of the reply that the server is still writing.
_in_background: dict[str, "Exchange"] = {}
# Set while a pipeline runs on a replay file, which answers whatever an experiment does not.
replaying: Callable[[ModelRequest], Recorded | None] | None = None


class Served(NamedTuple):
    status: int
    content_type: str
    content: bytes


def begin(
    method: str, url: object, content: Callable[[], bytes | str | None], headers: Mapping[str, str] | None
) -> "Exchange | None":
    """The exchange of a request that is a model call. `headers` is None where a mock stands in for the server."""
    if _sending.get():
        return None
    if method.upper() == "GET" and _in_background:
        found = FETCH_PATH.search(str(url).partition("?")[0])
        return _in_background.pop(found["id"], None) if found else None
    exchange = _begin(str(url), content, headers) if method.upper() == "POST" else None
    if exchange and not exchange.attempts:
        exchange.ask()
    return exchange


@guarded
def _begin(url: str, content: Callable[[], bytes | str | None], headers: Mapping[str, str] | None) -> "Exchange | None":
    if not (request := read_request(url, content)) or not (place := current()):
        return None
    if isinstance(place, Recording):
        place = foreign.place_within(place) or place
    if failed := _failed.get():
        _failed.set(None)
        if failed.is_retried_by(request, place):
            return failed
        failed.finish()
    is_counted = isinstance(place, CallScope) and place.has_request and place.opener != "hook"
    return None if is_counted else Exchange(place, request, OllamaServer(url, headers))


class Exchange:
    def __init__(self, place: Scope | Recording, request: ModelRequest, server: OllamaServer) -> None:
        self._place, self._asked, self._request, self._server = place, request, request, server
        # The content to send in place of the program's, and the response to give in place of the server's.
        self.edited: bytes | None = None
        self.served: Served | None = None
        self.attempts = 0
        self._recorded: Recorded | None = None
        self._status, self._heard, self._listening = 0, list[bytes](), False
        self._error: BaseException | None = None
        self._last_ns: int | None = None
        self._finished = False
        prompt = Prompt.on_the_wire(request)
        if isinstance(place, CallScope) and not place.has_request:
            self._scope = place
            place.take_request(prompt)
        else:
            # A hook's one call may make several requests.
            self._scope = CallScope(
                (place.parent or place.recording) if isinstance(place, CallScope) else place, prompt, "request"
            )
        self._leftovers()[self] = self._abandon

    def ask(self) -> None:
        try:
            self._request, self._recorded = self._scope.ask(self._asked)
            self._recorded = self._recorded or (replaying(self._request) if replaying else None)
        except Refused as refusal:
            # Raised through the client, it would be retried as a broken connection.
            problem = {"error": {"message": str(refusal)}, "message": str(refusal)}
            self.served = Served(400, "application/json", json.dumps(problem).encode())
        except BaseException as error:
            self._error = error
            self._end()
            raise
        if self._recorded:
            self.served = Served(200, *self._request.answer(self._recorded.body))
        elif self._request is not self._asked:
            self.edited = json.dumps(self._request.body).encode()

    def is_retried_by(self, request: ModelRequest, place: Scope | Recording) -> bool:
        if self._finished or place is not self._place or request != self._asked:
            return False
        self._scope.set({keys.LLM_ATTEMPTS: self.attempts + 1})
        leftovers_of(place).pop(self, None)
        self._leftovers()[self] = self._abandon
        return True

    def __enter__(self) -> None:
        foreign.last_call_ns = time.time_ns()
        self.attempts += 1
        self._status, self._heard, self._listening, self._error = 0, [], True, None
        _sending.set(True)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _sending.set(False)
        if error:
            self.close(error)

    def responded(self, status: int) -> None:
        self._status, self._last_ns = status, time.time_ns()
        if _may_be_retried(status):
            _failed.set(self)

    def hear(self, content: bytes) -> None:
        if self._listening:
            self._heard.append(content)
            self._last_ns = time.time_ns()

    @guarded
    def close(self, error: BaseException | None = None, decode: Callable[[bytes], bytes] = bytes) -> None:
        """A GeneratorExit says that the program stopped reading. `decode` undoes the content's compression."""
        if not self._listening:
            return
        self._listening, self._error = False, error
        if error and not isinstance(error, GeneratorExit):
            self._last_ns = time.time_ns()
        try:
            self._heard = [decode(b"".join(self._heard))]
        finally:
            if _may_be_retried(self._status) if self._status else isinstance(error, Exception):
                self._leftovers().pop(self, None)
                leftovers_of(self._place)[self] = self.finish
                _failed.set(self)
            else:
                self.finish()

    @guarded
    def finish(self) -> None:
        if self._finished:
            return
        waits = False
        try:
            waits = self._record(b"".join(self._heard))
        finally:
            if waits:
                self._scope.recording.recorder.unfinished[self] = self._end
            else:
                self._end()

    def _abandon(self) -> None:
        self.close(GeneratorExit())
        self.finish()

    def _leftovers(self) -> dict[object, Callable[[], object]]:
        """A hook's span ends with the hook. Any other stream may be read long after its step has ended."""
        return self._scope.leftovers if self._scope is self._place else self._scope.recording.recorder.unfinished

    def _end(self) -> None:
        self._finished, self._heard = True, []
        for waiting in (self._leftovers(), leftovers_of(self._place)):
            waiting.pop(self, None)
        if self._scope is not self._place:
            self._scope.end(self._error, self._last_ns)

    def _record(self, content: bytes) -> bool:
        """Returns whether the reply is yet to be fetched."""
        if self._status >= 300:
            said = next((error_in(event) or event.get("message") for event in read_events(content)), None)
            self._fail(f"HTTP {self._status}: {said or content.decode(errors='replace')}")
            return False
        body, error = self._request.api.body_in(content)
        reply = self._read(body) if body else ModelReply()
        endings = {each["finish_reason"] for each in reply.choices} - {None}
        self._scope.answered(reply, body, self._recorded)
        if error:
            self._fail(error)
        elif isinstance(self._error, GeneratorExit) and not endings:
            self._scope.set({keys.LLM_ABANDONED: True})
        elif "queued" in endings and reply.id and self._scope is not self._place:
            _in_background[reply.id] = self
            return True
        return False

    def _read(self, body: Json) -> ModelReply:
        api = self._request.api
        reply = api.read(body)
        reply.provider = reply.provider or self._server.provider
        if "ollama" in (reply.provider, api.provider) and not self._recorded:
            self._scope.set(self._server.window_attributes(self._request, reply))
        for each in reply.choices if self._error or error_in(body) else ():
            # Every piece of a stream but the last says that it is unfinished.
            each["finish_reason"] = None if each["finish_reason"] == "unfinished" else each["finish_reason"]
        return reply

    def _fail(self, message: str) -> None:
        self._scope.fail(message)
        self._scope.set({keys.LLM_OVERFLOW: is_too_long(message) or None})


def _may_be_retried(status: int) -> bool:
    return status in _RETRIED or status >= 500
