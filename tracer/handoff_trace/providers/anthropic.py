"""Anthropic's Messages API, at Anthropic, on Vertex AI, and through Bedrock's InvokeModel."""

import json
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers.api import Api, Cleared, ModelReply, ModelRequest, OnServer
from handoff_trace.providers.framing import added_up, by_index
from handoff_trace.providers.messages import (
    Json,
    choice,
    genai_message,
    parsed_input,
    parts_of,
    server_call_part,
    server_result_part,
    text_part,
    texts,
    total,
)

_GROWING = {"text", "thinking", "signature", "partial_json", "content"}
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal", "context_window": "model_context_window_exceeded"}
# Work that is billed, and that the totals of `usage` leave out.
_BESIDE_THE_TOTAL = ("compaction", "advisor_message")
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Api):
    name, provider = "anthropic", "anthropic"
    path = re.compile(
        r"/v1/messages$|/models?/(?P<model>.+)(?::rawPredict|:streamRawPredict|/invoke|/invoke-with-response-stream)$"
    )
    system = ("system",)

    def recognises(self, request: ModelRequest) -> bool:
        is_ours = request.path == "/v1/messages" or "anthropic_version" in request.body
        return super().recognises(request) and is_ours and request.model != "count-tokens"

    def message(self, item: Any, default_role: str) -> Json:
        message = genai_message(item, default_role)
        return message | {"parts": [_part(part) for part in message["parts"]]}

    def read_history(self, messages: list[Json]) -> list[Json]:
        """The server leaves out all that comes before a summary of its own."""
        for place in reversed(range(len(messages))):
            parts = messages[place]["parts"]
            for at, part in enumerate(parts):
                if part.get("type") == "compaction" and part.get("content"):
                    rest = [messages[place] | {"parts": parts[at + 1 :]}] if parts[at + 1 :] else []
                    return [{"role": "user", "parts": [text_part(part["content"])]}, *rest, *messages[place + 1 :]]
        return messages

    def on_server(self, body: Json) -> OnServer:
        thread = body.get("thread")
        return OnServer(thread.get("previous_message_id"), is_kept=True) if isinstance(thread, dict) else OnServer()

    def may_clear(self, body: Json) -> bool:
        return "context_management" in body

    def cleared(self, asked: Json, body: Json) -> Cleared | None:
        rules = (asked.get("context_management") or {}).get("edits") or ()
        edits = (body.get("context_management") or {}).get("applied_edits") or ()
        results, thoughts = (
            sum(edit.get(f"cleared_{k}") or 0 for edit in edits) for k in ("tool_uses", "thinking_turns")
        )
        spared = tuple(name for rule in rules for name in rule.get("exclude_tools") or ())
        return Cleared(results, spared, thoughts) if results or thoughts else None

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        billed = [usage, *(each for each in usage.get("iterations") or () if each.get("type") in _BESIDE_THE_TOTAL)]
        parts = self.message({"content": body.get("content")}, "assistant")["parts"]
        return ModelReply(
            [choice(parts, body.get("stop_reason"))],
            total(*(each.get(key) for each in billed for key in _INPUT)),
            total(*(each.get("output_tokens") for each in billed)),
            total(*(each.get("cache_read_input_tokens") for each in billed)),
            (usage.get("output_tokens_details") or {}).get("thinking_tokens"),
            body.get("id"),
        )

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        calls = [
            {"type": "tool_use", "id": call["id"] or f"toolu_{place}", "name": call["name"], "input": call["arguments"]}
            for place, call in enumerate(parts_of(message, "tool_call"))
        ]
        said = [{"type": "text", "text": texts(message)}] if texts(message) or not calls else []
        return {"id": "recorded", "type": "message", "role": "assistant", "model": model, "content": said + calls} | {
            "stop_reason": _STOP_REASONS.get(message["finish_reason"], "tool_use" if calls else "end_turn"),
            "usage": {"input_tokens": reply.input_tokens or 0, "output_tokens": reply.output_tokens or 0},
        }

    def assemble(self, events: list[Json]) -> Json:
        heads = [
            event.get("message")
            or event["delta"] | {key: event[key] for key in ("usage", "context_management") if key in event}
            for event in events
            if event.get("type") in ("message_start", "message_delta")
        ]
        return added_up(heads, ()) | {
            "content": [_block(each) for each in by_index([e for e in events if "index" in e])]
        }

    def events(self, body: Json) -> Iterator[Json]:
        last = {key: body[key] for key in ("usage", "context_management") if key in body}
        usage = {key: value for key, value in (body.get("usage") or {}).items() if key != "iterations"}
        first: Json = {key: value for key, value in body.items() if key not in last}
        yield {"type": "message_start", "message": first | {"content": [], "stop_reason": None, "usage": usage}}
        for index, block in enumerate(body["content"]):
            deltas = [{"type": f"{k}_delta", k: block[k]} for k in ("text", "thinking", "signature") if k in block]
            empty: Json = {key: "" for key in ("text", "thinking", "signature") if key in block}
            if "input" in block:
                empty, deltas = (
                    {"input": {}},
                    [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
                )
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": stop} | last
        yield {"type": "message_stop"}


def _part(part: Json) -> Json:
    """The blocks that only this API has."""
    kind = str(part.get("type"))
    if kind.endswith("_tool_use"):
        return server_call_part(part.get("id"), part.get("name"), part.get("input"))
    if kind.endswith("_tool_result"):
        return server_result_part(part.get("tool_use_id"), part.get("content"))
    if kind == "compaction":
        return text_part(part.get("content") or "", kind)
    return text_part("", "reasoning") if kind == "redacted_thinking" else part


def _block(events: list[Json]) -> Json:
    start = next((event["content_block"] for event in events if "content_block" in event), {"type": "text"})
    deltas = [event["delta"] for event in events if "delta" in event]
    cited = [{"citations": [delta["citation"]]} if "citation" in delta else delta for delta in deltas]
    block = added_up([start, *cited], _GROWING) | {"type": start["type"]}
    if written := block.pop("partial_json", None):
        block["input"] = parsed_input(written)
    return block
