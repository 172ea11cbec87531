"""Anthropic's Messages API, at Anthropic, on Vertex AI, and through Bedrock's InvokeModel."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers import framing
from handoff_trace.providers.api import Api, ModelReply, ModelRequest
from handoff_trace.providers.deltas import added_up, by_index
from handoff_trace.providers.messages import Json, choice, genai_message, parsed_input, parts_of, text_part, texts

_GROWING = {"text", "thinking", "signature", "partial_json", "content"}
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal", "context_window": "model_context_window_exceeded"}
_BEDROCK_STREAM = "/invoke-with-response-stream"


class Anthropic(Api):
    name, provider = "anthropic", "anthropic"
    path = re.compile(
        r"/v1/messages$|/models?/(?P<model>.+)(?::rawPredict|:streamRawPredict|/invoke|/invoke-with-response-stream)$"
    )
    system = ("system",)

    def recognises(self, request: ModelRequest) -> bool:
        return super().recognises(request) and (request.path == "/v1/messages" or "anthropic_version" in request.body)

    def message(self, item: Any, default_role: str) -> Json:
        message = genai_message(item, default_role)
        return message | {"parts": [_part(part) for part in message["parts"]]}

    def is_streamed(self, request: ModelRequest) -> bool:
        return super().is_streamed(request) or request.path.endswith(_BEDROCK_STREAM)

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        fresh, cached = usage.get("input_tokens"), usage.get("cache_read_input_tokens")
        parts = self.message({"content": body.get("content")}, "assistant")["parts"]
        return ModelReply(
            [choice(parts, body.get("stop_reason"))],
            None if fresh is None else fresh + (cached or 0) + (usage.get("cache_creation_input_tokens") or 0),
            usage.get("output_tokens"),
            cached,
            id=body.get("id"),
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
            event.get("message") or {**event["delta"], "usage": event.get("usage")}
            for event in events
            if event.get("type") in ("message_start", "message_delta")
        ]
        return added_up(heads, ()) | {
            "content": [_block(each) for each in by_index([e for e in events if "index" in e])]
        }

    def events(self, body: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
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
        yield {"type": "message_delta", "delta": stop, "usage": body.get("usage")}
        yield {"type": "message_stop"}

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        if not request.path.endswith(_BEDROCK_STREAM):
            return super().frame(events, request)
        return framing.aws_stream(
            [{"chunk": {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}} for e in events]
        )


def _part(part: Json) -> Json:
    """The blocks that only this API has."""
    kind = str(part.get("type"))
    if kind.endswith("_tool_use"):
        return {
            "type": "server_tool_call",
            "id": part.get("id"),
            "name": part.get("name"),
            "arguments": part.get("input"),
        }
    if kind.endswith("_tool_result"):
        return {"type": "server_tool_call_response", "id": part.get("tool_use_id"), "response": part.get("content")}
    return text_part("", "reasoning") if kind == "redacted_thinking" else part


def _block(events: list[Json]) -> Json:
    start = next((event["content_block"] for event in events if "content_block" in event), {"type": "text"})
    deltas = [event["delta"] for event in events if "delta" in event]
    cited = [{"citations": [delta["citation"]]} if "citation" in delta else delta for delta in deltas]
    block = added_up([start, *cited], _GROWING) | {"type": start["type"]}
    if written := block.pop("partial_json", None):
        block["input"] = parsed_input(written)
    return block
