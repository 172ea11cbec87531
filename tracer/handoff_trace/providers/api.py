"""What every LLM API's file provides, and the requests and replies that it deals in."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

from handoff_trace.providers import framing
from handoff_trace.providers.messages import BLOCKS, Json, block_part, converted, genai_message, text_part

# These say who asks, or how a model runs or delivers, and not what it is asked. The last are among Ollama's options.
_INCIDENTAL = frozenset(
    {"stream", "stream_options", "keep_alive", "background", "user", "metadata", "requestMetadata", "labels"}
    | {"prompt_cache_key", "safety_identifier"}
    | {"num_thread", "num_gpu", "main_gpu", "num_batch", "use_mmap", "use_mlock", "low_vram", "numa"}
)
# An id that a client made up for a tool call, where the server gave none.
_MADE_UP_ID = re.compile(r'("(?:id|tool_call_id|call_id)": "[\w-]*?)[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}"')
# The keys under which a message has its texts, and those under which everything is a tool's result.
_TEXT_KEYS = frozenset({"content", "text", "output", "parts", "functionResponse", "function_response", "toolResult"})
_RESULT_KEYS = frozenset({"response", "json", "result", "document"})
# Bedrock's InvokeModel takes each maker's own body.
INVOKE = r"/model/(?P<model>.+)/invoke(?:-with-response-stream)?$"
_INVOKE_STREAM = "/invoke-with-response-stream"


@dataclass(slots=True)
class ModelReply:
    """What a reply says, whatever its API. What is unknown is None."""

    # GenAI messages, each with a "finish_reason" in the words of `endings.py`.
    choices: list[Json] = field(default_factory=list)
    # With those that were read from the cache.
    input_tokens: int | None = None
    # With those that were spent on reasoning.
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    id: str | None = None
    load_ms: float | None = None
    # Where the reply shows that another server than the API's own wrote it.
    provider: str | None = None


@dataclass(frozen=True, slots=True)
class OnServer:
    """What a request says of the history that its server keeps."""

    # The reply, or the conversation, whose history the server puts in front of this prompt.
    previous: str | None = None
    conversation: str | None = None
    # A later request may go on from this one's reply.
    is_kept: bool = False
    # The prompt holds something that only the server can read.
    is_opaque: bool = False
    # Text of the prompt that the server holds and that no run can have made, as a phrase for "Not seen".
    unseen: str | None = None


@dataclass(frozen=True, slots=True)
class Cleared:
    """What a server says that it took out of a prompt, the oldest first."""

    results: int = 0
    # The tools whose results stay.
    spared: tuple[str, ...] = ()
    # Turns whose reasoning went.
    thoughts: int = 0


class Api(ABC):
    """One LLM API. To add one, write its file and list it in `providers.APIS`:

        class Echo(Api):
            name, provider = "echo", "echo"
            path = re.compile(r"/echo$")
            history = "turns"

            def read(self, body):
                return ModelReply([choice([text_part(body["said"])], body["why"])])

            def compose(self, reply, model):
                return {"said": texts(reply.choices[0]), "why": reply.choices[0]["finish_reason"]}

            def assemble(self, events):
                return events[-1] | {"said": "".join(event["said"] for event in events)}

    A POST to `…/echo` with a "model" and "turns" is then recorded, replayed and open to experiments, on every HTTP
    client. A reply's "body" is always its unstreamed form: `assemble` and `events` go between the two forms.
    """

    name: ClassVar[str]
    provider: ClassVar[str]
    # Matches the end of a URL's path, which is all of the URL that is stored. A group "model" names the model.
    path: ClassVar[re.Pattern[str]]
    # The request's keys that hold its system prompt and its messages.
    system: ClassVar[tuple[str, ...]] = ()
    history: ClassVar[str] = "messages"
    # The keys that lead to texts which the server puts into the prompt, such as documents.
    attached: ClassVar[tuple[str, ...]] = ()

    def recognises(self, request: "ModelRequest") -> bool:
        """Whether a request to a matching path is for a model. Other services use such paths too."""
        return bool(request.model and request.body.get(self.history))

    def message(self, item: Any, default_role: str) -> Json:
        """One of a request's messages, or its system prompt, in GenAI parts."""
        return genai_message(item, default_role)

    def read_history(self, messages: list[Json]) -> list[Json]:
        """Those of a request's messages, in GenAI parts, that the model is shown."""
        return messages

    def on_server(self, body: Json) -> OnServer:
        return OnServer()

    def may_clear(self, body: Json) -> bool:
        """Whether the request lets the server clear old parts of its prompt, which the reply then tells of."""
        return False

    def cleared(self, asked: Json, body: Json) -> Cleared | None:
        """From a request's body and its reply's."""
        return None

    def sampling(self, body: Json) -> Json:
        """The part of a request that holds "temperature"."""
        return body

    def may_cut(self, body: Json) -> bool:
        """Whether the request lets the server leave out what does not fit, without a word."""
        return False

    def is_streamed(self, request: "ModelRequest") -> bool:
        return bool(request.body.get("stream")) or request.path.endswith(_INVOKE_STREAM)

    @abstractmethod
    def read(self, body: Json) -> ModelReply: ...

    @abstractmethod
    def compose(self, reply: ModelReply, model: str | None) -> Json:
        """The body that would say this, for a recording that kept no body."""

    @abstractmethod
    def assemble(self, events: list[Json]) -> Json:
        """The body that a stream's events add up to. They may stop short."""

    def body_in(self, content: bytes) -> tuple[Json, str | None]:
        """The body of a response, streamed or not, and any failure that the server reported in it."""
        events = framing.read_events(content)
        is_whole = len(events) == 1 and content.lstrip().startswith(b"{")
        body = events[0] if is_whole else self.assemble(events) if events else {}
        return body, next(filter(None, map(framing.error_in, [*events, body])), None)

    def events(self, body: Json) -> Iterator[Json]:
        """A stream that adds up to the body."""
        yield body

    def frame(self, events: list[Json], request: "ModelRequest") -> tuple[str, bytes]:
        """A stream's content type and content."""
        return framing.server_sent(events)


@dataclass(frozen=True)
class ModelRequest:
    api: Api
    path: str
    # Parts of it are shared with other requests, so it is never changed in place.
    body: Json

    @property
    def model(self) -> str | None:
        found = self.api.path.search(self.path)
        name = (found and found.groupdict().get("model")) or self.body.get("model")
        return name if isinstance(name, str) else None

    @property
    def temperature(self) -> float | None:
        value = self.api.sampling(self.body).get("temperature")
        return value if isinstance(value, int | float) else None

    @cached_property
    def messages(self) -> list[Json]:
        """The prompt in GenAI parts, its system prompt first."""
        read = self.api.message
        system = converted(read, [self.body[key] for key in self.api.system if self.body.get(key)], "system")
        attached = _under(self.body, self.api.attached)
        given = attached.values() if isinstance(attached, dict) else _listed(attached)
        system += [{"role": "system", "parts": [_attachment(each)]} for each in given]
        history = converted(read, _listed(self.body.get(self.api.history)), "user")
        return system + self.api.read_history(history)

    def key(self) -> str:
        """The same for two requests that ask the same of the same model."""
        return _MADE_UP_ID.sub(r'\1"', json.dumps([self.api.name, self.model, essentials(self.body)], sort_keys=True))

    def editing(self, change: Callable[[str, str], str]) -> "ModelRequest":
        """The request with `change(role, text)` for each text and tool result, in order. Itself if none changed."""
        body = {key: _edited(self.body[key], "system", change) for key in self.api.system if self.body.get(key)}
        if attached := _under(self.body, self.api.attached):
            body |= _with(self.body, self.api.attached, _edited(attached, "system", change, is_result=True))
        if given := self.body.get(self.api.history):
            items = [_edited(item, self._role(item), change) for item in _listed(given)]
            body[self.api.history] = items if isinstance(given, list) else items[0]
        return self if self.body | body == self.body else replace(self, body=self.body | body)

    def with_model(self, model: str) -> "ModelRequest":
        found = self.api.path.search(self.path)
        if found and found.groupdict().get("model"):
            return replace(self, path=self.path[: found.start("model")] + model + self.path[found.end("model") :])
        return replace(self, body=self.body | {"model": model})

    def answer(self, body: Json) -> tuple[str, bytes]:
        """The content type and content with which a server would give this reply, streamed if that was asked for."""
        if self.api.is_streamed(self):
            events = list(self.api.events(body))
            is_wrapped = self.path.endswith(_INVOKE_STREAM)
            return framing.passed_through_aws(events) if is_wrapped else self.api.frame(events, self)
        return "application/json", json.dumps(body).encode()

    def _role(self, item: Any) -> str:
        [message] = converted(self.api.message, [item], "user")
        is_result = any(part.get("type") == "tool_call_response" for part in message["parts"])
        return "tool" if is_result else str(message["role"])


@dataclass(frozen=True, slots=True)
class Recorded:
    """A reply to give in place of the model's."""

    body: Json
    served: Literal["replay", "reuse"] = "reuse"
    # How long the model took when it was asked.
    ms: float | None = None
    overflow: bool = False
    context_window: int | None = None


class RequestRefused(Exception):
    """The request must not be sent, and has no recorded reply. Its client gets this text with HTTP 400."""


def essentials(body: Mapping[str, Any]) -> Json:
    """The parts of a request that decide its reply."""
    kept = {key: value for key, value in body.items() if key not in _INCIDENTAL and value not in (None, [])}
    return kept | ({"options": essentials(kept["options"])} if isinstance(kept.get("options"), Mapping) else {})


def _under(body: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body if path else None


def _with(body: Json, path: tuple[str, ...], value: Any) -> Json:
    """The body's first key on the path, with the value at the path's end."""
    return {path[0]: body[path[0]] | _with(body[path[0]], path[1:], value) if path[1:] else value}


def _attachment(given: Any) -> Json:
    return text_part(document_text(given)) if not isinstance(given, dict) or "type" not in given else block_part(given)


def document_text(document: Any) -> str:
    """Its texts, a line each."""
    if isinstance(document, dict):
        return "\n".join(document_text(value) for key, value in document.items() if key != "id")
    return "\n".join(map(document_text, document)) if isinstance(document, list) else str(document)


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given] if given else []


def _edited(value: Any, role: str, change: Callable[[str, str], str], is_result: bool = False) -> Any:
    if isinstance(value, str):
        return change(role, value)
    if isinstance(value, list):
        return [_edited(item, role, change, is_result) for item in value]
    # Reasoning is signed, and a server refuses it changed.
    if not isinstance(value, dict) or (not is_result and (value.get("thought") or value.get("type") == "reasoning")):
        return value
    # Within a result too, a typed block has its text under one key.
    is_result = is_result and not (isinstance(kind := value.get("type"), str) and kind in BLOCKS)
    keys = [key for key in value if is_result or key in _TEXT_KEYS or key in _RESULT_KEYS]
    return value | {key: _edited(value[key], role, change, is_result or key in _RESULT_KEYS) for key in keys}
