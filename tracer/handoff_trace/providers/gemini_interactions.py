"""Gemini's Interactions API, whose prompts and replies are lists of steps."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from handoff_trace.providers import framing
from handoff_trace.providers.api import Api, ModelReply, ModelRequest, OnServer
from handoff_trace.providers.endings import CUT
from handoff_trace.providers.framing import added_up, by_index
from handoff_trace.providers.messages import (
    Json,
    block_part,
    call_part,
    choice,
    genai_message,
    parsed_input,
    parts_of,
    result_part,
    server_call_part,
    server_result_part,
    texts,
    total,
)

_ROLES = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
# What a step's deltas have been added to, by their type.
_LISTS = {"model_output": "content", "thought": "summary"}


class GeminiInteractions(Api):
    name, provider = "gemini_interactions", "gcp.gemini"
    path = re.compile(r"/interactions$")
    system, history = ("system_instruction",), "input"

    def recognises(self, request: ModelRequest) -> bool:
        asked = any(key in request.body for key in ("input", "previous_interaction_id", "continuation_token"))
        return asked and bool(request.model or request.body.get("agent"))

    def message(self, item: Any, default_role: str) -> Json:
        kind = str(item.get("type")) if isinstance(item, dict) else ""
        if kind in _ROLES:
            return genai_message({"content": item.get("content")}, _ROLES[kind])
        if kind == "function_result":
            return {"role": "tool", "parts": [result_part(item.get("call_id"), item.get("result"))]}
        if part := _models_part(item, kind):
            return {"role": "assistant", "parts": [part]}
        return genai_message(item, default_role)

    def on_server(self, body: Json) -> OnServer:
        is_opaque = bool(body.get("cached_content") or body.get("continuation_token"))
        unseen = "the steps of an agent that runs on the server" if body.get("agent") else None
        return OnServer(body.get("previous_interaction_id"), None, body.get("store") is not False, is_opaque, unseen)

    def sampling(self, body: Json) -> Json:
        return body.get("generation_config") or {}

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        said = (self.message(step, "assistant") for step in body.get("steps") or body.get("outputs") or ())
        parts = [part for message in said if message["role"] == "assistant" for part in message["parts"]]
        status = body.get("status")
        return ModelReply(
            [choice(parts, status)] if parts or status else [],
            total(usage.get("total_input_tokens"), usage.get("total_tool_use_tokens")),
            total(usage.get("total_output_tokens"), usage.get("total_thought_tokens")),
            usage.get("total_cached_tokens"),
            usage.get("total_thought_tokens"),
            body.get("id"),
        )

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        calls = [
            {"type": "function_call", "id": c["id"] or f"call_{place}", "name": c["name"], "arguments": c["arguments"]}
            for place, c in enumerate(parts_of(message, "tool_call"))
        ]
        said = [{"type": "model_output", "content": [{"type": "text", "text": texts(message)}]}]
        status = "requires_action" if calls else "completed"
        if (reason := message["finish_reason"]) in CUT:
            status = "budget_exceeded" if reason == "length" else "incomplete"
        return {"id": reply.id or "recorded", "model": model, "status": status} | {
            "steps": said + calls if texts(message) or not calls else calls,
            "usage": {"total_input_tokens": reply.input_tokens, "total_output_tokens": reply.output_tokens},
        }

    def assemble(self, events: list[Json]) -> Json:
        body: Json = {}
        for event in events:
            body |= event.get("interaction") or {key: event[key] for key in ("status", "usage") if key in event}
        # It says so until its last event, and would be taken for a reply that is being written in the background.
        if body.get("status") == "in_progress":
            body["status"] = None
        steps = [_step(pieces) for pieces in by_index([event for event in events if "index" in event])]
        return body | {"steps": steps or body.get("steps") or []}

    def events(self, body: Json) -> Iterator[Json]:
        head = {key: value for key, value in body.items() if key != "steps"}
        started = {key: value for key, value in head.items() if key != "usage"} | {"status": "in_progress"}
        yield {"event_type": "interaction.created", "interaction": started}
        for index, step in enumerate(body.get("steps") or ()):
            start, deltas = _streamed(step)
            yield {"event_type": "step.start", "index": index, "step": start}
            yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas)
            yield {"event_type": "step.stop", "index": index}
        yield {"event_type": "interaction.completed", "interaction": head}

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        return framing.server_sent(events, "event: done\ndata: [DONE]\n\n")


def _models_part(step: Any, kind: str) -> Json | None:
    if kind == "thought":
        return block_part(step | {"type": "reasoning"})
    if kind == "function_call":
        return call_part(step.get("id"), step.get("name"), step.get("arguments"))
    if kind.endswith("_call"):
        return server_call_part(step.get("id"), step.get("name") or kind, step.get("arguments"))
    return server_result_part(step.get("call_id"), step.get("result")) if kind.endswith("_result") else None


def _step(events: list[Json]) -> Json:
    step = dict(next((event["step"] for event in events if "step" in event), {"type": "model_output"}))
    deltas = [event["delta"] for event in events if "delta" in event]
    if written := "".join(each.get("arguments") or "" for each in deltas if each.get("type") == "arguments_delta"):
        step["arguments"] = parsed_input(written)
    blocks = list(step.get(key := _LISTS.get(step["type"], "")) or ())
    for delta in deltas:
        if delta.get("type") in ("thought_signature", step["type"]):
            step |= {name: value for name, value in delta.items() if name != "type"}
        elif delta.get("type") in ("thought_summary", "text", "image", "audio", "video", "document"):
            blocks.append(delta.get("content") or delta)
    return step | ({key: _texts_joined(blocks)} if blocks and key else {})


def _texts_joined(blocks: list[Json]) -> list[Json]:
    runs = groupby(blocks, lambda block: block.get("type") == "text")
    return [block for is_text, run in runs for block in ([added_up([*run], {"text"})] if is_text else run)]


def _streamed(step: Json) -> tuple[Json, list[Json]]:
    """A step as it starts, and its deltas."""
    kind = {"type": step["type"]}
    if step["type"] == "model_output":
        return kind, step.get("content") or []
    if step["type"] == "thought":
        signed = [{"type": "thought_signature", "signature": step["signature"]}] if "signature" in step else []
        return kind, [{"type": "thought_summary", "content": each} for each in step.get("summary") or ()] + signed
    if step["type"] == "function_call":
        return step | {"arguments": {}}, [{"type": "arguments_delta", "arguments": json.dumps(step["arguments"])}]
    return step, []
