"""Cohere's chat, version 2. Its messages are nearly OpenAI's."""

import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers.api import Api, ModelReply, document_text
from handoff_trace.providers.framing import added_up, by_index
from handoff_trace.providers.messages import Json, choice, genai_message, parts_of, texts, total
from handoff_trace.providers.openai_chat import chat_message

_FINISH_REASONS = {"length": "MAX_TOKENS", "incomplete": "ERROR", "content_filter": "ERROR"}
_GROWING = {"text", "thinking", "arguments", "tool_plan"}
# The lists of a reply's message, and what the events of each are called.
_LISTS = {"content": "content", "tool_calls": "tool-call", "citations": "citation"}


class Cohere(Api):
    name, provider = "cohere", "cohere"
    path = re.compile(r"/v2/chat$")
    attached = ("documents",)

    def message(self, item: Any, default_role: str) -> Json:
        if isinstance(item, dict) and item.get("role") == "tool" and isinstance(blocks := item.get("content"), list):
            item = item | {"content": document_text([block.get("document") or block.get("text") for block in blocks])}
        return genai_message(item, default_role)

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        tokens = usage.get("tokens") or usage.get("billed_units") or {}
        said = choice(
            genai_message(body.get("message") or {"content": ""}, "assistant")["parts"], body.get("finish_reason")
        )
        read, written = total(tokens.get("input_tokens")), total(tokens.get("output_tokens"))
        return ModelReply([said], read, written, total(usage.get("cached_tokens")), id=body.get("id"))

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        usual = "TOOL_CALL" if parts_of(message, "tool_call") else "COMPLETE"
        return {
            "id": "recorded",
            "finish_reason": _FINISH_REASONS.get(message["finish_reason"], usual),
            "message": chat_message(message) | {"content": [{"type": "text", "text": texts(message)}]},
            "usage": {"tokens": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}},
        }

    def assemble(self, events: list[Json]) -> Json:
        def pieces(kind: str, key: str) -> list[Json]:
            return [e for e in events if str(e.get("type")).startswith(kind) and _said(e).get(key)]

        message: Json = {"role": "assistant"} | added_up([*map(_said, pieces("tool-plan", "tool_plan"))], _GROWING)
        for key, kind in _LISTS.items():
            if items := [added_up([_said(e)[key] for e in each], _GROWING) for each in by_index(pieces(kind, key))]:
                message[key] = items
        end = next((event.get("delta") for event in events if event.get("type") == "message-end"), None)
        return {"id": events[0].get("id"), **(end or {}), "message": message}

    def events(self, body: Json) -> Iterator[Json]:
        message = body.get("message") or {}
        yield {"type": "message-start", "id": body.get("id"), "delta": {"message": {"role": "assistant"}}}
        if plan := message.get("tool_plan"):
            yield {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": plan}}}
        for key, kind in _LISTS.items():
            for index, item in enumerate(message.get(key) or ()):
                for stage, piece in zip(("start", "delta"), _streamed(key, item), strict=False):
                    yield {"type": f"{kind}-{stage}", "index": index, "delta": {"message": {key: piece}}}
                yield {"type": f"{kind}-end", "index": index}
        yield {"type": "message-end", "delta": {key: body[key] for key in ("finish_reason", "usage") if key in body}}


def _said(event: Json) -> Json:
    return (event.get("delta") or {}).get("message") or {}


def _streamed(key: str, item: Json) -> list[Json]:
    """An item as it starts, and what is then added to it."""
    if key == "content":
        return [item | {item["type"]: ""}, {item["type"]: item[item["type"]]}]
    if key == "tool_calls":
        function = item["function"]
        return [item | {"function": function | {"arguments": ""}}, {"function": {"arguments": function["arguments"]}}]
    return [item]
