"""OpenAI's completions, as Azure, Mistral, litellm, vLLM and other compatible servers also speak them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers import framing
from handoff_trace.providers.api import Api, ModelReply, ModelRequest
from handoff_trace.providers.framing import added_up, by_index
from handoff_trace.providers.messages import Json, choice, genai_message, parts_of, texts

_GROWING = {
    *("content", "text", "refusal", "reasoning", "reasoning_content", "thinking"),
    *("arguments", "input", "data", "transcript"),
}


class OpenAIChat(Api):
    name, provider = "openai_chat", "openai"
    path = re.compile(r"/(?:chat|agents)/completions$")

    def recognises(self, request: ModelRequest) -> bool:
        # Azure, and a server with one model, need no model's name.
        return isinstance(request.body.get("messages"), list)

    def read(self, body: Json) -> ModelReply:
        # Groq's streams have theirs in a field of its own.
        usage = body.get("usage") or (body.get("x_groq") or {}).get("usage") or {}
        return ModelReply(
            [choice(self._parts(each), each.get("finish_reason")) for each in body.get("choices") or ()],
            usage.get("prompt_tokens"),
            usage.get("completion_tokens"),
            (usage.get("prompt_tokens_details") or {}).get("cached_tokens", usage.get("prompt_cache_hit_tokens")),
            (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
            body.get("id"),
            provider="ollama" if body.get("system_fingerprint") == "fp_ollama" else None,
        )

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        choices = [
            {"index": index, "message": chat_message(each), "finish_reason": each["finish_reason"] or _usual(each)}
            for index, each in enumerate(reply.choices)
        ]
        body = {"id": "recorded", "object": "chat.completion", "created": 0, "model": model, "choices": choices}
        if reply.input_tokens is None or reply.output_tokens is None:
            return body
        counts = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        return body | {"usage": counts | {"total_tokens": sum(counts.values())}}

    def assemble(self, events: list[Json]) -> Json:
        body = added_up(events, ())
        choices = [added_up(pieces, _GROWING) for pieces in by_index(body.get("choices") or [])]
        for each in choices:
            if message := each.pop("delta", None):
                calls = message.get("tool_calls")
                each["message"] = message | ({"tool_calls": _whole_calls(calls)} if calls else {})
        return body | {"object": str(body.get("object")).removesuffix(".chunk"), "choices": choices}

    def events(self, body: Json) -> Iterator[Json]:
        head = {key: value for key, value in body.items() if key != "usage"} | {"object": "chat.completion.chunk"}
        choices = body.get("choices") or []
        for index, each in enumerate(choices):
            delta = dict(each.get("message") or {})
            if calls := delta.get("tool_calls"):
                delta["tool_calls"] = [call | {"index": place} for place, call in enumerate(calls)]
            if isinstance(blocks := delta.get("content"), list):
                # Programs expect text as text, whatever came before it.
                *first, delta["content"] = [b["text"] if b.get("type") == "text" else [b] for b in blocks] or [""]
                yield from (
                    head | {"choices": [{"index": index, "delta": {"content": c}, "finish_reason": None}]}
                    for c in first
                )
            rest = {key: value for key, value in each.items() if key != "message"}
            # Usage rides on the last choice: a program that did not ask for it expects no chunk without choices.
            usage = {"usage": body.get("usage")} if index == len(choices) - 1 else {}
            yield head | {"choices": [rest | {"delta": delta}]} | usage

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        return framing.server_sent(events, "data: [DONE]\n\n")

    def _parts(self, each: Json) -> list[Json]:
        return list(genai_message(each.get("message") or each.get("text"), "assistant")["parts"])


class OpenAICompletions(OpenAIChat):
    """Plain text. A reply is a chat completion's, with a text for each message."""

    name = "openai_completions"
    path = re.compile(r"/completions$")
    history = "prompt"

    def recognises(self, request: ModelRequest) -> bool:
        return bool(request.model and request.body.get("prompt"))

    def message(self, item: Any, default_role: str) -> Json:
        return genai_message({"content": item}, default_role)

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        body = super().compose(reply, model)
        for each in body["choices"]:
            each["text"] = each.pop("message")["content"] or ""
        return body | {"object": "text_completion"}

    def events(self, body: Json) -> Iterator[Json]:
        yield body


def chat_message(message: Json, id_prefix: str = "call") -> Json:
    """A model's GenAI message as this API writes it."""
    calls = [
        {
            "id": call["id"] or f"{id_prefix}_{place}",
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])},
        }
        for place, call in enumerate(parts_of(message, "tool_call"))
    ]
    if calls:
        return {"role": "assistant", "content": texts(message) or None, "tool_calls": calls}
    return {"role": "assistant", "content": texts(message)}


def _usual(message: Json) -> str:
    return "tool_calls" if parts_of(message, "tool_call") else "stop"


def _whole_calls(pieces: list[Json]) -> list[Json]:
    """Some servers give every call the same index, or none; a new id then starts a new call."""
    calls: dict[object, list[Json]] = {}
    latest: dict[object, object] = {}
    for piece in pieces:
        index = piece.get("index", 0)
        key = latest[index] = piece.get("id") or latest.get(index, index)
        calls.setdefault(key, []).append({name: value for name, value in piece.items() if name != "index"})
    return [added_up(parts, _GROWING) for parts in calls.values()]
