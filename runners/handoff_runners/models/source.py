"""What every source of replies takes and gives."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from handoff_trace.providers.api import ModelReply, ModelRequest, Recorded
from handoff_trace.providers.api import essentials as deciding_parts
from handoff_trace.providers.messages import call_part, choice, parts_of, text_part, texts

# The body of an Ollama chat request: "model", "messages", "options", and "format" or "tools" where used.
Request = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any]
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's reply. Whatever is unknown is None."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    thinking: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    # "stop", "length" at a token limit, or "unfinished" when the server gave up.
    finish_reason: str | None = None
    latency_ms: float | None = None
    load_ms: float | None = None
    overflow: bool = False
    context_window: int | None = None
    served: Literal["replay", "reuse"] | None = None

    @classmethod
    def read(cls, reply: ModelReply, elapsed_ms: float | None = None) -> "Reply":
        """The first choice of a reply that took this long, with any time to load the model."""
        said = reply.choices[0]
        calls = [(c["name"], c["arguments"] or {}, c["id"]) for c in parts_of(said, "tool_call")]
        return cls(
            texts(said),
            tuple(
                ToolCall(name, given if isinstance(given, dict) else {"unparsed": given}, id)
                for name, given, id in calls
            ),
            texts(said, "reasoning"),
            reply.input_tokens,
            reply.output_tokens,
            said["finish_reason"],
            None if elapsed_ms is None else round(max(elapsed_ms - (reply.load_ms or 0), 0), 1),
            reply.load_ms,
        )

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the next message of a conversation."""
        calls = [{"function": {"name": call.name, "arguments": dict(call.arguments)}} for call in self.tool_calls]
        extras = {"tool_calls": calls, "thinking": self.thinking}
        return {"role": "assistant", "content": self.text} | {key: value for key, value in extras.items() if value}

    def as_recorded(self, request: ModelRequest) -> Recorded:
        """The reply in the form of the request's API."""
        parts = [text_part(self.thinking, "reasoning"), text_part(self.text)]
        parts += [call_part(call.id, call.name, dict(call.arguments)) for call in self.tool_calls]
        reply = ModelReply(
            [choice(parts, self.finish_reason)], self.input_tokens, self.output_tokens, load_ms=self.load_ms
        )
        body = request.api.compose(reply, request.model)
        return Recorded(body, self.served or "replay", self.latency_ms, self.overflow, self.context_window)


@dataclass(frozen=True, slots=True)
class CallPlace:
    """Where in a run a call is made."""

    task: str
    step: str
    repeat: int = 0


class Source(ABC):
    """Answers requests. It is called from several threads at once."""

    provider: str | None = "ollama"
    # No model is called: every reply comes from a recording.
    replayed = False

    @abstractmethod
    def answer(self, request: Request, place: CallPlace) -> Reply: ...

    @abstractmethod
    def default_model(self, place: CallPlace | None = None) -> str | None:
        """The model to name when the user chose none."""

    def recorded(self, request: Request, place: CallPlace) -> Reply | None:
        """The reply if it needs no model; None where the pipeline's own client should send the request."""
        return None

    def prepare(self, models: set[str]) -> None:  # noqa: B027
        """Called before each run of a built-in pipeline. Raises if it could not be served."""

    def start_run(self) -> None:  # noqa: B027
        """Called as each run starts."""


def essentials(request: Request) -> dict[str, Any]:
    """The parts of a request that decide its reply."""
    kept = deciding_parts(request)
    if isinstance(messages := kept.get("messages"), list):
        kept["messages"] = [_with_parsed_arguments(message) for message in messages]
    return kept


def _with_parsed_arguments(message: Any) -> Any:
    """An OpenAI tool call as a recording keeps it: not the spacing of its arguments, nor a server's extra keys."""
    try:
        calls = [
            {"id": call["id"], "name": call["function"]["name"], "arguments": json.loads(call["function"]["arguments"])}
            for call in message["tool_calls"]
        ]
    except (LookupError, TypeError, ValueError):
        return message
    return {"role": message.get("role"), "content": message.get("content") or "", "tool_calls": calls}


def request_key(request: Request) -> str:
    return json.dumps(essentials(request), sort_keys=True, default=str)
