"""Marking an LLM call."""

from collections.abc import Mapping
from typing import Any, Literal

from handoff_trace.record.block import Block
from handoff_trace.record.guard import guarded
from handoff_trace.record.messages import genai_message, genai_messages
from handoff_trace.record.scope import Scope, start
from handoff_trace.record.snapshot import snapshot, to_json
from handoff_trace.spans import keys


class llm_call(Block):
    """Record a call to a client that is not traced for you: `with llm_call(request) as call: call.reply(text)`.

    `request` is the whole request in the OpenAI or Ollama shape: "model", "messages" (or "prompt") and any options.
    """

    def __init__(self, request: Mapping[str, Any], *, provider: str | None = None) -> None:
        self._request, self._provider = request, provider

    @guarded
    def _start(self) -> Scope | None:
        model = self._request.get("model")
        attributes = {keys.OPERATION: "chat", keys.PROVIDER: self._provider, keys.REQUEST_MODEL: model}
        scope = start("llm", f"chat {model}" if model else "chat", attributes)
        if scope:
            messages = genai_messages(self._request.get("messages", self._request.get("prompt", [])))
            scope.set({keys.LLM_REQUEST: to_json(snapshot(self._request)), keys.INPUT_MESSAGES: to_json(messages)})
        return scope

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
            reply = genai_message(snapshot(message), "assistant") | {"finish_reason": finish_reason}
            self._scope.set(
                {
                    keys.OUTPUT_MESSAGES: to_json([reply]),
                    keys.INPUT_TOKENS: input_tokens,
                    keys.OUTPUT_TOKENS: output_tokens,
                    keys.FINISH_REASONS: [finish_reason] if finish_reason else None,
                    keys.LLM_LOAD_MS: load_ms,
                    keys.LLM_SERVED: served,
                    keys.LLM_RECORDED_MS: recorded_ms,
                }
            )

    def overflowed(self, context_window: int | None = None) -> None:
        """Record that the prompt did not fit the model's window."""
        if self._scope:
            self._scope.set({keys.LLM_OVERFLOW: True, keys.LLM_WINDOW: context_window})
