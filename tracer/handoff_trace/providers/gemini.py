"""Gemini's generateContent, at Google AI and on Vertex AI. A request's keys may be in either of two spellings."""

import json
import re
from itertools import groupby
from typing import Any

from handoff_trace.providers.api import Api, ModelReply, ModelRequest, OnServer
from handoff_trace.providers.framing import added_up, by_index
from handoff_trace.providers.messages import (
    Json,
    call_part,
    choice,
    media_part,
    parts_of,
    result_part,
    text_part,
    texts,
    total,
)
from handoff_trace.providers.roles import role_of

_FINISH_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY", "incomplete": "OTHER"}


class Gemini(Api):
    name, provider = "gemini", "gcp.gemini"
    path = re.compile(r"/(?P<model>[^/:]+):(?:generateContent|streamGenerateContent(?:\?alt=sse)?)$")
    system, history = ("systemInstruction", "system_instruction"), "contents"

    def message(self, item: Any, default_role: str) -> Json:
        item = item if isinstance(item, dict) else {"parts": {"text": str(item)}}
        given = item.get("parts") or []
        # Google's client gives a system instruction the role "user".
        role = default_role if default_role == "system" else role_of(item.get("role") or default_role)
        return {
            "role": role,
            "parts": [p for each in (given if isinstance(given, list) else [given]) for p in _parts(each)],
        }

    def on_server(self, body: Json) -> OnServer:
        return OnServer(is_opaque=bool(_field(body, "cachedContent", "cached_content")))

    def sampling(self, body: Json) -> Json:
        return _field(body, "generationConfig", "generation_config") or {}

    def is_streamed(self, request: ModelRequest) -> bool:
        return ":stream" in request.path

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usageMetadata") or {}
        said, thought = usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount")
        choices = [
            choice(self.message(each.get("content") or {}, "assistant")["parts"], each.get("finishReason"))
            for each in body.get("candidates") or ()
        ]
        if not choices and (body.get("promptFeedback") or {}).get("blockReason"):
            choices = [choice([], "content_filter")]
        read = total(usage.get("promptTokenCount"), usage.get("toolUsePromptTokenCount"))
        cached = usage.get("cachedContentTokenCount")
        return ModelReply(choices, read, total(said, thought), cached, thought, body.get("responseId"))

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        usage = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens}
        known = {key: count for key, count in usage.items() if count is not None}
        candidates = [{"index": index, **_candidate(each)} for index, each in enumerate(reply.choices)]
        return {"candidates": candidates, "usageMetadata": known, "modelVersion": model}

    def assemble(self, events: list[Json]) -> Json:
        body = added_up(events, ())
        candidates = [added_up(pieces, ()) for pieces in by_index(body.get("candidates") or [])]
        for content in filter(None, (each.get("content") for each in candidates)):
            runs = groupby(content.get("parts") or (), lambda part: ("text" in part, part.get("thought")))
            content["parts"] = [
                part for (is_text, _), run in runs for part in ([added_up([*run], {"text"})] if is_text else run)
            ]
        # Each event has the whole count so far.
        usage: Json = next((event["usageMetadata"] for event in reversed(events) if "usageMetadata" in event), {})
        return body | {"candidates": candidates, "usageMetadata": usage}

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        is_sse = request.path.endswith("alt=sse")
        return super().frame(events, request) if is_sse else ("application/json", json.dumps(events).encode())


def _field(item: Json, camel: str, snake: str) -> Any:
    return item.get(camel) or item.get(snake)


def _parts(part: Json) -> list[Json]:
    if isinstance(part.get("text"), str):
        return [text_part(part["text"], "reasoning" if part.get("thought") else "text")]
    if call := _field(part, "functionCall", "function_call"):
        return [call_part(call.get("id"), call.get("name"), call.get("args") or {})]
    if result := _field(part, "functionResponse", "function_response"):
        media = [each for inner in result.get("parts") or () for each in _parts(inner)]
        return [result_part(result.get("id"), result.get("response")) | {"name": result.get("name")}, *media]
    if data := _field(part, "inlineData", "inline_data") or _field(part, "fileData", "file_data"):
        mime_type = str(_field(data, "mimeType", "mime_type") or "")
        kind = mime_type.partition("/")[0]
        modality = kind if kind in ("image", "audio", "video") else "document"
        return [media_part(modality, mime_type, data.get("data"), _field(data, "fileUri", "file_uri"))]
    return [part] if part.keys() - {"thoughtSignature", "thought"} else []


def _candidate(message: Json) -> Json:
    calls = [{"functionCall": {"name": c["name"], "args": c["arguments"]}} for c in parts_of(message, "tool_call")]
    said: list[Json] = [{"text": texts(message)}] if texts(message) or not calls else []
    reason = _FINISH_REASONS.get(message["finish_reason"], "STOP")
    return {"content": {"role": "model", "parts": said + calls}, "finishReason": reason}
