"""OpenAI's Responses API, whose prompts and replies are lists of items."""

import json
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers.api import Api, ModelReply, ModelRequest, OnServer
from handoff_trace.providers.endings import CUT, ending_of
from handoff_trace.providers.messages import (
    Json,
    block_part,
    choice,
    genai_message,
    media_part,
    parts_of,
    result_part,
    server_call_part,
    server_result_part,
    text_part,
    texts,
)

# A reply that was asked for with `background=True` is fetched from here.
FETCH_PATH = re.compile(r"/(?:responses|interactions)/(?P<id>[^/]+)$")
# The program runs these. Any other item of a call is one that the server ran itself.
_PROGRAM_CALLS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
)
_OLLAMA_ID = re.compile(r"resp_\d{1,6}")


class OpenAIResponses(Api):
    name, provider = "openai_responses", "openai"
    path = re.compile(r"/responses(?:/compact)?$")
    system, history = ("instructions",), "input"
    attached = ("prompt", "variables")

    def recognises(self, request: ModelRequest) -> bool:
        # A stored prompt names its own model, and a conversation on the server needs no new input.
        asked = any(key in request.body for key in ("input", "prompt", "previous_response_id", "conversation"))
        return asked and (bool(request.model) or isinstance(request.body.get("prompt"), dict))

    def message(self, item: Any, default_role: str) -> Json:
        kind = str(item.get("type") or "message") if isinstance(item, dict) else "message"
        if kind == "message":
            return genai_message(item, default_role)
        if kind.endswith("_call_output"):
            return {"role": "tool", "parts": [result_part(item.get("call_id"), item.get("output"))]}
        return {"role": "assistant", "parts": _parts(item, kind)}

    def on_server(self, body: Json) -> OnServer:
        conversation, items = body.get("conversation"), body.get("input")
        return OnServer(
            body.get("previous_response_id"),
            conversation.get("id") if isinstance(conversation, dict) else conversation,
            is_kept=body.get("store") is not False,
            is_opaque=isinstance(items, list) and any(_is_opaque(item) for item in items),
            unseen="the text of a prompt that is stored on the server"
            if isinstance(body.get("prompt"), dict)
            else None,
        )

    def may_cut(self, body: Json) -> bool:
        return body.get("truncation") == "auto"

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        # A compaction's output repeats the user's messages.
        said = (self.message(item, "assistant") for item in body.get("output") or ())
        parts = [part for message in said if message["role"] != "user" for part in message["parts"]]
        is_ollama = "presence_penalty" in body and _OLLAMA_ID.fullmatch(str(body.get("id")))
        reason = _reason(body, parts)
        if is_ollama and (limit := body.get("max_output_tokens")) and usage.get("output_tokens", 0) >= limit:
            # Ollama calls every reply completed.
            reason = "length"
        return ModelReply(
            [choice(parts, reason)] if parts or reason else [],
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            (usage.get("input_tokens_details") or {}).get("cached_tokens"),
            (usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
            body.get("id"),
            provider="ollama" if is_ollama else None,
        )

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        output = [_said("msg_recorded", texts(message))] if texts(message) else []
        for place, call in enumerate(parts_of(message, "tool_call")):
            named = {"id": f"fc_{place}", "call_id": call["id"] or f"call_{place}", "name": call["name"]}
            output.append({"type": "function_call", **named, "arguments": json.dumps(call["arguments"])})
        body = {"id": reply.id or "recorded", "object": "response", "created_at": 0, "model": model, "output": output}
        body |= {"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        if (reason := message["finish_reason"]) in CUT:
            why = "max_output_tokens" if reason == "length" else reason
            body |= {"status": "incomplete", "incomplete_details": {"reason": why}}
        if reply.input_tokens is None or reply.output_tokens is None:
            return body
        counts = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return body | {"usage": {**counts, "total_tokens": sum(counts.values()), **details}}

    def assemble(self, events: list[Json]) -> Json:
        body: Json = next((event["response"] for event in reversed(events) if event.get("response")), {})
        if body.get("status") == "in_progress" and not body.get("background"):
            body = body | {"status": None}
        if body.get("output"):
            return body
        items = {e.get("output_index"): e["item"] for e in events if e.get("type") == "response.output_item.done"}
        unfinished = [e for e in events if e.get("type") == "response.output_text.delta"]
        text = "".join(event["delta"] for event in unfinished if event.get("output_index") not in items)
        return body | {"output": [*items.values(), *([_said("msg_unfinished", text)] if text else [])]}

    def events(self, body: Json) -> Iterator[Json]:
        events: list[Json] = [{"type": "response.created", "response": body | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(body.get("output") or ()):
            events += [{"output_index": index} | event for event in _item_events(item)]
        events.append({"type": f"response.{body.get('status') or 'completed'}", "response": body})
        return (event | {"sequence_number": number} for number, event in enumerate(events))


def _is_opaque(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in ("compaction", "item_reference")


def _parts(item: Json, kind: str) -> list[Json]:
    if kind == "reasoning":
        thoughts = [block_part(block) for block in item.get("summary") or item.get("content") or ()]
        return [text_part(texts({"parts": thoughts}), "reasoning")] if thoughts else []
    if kind in _PROGRAM_CALLS:
        return [
            block_part(
                {"name": kind, "input": item.get("action") or item.get("operation")} | item | {"type": "tool_call"}
            )
        ]
    if kind == "image_generation_call" and item.get("result"):
        return [media_part("image", None, item["result"])]
    if kind.endswith("_call"):
        asked = item.get("arguments") or item.get("action") or item.get("queries") or item.get("code")
        result = item.get("output") or item.get("results") or item.get("outputs") or item.get("error")
        identity = item.get("id")
        return [server_call_part(identity, item.get("name") or kind, asked), server_result_part(identity, result)]
    # A compaction stands for history that only the server can read.
    return [{key: value for key, value in item.items() if key != "encrypted_content"}]


def _reason(body: Json, parts: list[Json]) -> str | None:
    status = body.get("status")
    if status == "incomplete":
        why = ending_of((body.get("incomplete_details") or {}).get("reason"))
        return why if why in CUT else status
    if status == "completed" and parts_of({"parts": parts}, "tool_call"):
        return "tool_calls"
    return None if status == "failed" else status


def _said(identity: str, text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": identity, "role": "assistant", "status": "completed", "content": content}


def _item_events(item: Json) -> Iterator[Json]:
    at, kind = {"item_id": item.get("id")}, item.get("type")
    empty: dict[object, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
    yield {"type": "response.output_item.added", "item": item | empty.get(kind, {})}
    if kind == "function_call":
        yield at | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        yield at | {"type": "response.function_call_arguments.done", "arguments": item["arguments"]}
    for index, part in enumerate(item["content"] if kind == "message" else ()):
        here, is_text = at | {"content_index": index}, part.get("type") == "output_text"
        yield here | {"type": "response.content_part.added", "part": part | {"text": ""} if is_text else part}
        if is_text:
            yield here | {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []}
            yield here | {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
        yield here | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "item": item}
