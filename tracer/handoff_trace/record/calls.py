"""Marking an LLM call."""

from collections.abc import Mapping
from typing import Any, Literal

from handoff_trace.providers.messages import genai_message, prompt_of
from handoff_trace.record.block import Block
from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import Recording, Scope, current
from handoff_trace.record.snapshot import json_attribute, snapshot
from handoff_trace.spans import keys

# Settings of the client, which a request may hold and the model never sees.
_CREDENTIALS = frozenset({"api_key", "headers", "extra_headers", "default_headers", "auth"})


class llm_call(Block):
    """Record a call to a client that is not traced for you: `with llm_call(request) as call: call.reply(text)`.

    `request` is the whole request in the OpenAI or Ollama shape: "model", "messages" (or "prompt") and any options.
    """

    def __init__(self, request: Mapping[str, Any], *, provider: str | None = None) -> None:
        self._request, self._provider = request, provider

    def _start(self) -> Scope | None:
        parent = current()
        return start_call(parent, self._request, self._provider) if parent and not is_call(parent) else None

    @guarded
    def reply(
        self,
        message: object,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        finish_reason: str | None = None,
        load_ms: float | None = None,
        served: Literal["replay", "reuse"] | None = None,
        recorded_ms: float | None = None,
    ) -> None:
        """Record the reply: text, or a message with "content" and "tool_calls". Leave out whatever is unknown.

        `load_ms` is time spent loading the model, which is kept out of latency. `served` says that no model was
        called; the latency is then `recorded_ms`.
        """
        if self._scope:
            self._scope.set(
                reply_attributes([(snapshot(message), finish_reason)], input_tokens, output_tokens)
                | {keys.LLM_LOAD_MS: load_ms, keys.LLM_SERVED: served, keys.LLM_RECORDED_MS: recorded_ms}
            )

    def overflowed(self, context_window: int | None = None) -> None:
        """Record that the prompt did not fit the model's window."""
        if self._scope:
            self._scope.set({keys.LLM_OVERFLOW: True, keys.LLM_WINDOW: context_window})


def is_call(place: Scope | Recording) -> bool:
    """Whether an LLM call made here is a lower layer of one that is already counted."""
    return isinstance(place, Scope) and place.kind == "llm"


@guarded
def start_call(parent: Scope | Recording, request: object, provider: str | None) -> Scope:
    attributes = request_attributes(request) | {keys.PROVIDER: provider}
    name = f"{attributes[keys.OPERATION]} {attributes[keys.REQUEST_MODEL] or ''}".rstrip()
    return Scope("llm", name, parent, attributes, loose=True)


def request_attributes(request: object) -> dict[str, Any]:
    copy = snapshot(request)
    if not isinstance(copy, dict):
        copy = {"prompt" if isinstance(copy, str) else "messages": copy}
    copy = {name: value for name, value in copy.items() if name not in _CREDENTIALS}
    return {
        keys.OPERATION: "text_completion" if isinstance(copy.get("prompt"), str) else "chat",
        keys.REQUEST_MODEL: copy.get("model"),
        keys.LLM_REQUEST: json_attribute(copy),
        keys.INPUT_MESSAGES: json_attribute(prompt_of(copy)),
    }


def reply_attributes(
    choices: list[tuple[Any, str | None]], input_tokens: int | None, output_tokens: int | None
) -> dict[str, Any]:
    """Each choice is a snapshotted message and its finish reason."""
    replies = [genai_message(message, "assistant") | {"finish_reason": reason} for message, reason in choices]
    return {
        keys.OUTPUT_MESSAGES: json_attribute(replies) if replies else None,
        keys.FINISH_REASONS: [reason for _, reason in choices if reason] or None,
        keys.INPUT_TOKENS: input_tokens,
        keys.OUTPUT_TOKENS: output_tokens,
    }
