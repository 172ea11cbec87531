"""The span of a model call, whoever sees the call: the HTTP client, a framework's hook, or the user's mark."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from handoff_trace.providers import APIS, kept
from handoff_trace.providers.api import ModelReply, ModelRequest, OnServer, Recorded
from handoff_trace.providers.messages import Json, converted, genai_message, texts
from handoff_trace.providers.openai_responses import OpenAIResponses
from handoff_trace.record.callers.conversations import Conversations, Exchange, id_in, join
from handoff_trace.record.callers.placing import ids_in, place_call, reply_mark
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope
from handoff_trace.record.snapshot import json_attribute, snapshot
from handoff_trace.spans import keys

# Settings of the client, which a request may hold and the model never sees.
_CREDENTIALS = frozenset(
    {"api_key", "headers", "extra_headers", "default_headers", "auth", "authorization", "authorization_token"}
)
# Where a request holds the credentials of servers that the model may use.
_SERVER_LISTS = ("tools", "mcp_servers")
_read_any_message = OpenAIResponses().message


# Who starts a call's span: the user's mark, a framework's hook, or whoever has the very request.
Opener = Literal["mark", "hook", "request"]


class CallScope(Scope):
    """An llm span, in the step of the user's function if it is in no other."""

    def __init__(self, place: Scope | Recording, asked: "Prompt", opener: Opener) -> None:
        self.opener = opener
        # Whether a request at the HTTP client has been taken for the one that this span is about.
        self.has_request = opener == "request"
        self._placement = placement = place_call(place, asked.messages, asked.request)
        name = f"{asked.operation} {asked.model or ''}".rstrip()
        attributes = asked.attributes() | placement.source
        super().__init__("llm", name, placement.parent, attributes, start_ns=placement.start_ns, loose=True)
        self._asked = asked.messages
        self._exchange = Exchange(placement.chat, self.trace, self.context.span_id, placement.site, placement.handler)
        join(self, self._exchange, placement.earlier)
        self._follow(asked)

    def take_request(self, asked: "Prompt") -> None:
        """The HTTP client knows better than a hook what was sent. What the user's mark says of it stands."""
        self.has_request = True
        self.set({keys.CONVERSATION: self._exchange.chat.id or id_in(asked.request)})
        self.set(asked.attributes() if self.opener == "hook" else asked.for_replay())
        self._follow(asked)

    def _follow(self, asked: "Prompt") -> None:
        """A reader puts in front of a prompt the history that the server keeps, unless that is in another trace."""
        self._on_server = on_server = asked.on_server
        before = kept.history_before(on_server)
        # An earlier reply that this process did not get may still be in the trace.
        is_partial = on_server.is_opaque or (before.is_partial and bool(before.trace or on_server.conversation))
        self.set({keys.LLM_PARTIAL: is_partial if is_partial or on_server.conversation else None})
        self.set({keys.UNSEEN: [on_server.unseen] if on_server.unseen else None})
        instructions = asked.messages[: kept.instructions_in(asked.request, (each["role"] for each in asked.messages))]
        messages = [*before.messages, *asked.messages[len(instructions) :]] if on_server.is_kept or before.trace else []
        self._history = kept.History(None, self.trace, messages, before.is_partial or on_server.is_opaque)
        if before.trace is None or before.trace is self.trace:
            self.set({keys.PREVIOUS_RESPONSE_ID: before.reply_id})
        else:
            self.set({keys.INPUT_MESSAGES: json_attribute([*instructions, *messages])})

    def ask(self, request: ModelRequest) -> tuple[ModelRequest, Recorded | None]:
        """The request to send, or the reply to give instead, as an experiment has it. It may raise `Refused`."""
        recorded = None
        if intervention := self.recording.intervention:
            if (edited := intervention.request(request, self)) is not request:
                self.set(Prompt.on_the_wire(request := edited).texts())
            recorded = intervention.reply(request, self)
        return request, recorded

    def answered(self, reply: ModelReply, body: Json | None = None, recorded: Recorded | None = None) -> None:
        self.set(
            {
                keys.OUTPUT_MESSAGES: json_attribute(reply.choices) if reply.choices else None,
                keys.FINISH_REASONS: [each["finish_reason"] for each in reply.choices if each["finish_reason"]] or None,
                keys.INPUT_TOKENS: reply.input_tokens,
                keys.OUTPUT_TOKENS: reply.output_tokens,
                keys.CACHED_TOKENS: reply.cached_tokens,
                keys.REASONING_TOKENS: reply.reasoning_tokens,
                keys.RESPONSE_ID: reply.id,
                keys.PROVIDER: reply.provider,
                keys.LLM_LOAD_MS: None if recorded else reply.load_ms,
                keys.LLM_RESPONSE: json_attribute(_without_credentials(body)) if body else None,
            }
        )
        if recorded:
            self.set({keys.LLM_SERVED: recorded.served, keys.LLM_RECORDED_MS: recorded.ms})
            self.set({keys.LLM_OVERFLOW: recorded.overflow or None, keys.LLM_WINDOW: recorded.context_window})
        if self._on_server.is_kept and reply.id:
            kept.keep(self._on_server, self._history, reply)
        said = [texts(each) for each in reply.choices]
        self._exchange.end_ns = time.time_ns()
        for text in said:
            Conversations.of(self.recording).note_reply(self._exchange, self._asked, text)
        self.trace.tool_calls += ids_in(reply.choices, "tool_call")
        if strand := self._placement.strand:
            strand.note_output(said)
            strand.note_reply(reply_mark(reply.id) if reply.id else "")
        if intervention := self.recording.intervention:
            for text in filter(None, said):
                intervention.produced(self, text)

    def end(self, error: BaseException | None = None, end_ns: int | None = None) -> None:
        was_open, end_ns = self.writable, end_ns or time.time_ns()
        super().end(error, end_ns)
        if was_open and self._placement.step:
            guarded(self._placement.step.call_ended)(end_ns)


class Prompt:
    """A request, with what a span says of it."""

    def __init__(self, request: Json, model: object, messages: Sequence[Json], known: Mapping[str, Any]) -> None:
        self.request, self.model, self.messages, self._known = request, model, messages, known
        self.operation = "text_completion" if isinstance(request.get("prompt"), str) else "chat"

    @classmethod
    def on_the_wire(cls, request: ModelRequest) -> "Prompt":
        api = request.api
        known = {keys.PROVIDER: api.provider, keys.LLM_API: api.name, keys.LLM_PATH: request.path}
        return cls(
            request.body,
            request.model,
            request.messages,
            known | {keys.LLM_SERVER_CUTS: api.may_cut(request.body) or None},
        )

    @classmethod
    def given(cls, request: object, provider: str | None) -> "Prompt":
        """From live objects, in the shape of OpenAI, Anthropic, Ollama or LangChain."""
        copy = snapshot(request)
        if not isinstance(copy, dict):
            copy = {"prompt" if isinstance(copy, str) else "messages": copy}
        given: Any = next((copy[name] for name in ("messages", "input", "prompt") if copy.get(name)), [])
        messages = [genai_message(copy[name], "system") for name in ("system", "instructions") if copy.get(name)]
        messages += converted(_read_message, given if isinstance(given, list) else [given], "user")
        return cls(copy, copy.get("model"), messages, {keys.PROVIDER: provider})

    @property
    def on_server(self) -> OnServer:
        if api := APIS.get(self._known.get(keys.LLM_API, "")):
            return api.on_server(self.request)
        # A hook's or a mark's request, whose reply has no id by which to go on from it.
        return replace(APIS[OpenAIResponses.name].on_server(self.request), is_kept=False)

    def by(self, provider: str | None) -> "Prompt":
        return Prompt(self.request, self.model, self.messages, {**self._known, keys.PROVIDER: provider})

    def for_replay(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in self.attributes().items()
            if key in (keys.LLM_API, keys.LLM_PATH, keys.LLM_REQUEST)
        }

    def attributes(self) -> dict[str, Any]:
        return {
            keys.OPERATION: self.operation,
            keys.REQUEST_MODEL: self.model,
            **self._known,
            **self.texts(),
        }

    def texts(self) -> dict[str, Any]:
        request = json_attribute(_without_credentials(self.request))
        return {keys.LLM_REQUEST: request, keys.INPUT_MESSAGES: json_attribute(list(self.messages))}


def _read_message(item: Any, default_role: str) -> Json:
    is_item = isinstance(item, dict) and str(item.get("type")).endswith(("_call", "_call_output"))
    return (_read_any_message if is_item else genai_message)(item, default_role)


def _without_credentials(body: Json) -> Json:
    safe = body if _CREDENTIALS.isdisjoint(body) else {k: v for k, v in body.items() if k not in _CREDENTIALS}
    for name in _SERVER_LISTS:
        if isinstance(servers := safe.get(name), list):
            safe = safe | {name: [_without_credentials(each) if isinstance(each, dict) else each for each in servers]}
    return safe
