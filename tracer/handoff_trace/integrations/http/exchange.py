"""One model call at the HTTP client, whichever client that is. A client's file does this much:

if not (exchange := begin(method, url, lambda: content, lambda: headers)):
    return send(request)
with exchange as attempt:
    if not exchange.served:
        response = send(changed(request, exchange.edited, exchange.edited_headers))
        if exchange.screens:
            exchange.screen(response.status, response.content_type, response.read())
    if exchange.served:
        response = respond(exchange.served)
attempt.responded(response.status, response.content)
"""

import json
import re
import time
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import NamedTuple
from urllib.parse import urlsplit

from handoff_trace.integrations import foreign
from handoff_trace.integrations.http.attempt import Attempt
from handoff_trace.integrations.http.ollama_window import OllamaServer
from handoff_trace.integrations.http.unread import note_request
from handoff_trace.integrations.outbound import in_model_call, note_call
from handoff_trace.integrations.proxied import note_recorded
from handoff_trace.integrations.signing import signed_again
from handoff_trace.providers import read_request
from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded, RequestRefused
from handoff_trace.providers.endings import is_too_long
from handoff_trace.providers.framing import refusal_in
from handoff_trace.providers.openai_responses import FETCH_PATH
from handoff_trace.record.callers.call_scope import CallScope, Prompt
from handoff_trace.record.callers.functions import leftovers_of
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.spans import keys

Content = Callable[[], bytes | str | None]
Headers = Callable[[], Mapping[str, str]]

_latest: ContextVar["weakref.ref[Exchange] | None"] = ContextVar("handoff_trace.latest", default=None)
# By the id of the reply that the server is still writing.
_in_background: dict[str, "Exchange"] = {}


class Served(NamedTuple):
    status: int
    content_type: str
    content: bytes


def begin(method: str, url: object, content: Content, headers: Headers | None) -> "Exchange | None":
    """The exchange of a request that is a model call. `headers` is None where a mock stands in for the server."""
    if in_model_call.get():
        return None
    if method.upper() == "GET" and _in_background:
        found = FETCH_PATH.search(str(url).partition("?")[0])
        return _in_background.get(found["id"]) if found else None
    if method.upper() != "POST" or not (request := guarded(read_request)(str(url), content)):
        note_request(method.upper(), str(url), content)
        return None
    exchange = _asked(
        _begin(request, str(url), request.api.provider, lambda: OllamaServer(str(url), headers() if headers else None))
    )
    if exchange and headers:
        _learn_credentials(exchange.scope, str(url), headers)
        if exchange.edited:
            exchange.edited_headers = signed_again(str(url), headers(), exchange.edited)
    return exchange


def begin_request(request: ModelRequest, url: str, provider: str | None) -> "Exchange | None":
    """For a client of our own, which has the request in hand and learns for itself whether the prompt fitted."""
    return _asked(_begin(request, url, provider, lambda: None))


@guarded
def _learn_credentials(call: Scope, url: str, headers: Headers) -> None:
    call.recording.recorder.mask.learn_credentials(url, headers())


def _asked(exchange: "Exchange | None") -> "Exchange | None":
    if exchange and exchange.attempts == 1:
        exchange.ask()
    return exchange


@guarded
def _begin(
    request: ModelRequest, url: str, provider: str | None, server: Callable[[], OllamaServer | None]
) -> "Exchange | None":
    if not (place := current()):
        return None
    place = foreign.place_within(place, request.messages) or place
    if latest := _latest.get():
        _latest.set(None)
        if (exchange := latest()) and exchange.retry_or_give_up(request, place):
            return exchange
    if isinstance(place, CallScope) and place.has_request and place.opener != "hook":
        return None
    return Exchange(place, request, url, provider, server())


class Exchange:
    def __init__(
        self,
        place: Scope | Recording,
        request: ModelRequest,
        url: str,
        provider: str | None,
        server: OllamaServer | None,
    ) -> None:
        self._place, self._asked, self.request, self._url, self._server = place, request, request, url, server
        # The content to send in place of the program's, and the response to give in place of the server's.
        self.edited: bytes | None = None
        self.edited_headers: dict[str, str] = {}
        self.served: Served | None = None
        # The server's response must go through `screen`, and not to the program.
        self.screens = False
        self._reply = ModelReply()
        self.attempts = 1
        self._attempt = Attempt(self._closed)
        self.recorded: Recorded | None = None
        # The failure of the latest attempt, while its client may still try again.
        self._failure: str | None = None
        self._background_id: str | None = None
        self._ended = False
        prompt = Prompt.on_the_wire(request).by(provider)
        if isinstance(place, CallScope) and not place.has_request:
            self.scope = place
            place.take_request(prompt)
        else:
            # A hook's one call may make several requests.
            parent = (place.parent or place.recording) if isinstance(place, CallScope) else place
            self.scope = CallScope(parent, prompt, "request")
        # A hook's span ends with the hook. Any other stream may be read long after its step has ended.
        self._waits_in = place.leftovers if self.scope is place else self.scope.recording.recorder.unfinished
        self._waits_in[self] = self._abandon
        note_call(self.scope, url)

    def ask(self) -> None:
        try:
            self.request, self.recorded = self.scope.ask(self._asked)
        except RequestRefused as refusal:
            # Raised through the client, it would be retried as a broken connection.
            problem = {"error": {"message": str(refusal)}, "message": str(refusal)}
            self.served = Served(400, "application/json", json.dumps(problem).encode())
        except BaseException as error:
            self._end(error)
            raise
        intervention = self.scope.recording.intervention
        screened = bool(intervention and intervention.screens(self.request))
        if self.recorded:
            instead = self._instead_of(self.request.api.read(self.recorded.body)) if screened else None
            self.served = instead or Served(200, *self.request.answer(self.recorded.body))
        elif not self.served:
            self.screens = screened
            note_recorded(self._url, self.request)
            self.edited = None if self.request is self._asked else json.dumps(self.request.body).encode()

    def screen(self, status: int, content_type: str, content: bytes) -> None:
        """Record the server's whole response, and set `served` to what the program may have of it."""
        self._attempt.responded(status, content)
        instead = self._instead_of(self._reply) if self.screens else None
        self.served = instead or Served(status, content_type, content)

    def _instead_of(self, reply: ModelReply) -> Served | None:
        intervention = self.scope.recording.intervention
        instead = intervention.instead_of(self.request, reply, self.scope) if intervention else None
        return Served(200, *self.request.answer(instead.body)) if instead else None

    def retry_or_give_up(self, request: ModelRequest, place: Scope | Recording) -> bool:
        """Whether the next request in this thread or task is this one again, after a failure."""
        if self._attempt.status and self._attempt.may_be_retried:
            # A client need not read a failure before it tries again.
            self._attempt.close(GeneratorExit())
        if self._ended or self._failure is None:
            return False
        if place is not self._place or request != self._asked:
            self._end()
            return False
        self.attempts, self._failure = self.attempts + 1, None
        self.served = None if self.screens else self.served
        self.scope.set({keys.LLM_ATTEMPTS: self.attempts})
        leftovers_of(place).pop(self, None)
        self._waits_in[self] = self._abandon
        return True

    def __enter__(self) -> Attempt:
        foreign.last_call_ns = time.time_ns()
        self._attempt = Attempt(self._closed)
        _latest.set(weakref.ref(self))
        in_model_call.set(True)
        return self._attempt

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        in_model_call.set(False)
        if error:
            self._attempt.close(error)

    def _closed(self, attempt: Attempt, error: BaseException | None) -> None:
        if self._ended or (self._background_id and not 200 <= attempt.status < 300):
            return
        self._failure = _failure_of(attempt, error, self._url)
        if self._failure and attempt.may_be_retried:
            leftovers_of(self._place)[self] = self._end
            return
        try:
            self._background_id = self._record(attempt.content, error) if 200 <= attempt.status < 300 else None
        finally:
            if self._background_id:
                _in_background[self._background_id] = self
            else:
                self._end(None if isinstance(error, Exception) else error)

    def _record(self, content: bytes, error: BaseException | None) -> str | None:
        """Returns the reply's id if the server is still writing it."""
        api = self.request.api
        body, reported = (self.recorded.body, None) if self.recorded else api.body_in(content)
        self._failure = reported or self._failure
        self._reply = reply = api.read(body) if body else ModelReply()
        reply.provider = reply.provider or (self._server.provider if self._server else None)
        if self._server and "ollama" in (reply.provider, api.provider) and not self.recorded:
            self.scope.set(self._server.window_attributes(self.request, reply))
        for each in reply.choices if error or reported else ():
            # Every piece of Ollama's stream but the last says that it is unfinished.
            each["finish_reason"] = None if each["finish_reason"] == "unfinished" else each["finish_reason"]
        self.scope.answered(reply, body, self.recorded)
        endings = {each["finish_reason"] for each in reply.choices} - {None}
        if isinstance(error, GeneratorExit) and not endings:
            self.scope.set({keys.LLM_ABANDONED: True})
        _in_background.pop(reply.id or "", None)
        return reply.id if "queued" in endings and self.scope is not self._place else None

    def _abandon(self) -> None:
        self._attempt.close(GeneratorExit())
        self._end()

    @guarded
    def _end(self, interruption: BaseException | None = None) -> None:
        if self._ended:
            return
        self._ended = True
        for waiting in (self._waits_in, leftovers_of(self._place)):
            waiting.pop(self, None)
        if self._failure:
            self.scope.fail(self._failure)
            kind = re.match(r"HTTP (\d+):|(\w+):", self._failure)
            self.scope.set({"error.type": (kind[1] or kind[2]) if kind else "_OTHER"})
            self.scope.set({keys.LLM_OVERFLOW: is_too_long(self._failure) or None})
        if self.scope is not self._place:
            self.scope.end(interruption, self._attempt.last_ns)


def _failure_of(attempt: Attempt, error: BaseException | None, url: str) -> str | None:
    """The failure as text, since an exception keeps the program's frames alive, and without the URL and its key."""
    if attempt.status >= 300:
        return f"HTTP {attempt.status}: {refusal_in(attempt.content)}"
    if not isinstance(error, Exception):
        return None
    return re.sub(rf"\S*{re.escape(urlsplit(url).path)}\S*", "(its URL)", f"{type(error).__name__}: {error}")
