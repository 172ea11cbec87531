"""What every source of replies takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handoff_trace.model.trace import ToolCall
from handoff_trace.providers.api import ModelReply
from handoff_trace.providers.messages import call_part, choice, parts_of, text_part, texts
from handoff_trace.runtime.interventions.replay import Replay

# The body of an Ollama chat request: "model", "messages", "options", and "format" or "tools" where used.
Request = Mapping[str, Any]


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
    # Such as "replay" or "reuse", where no model was called.
    served: str | None = None

    @classmethod
    def read(cls, reply: ModelReply, elapsed_ms: float | None = None) -> "Reply":
        """The first choice of a reply that took this long, with any time to load the model."""
        said = reply.choices[0]
        calls = [(c["name"], c["arguments"] or {}, c["id"]) for c in parts_of(said, "tool_call")]
        return cls(
            texts(said),
            tuple(
                ToolCall(id, name, given if isinstance(given, dict) else {"unparsed": given})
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

    @property
    def in_parts(self) -> ModelReply:
        """The reverse of `read`."""
        parts = [text_part(self.thinking, "reasoning"), text_part(self.text)]
        parts += [call_part(call.id, call.name, dict(call.arguments)) for call in self.tool_calls]
        said = [choice(parts, self.finish_reason)]
        return ModelReply(said, self.input_tokens, self.output_tokens, load_ms=self.load_ms)


@dataclass(frozen=True, slots=True)
class CallPlace:
    """Where in a run a call is made."""

    task: str
    step: str


class Source(ABC):
    """Answers requests. It is called from several threads at once."""

    provider: str | None = "ollama"
    # With one, no model is called.
    replay: Replay | None = None

    @property
    def url(self) -> str:
        """The server's address, without any credentials."""
        return ""

    @abstractmethod
    def answer(self, request: Request, place: CallPlace) -> Reply: ...

    @abstractmethod
    def default_model(self, place: CallPlace | None = None) -> str | None:
        """The model to name when the user chose none."""

    def prepare(self, models: set[str]) -> None:  # noqa: B027
        """Called before each run of a built-in pipeline. Raises if it could not be served."""
