"""Amazon Bedrock: its Converse API, and InvokeModel for the models whose bodies are not Anthropic's."""

import json
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.providers import framing
from handoff_trace.providers.api import INVOKE, Api, ModelReply, ModelRequest
from handoff_trace.providers.framing import added_up
from handoff_trace.providers.messages import (
    Json,
    call_part,
    choice,
    media_part,
    parsed_input,
    parts_of,
    result_part,
    text_part,
    texts,
    total,
)
from handoff_trace.providers.openai_chat import OpenAIChat

_STOP_REASONS = {
    "length": "max_tokens",
    "content_filter": "content_filtered",
    "context_window": "model_context_window_exceeded",
}


class BedrockConverse(Api):
    name, provider = "bedrock", "aws.bedrock"
    path = re.compile(r"/model/(?P<model>.+)/converse(?:-stream)?$")
    system = ("system",)

    def message(self, item: Any, default_role: str) -> Json:
        role, blocks = (item.get("role"), item.get("content")) if isinstance(item, dict) else (None, item)
        return {"role": role or default_role, "parts": [_part(b) for b in blocks or () if "cachePoint" not in b]}

    def sampling(self, body: Json) -> Json:
        return body.get("inferenceConfig") or {}

    def is_streamed(self, request: ModelRequest) -> bool:
        return request.path.endswith("-stream")

    def read(self, body: Json) -> ModelReply:
        usage = body.get("usage") or {}
        # Nova's own API has the second spelling.
        cached, written = (
            usage.get(f"cache{way}InputTokens", usage.get(f"cache{way}InputTokenCount")) for way in ("Read", "Write")
        )
        parts = self.message((body.get("output") or {}).get("message"), "assistant")["parts"]
        read = total(usage.get("inputTokens"), cached, written)
        return ModelReply([choice(parts, body.get("stopReason"))], read, usage.get("outputTokens"), cached)

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        message = reply.choices[0]
        calls = [
            {"toolUse": {"toolUseId": call["id"] or f"call_{place}", "name": call["name"], "input": call["arguments"]}}
            for place, call in enumerate(parts_of(message, "tool_call"))
        ]
        said: list[Json] = [{"text": texts(message)}] if texts(message) or not calls else []
        counts = {"inputTokens": reply.input_tokens or 0, "outputTokens": reply.output_tokens or 0}
        return {
            "output": {"message": {"role": "assistant", "content": said + calls}},
            "stopReason": _STOP_REASONS.get(message["finish_reason"], "tool_use" if calls else "end_turn"),
            "usage": counts | {"totalTokens": sum(counts.values())},
        }

    def assemble(self, events: list[Json]) -> Json:
        body: Json = {}
        blocks: dict[int, list[Json]] = {}
        for kind, payload in (pair for event in events for pair in event.items()):
            if kind in ("contentBlockStart", "contentBlockDelta"):
                blocks.setdefault(payload["contentBlockIndex"], []).append(
                    payload.get("start") or payload.get("delta") or {}
                )
            elif kind in ("messageStop", "metadata"):
                body |= payload
        content = [_block(pieces) for _, pieces in sorted(blocks.items())]
        return body | {"output": {"message": {"role": "assistant", "content": content}}}

    def events(self, body: Json) -> Iterator[Json]:
        yield {"messageStart": {"role": "assistant"}}
        for index, block in enumerate(body["output"]["message"]["content"]):
            at, deltas = {"contentBlockIndex": index}, [block]
            if call := block.get("toolUse"):
                named = {key: value for key, value in call.items() if key != "input"}
                yield {"contentBlockStart": at | {"start": {"toolUse": named}}}
                deltas = [{"toolUse": {"input": json.dumps(call["input"])}}]
            elif thought := block.get("reasoningContent"):
                deltas = [{"reasoningContent": {k: v}} for k, v in thought.get("reasoningText", thought).items()]
            yield from ({"contentBlockDelta": at | {"delta": delta}} for delta in deltas)
            yield {"contentBlockStop": at}
        yield {"messageStop": {"stopReason": body.get("stopReason")}}
        yield {"metadata": {key: body[key] for key in ("usage", "metrics") if key in body}}

    def frame(self, events: list[Json], request: ModelRequest) -> tuple[str, bytes]:
        return framing.aws_stream(events)


class BedrockNova(BedrockConverse):
    name = "bedrock_nova"
    path = re.compile(INVOKE)

    def recognises(self, request: ModelRequest) -> bool:
        return super().recognises(request) and "amazon.nova" in str(request.model)


class HostedChat(OpenAIChat):
    """The models that take OpenAI's messages on Bedrock or Vertex AI, such as gpt-oss and Mistral's."""

    name, provider = "hosted_chat", "aws.bedrock"
    path = re.compile(r"/models?/(?P<model>.+)(?::rawPredict|:streamRawPredict|/invoke(?:-with-response-stream)?)$")

    def recognises(self, request: ModelRequest) -> bool:
        # An ARN does not say whose model it is, and so what its reply will look like.
        return super().recognises(request) and bool(re.search("openai|istral|qwen|ai21|jamba", str(request.model)))


class BedrockLlama(Api):
    name, provider = "bedrock_llama", "aws.bedrock"
    path = re.compile(INVOKE)
    history = "prompt"

    def recognises(self, request: ModelRequest) -> bool:
        return super().recognises(request) and "meta." in str(request.model)

    def read(self, body: Json) -> ModelReply:
        said = choice([text_part(body.get("generation") or "")], body.get("stop_reason"))
        return ModelReply([said], body.get("prompt_token_count"), body.get("generation_token_count"))

    def compose(self, reply: ModelReply, model: str | None) -> Json:
        body = {"generation": texts(reply.choices[0]), "stop_reason": reply.choices[0]["finish_reason"] or "stop"}
        return body | {"prompt_token_count": reply.input_tokens, "generation_token_count": reply.output_tokens}

    def assemble(self, events: list[Json]) -> Json:
        return added_up(events, {"generation"})


def _part(block: Json) -> Json:
    if "text" in block:
        return text_part(block["text"])
    if "json" in block:
        return text_part(json.dumps(block["json"], ensure_ascii=False))
    if call := block.get("toolUse"):
        return call_part(call.get("toolUseId"), call.get("name"), call.get("input"))
    if result := block.get("toolResult"):
        return result_part(result.get("toolUseId"), result.get("content"), _part)
    if thought := block.get("reasoningContent"):
        return text_part(thought.get("reasoningText", {}).get("text", ""), "reasoning")
    if guarded := block.get("guardContent", {}).get("text"):
        return _part(guarded)
    if kind := next((kind for kind in ("image", "document", "video", "audio") if kind in block), None):
        source = block[kind].get("source") or {}
        uri = source.get("s3Location", {}).get("uri")
        return _part(source) if "text" in source else media_part(kind, None, source.get("bytes"), uri)
    return block


def _block(pieces: list[Json]) -> Json:
    block = added_up(pieces, {"text", "input", "signature"})
    if call := block.get("toolUse"):
        call["input"] = parsed_input(call.get("input") or {})
    if "text" in (thought := block.get("reasoningContent") or {}):
        block["reasoningContent"] = {"reasoningText": thought}
    return block
