"""Vercel's AI SDK. `generateText` and its kin are an agent's turn, with a span inside for each call and each tool."""

from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.dialect import Dialect, duration_ms, shared_fields
from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.providers.endings import ending_of
from handoff_trace.spans.span import Span

_OPERATION = "ai.operationId"
_TURNS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def _read(span: Span, attributes: AttributeReader) -> Node:
    shared, operation = shared_fields(span, attributes), attributes.text(_OPERATION) or ""
    if operation == "ai.toolCall":
        shared["name"] = attributes.text("ai.toolCall.name") or span.name
        return Tool(
            **shared,
            input=attributes.encoded("ai.toolCall.args", "ai.toolCall.input"),
            output=attributes.encoded("ai.toolCall.result", "ai.toolCall.output"),
            call_id=attributes.text("ai.toolCall.id"),
        )
    if operation in _TURNS:
        # It repeats the tokens of its calls, so they are not read.
        shared["name"] = attributes.text("ai.telemetry.functionId") or span.name
        output = attributes.payload("ai.response.object", "ai.response.text", "ai.result.object", "ai.result.text")
        return Step(**shared, role="agent", output=output)
    if not operation.endswith((".doGenerate", ".doStream")):
        return Node(**shared)
    text = attributes.text("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    calls = attributes.payload("ai.response.toolCalls", "ai.result.toolCalls")
    parts = [{"type": "reasoning", "text": attributes.text("ai.response.reasoning")}, text]
    (reply,) = read_messages([{"content": parts, "tool_calls": calls}], "assistant")
    return Call(
        **shared,
        model=attributes.text("ai.model.id"),
        provider=(attributes.text("ai.model.provider") or "").partition(".")[0] or None,
        messages=attributes.messages("ai.prompt.messages"),
        replies=(reply,) if reply.text or reply.tool_calls else (),
        input_tokens=attributes.count("ai.usage.inputTokens", "ai.usage.promptTokens"),
        output_tokens=attributes.count("ai.usage.outputTokens", "ai.usage.completionTokens"),
        cached_tokens=attributes.count("ai.usage.cachedInputTokens", "ai.usage.inputTokenDetails.cacheReadTokens"),
        finish_reason=ending_of(
            (attributes.text("ai.response.finishReason", "ai.finishReason") or "").replace("-", "_")
        ),
        response_id=attributes.text("ai.response.id"),
        latency_ms=duration_ms(span),
    )


VERCEL = Dialect(
    lambda span: _OPERATION in span.attributes,
    _read,
    lambda span: "leave recordInputs and recordOutputs on in experimental_telemetry",
)
