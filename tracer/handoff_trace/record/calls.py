"""Marking an LLM call."""

from collections.abc import Mapping
from typing import Any

from handoff_trace.providers.api import ModelReply
from handoff_trace.providers.messages import Json, choice, genai_message
from handoff_trace.record.callers.call_scope import CallScope, Opener, Prompt
from handoff_trace.record.guard import guarded
from handoff_trace.record.mark import Mark
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import snapshot


class llm_call(Mark):
    """Record a call to a client that is not traced for you: `with llm_call(request) as call: call.reply(text)`.

    `request` is the whole request in the OpenAI or Ollama shape: "model", "messages" (or "prompt") and any options.
    """

    def __init__(self, request: Mapping[str, Any], *, provider: str | None = None) -> None:
        self._request, self._provider = request, provider

    def _start(self) -> Scope | None:
        parent = current()
        return start_call(parent, self._request, self._provider, "mark") if parent and not is_call(parent) else None

    @guarded
    def reply(
        self,
        message: object,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        finish_reason: str | None = None,
    ) -> None:
        """Record the reply: text, or a message with "content" and "tool_calls". Leave out whatever is unknown."""
        if isinstance(self._scope, CallScope):
            self._scope.answered(ModelReply([choice_of(message, finish_reason)], input_tokens, output_tokens))


def is_call(place: Scope | Recording) -> bool:
    """Whether an LLM call made here is a lower layer of one that is already counted."""
    return isinstance(place, Scope) and place.kind == "llm"


@guarded
def start_call(parent: Scope | Recording, request: object, provider: str | None, opener: Opener) -> CallScope:
    return CallScope(parent, Prompt.given(request, provider), opener)


def choice_of(message: object, finish_reason: str | None) -> Json:
    """A live reply, as text or as a message."""
    return choice(genai_message(snapshot(message), "assistant")["parts"], finish_reason)
