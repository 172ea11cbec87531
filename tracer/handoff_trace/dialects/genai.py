"""OpenTelemetry's GenAI conventions: today's attributes, and the earlier events and indexed attributes."""

import re
from typing import Any

from handoff_trace.dialects import langchain
from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.bodies import ending_in
from handoff_trace.dialects.dialect import Dialect, dropped_some, duration_ms, scope_name, shared_fields
from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.span import Span

_CALLS = ("chat", "text_completion", "completion", "generate_content", "responses", "call_llm")
_MARKS = (keys.OPERATION, keys.REQUEST_MODEL, keys.TOOL_NAME, "llm.request.type", "final_result")
_CACHED = (keys.CACHED_TOKENS, "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.details.cache_read_tokens")
_SYSTEM = "gen_ai.system_instructions"
# These may be on the span, or spread over its events.
_CONTENT = frozenset({keys.INPUT_MESSAGES, keys.OUTPUT_MESSAGES, _SYSTEM})
_BLOCKS = frozenset({"text", "toolUse", "toolResult", "image", "document", "reasoningContent"})
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# An agent without a name may be called by its id, which is another on each run.
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


def _recognises(span: Span) -> bool:
    return any(key in span.attributes for key in _MARKS)


def is_call(attributes: AttributeReader) -> bool:
    operation = attributes.text(keys.OPERATION, "llm.request.type")
    return operation in _CALLS or (operation is None and attributes.text(keys.REQUEST_MODEL) is not None)


def _read(span: Span, attributes: AttributeReader) -> Node:
    attributes = attributes.beside(
        event.attributes for event in span.events if not _CONTENT.isdisjoint(event.attributes)
    )
    shared, operation = shared_fields(span, attributes), attributes.text(keys.OPERATION)
    if operation == "execute_tool" or (operation is None and keys.TOOL_NAME in attributes.raw):
        shared["name"] = attributes.text(keys.TOOL_NAME) or span.name
        arguments, result = _tool_messages(span, attributes)
        return Tool(
            **shared,
            input=_first(attributes.payload("gen_ai.tool.call.arguments", "tool_arguments"), arguments),
            output=_first(attributes.payload("gen_ai.tool.call.result", "tool_response"), result),
            call_id=attributes.text(keys.TOOL_CALL_ID),
            is_retriever=attributes.text(keys.TOOL_TYPE) == "datastore",
        )
    if operation == "retrieval":
        shared["name"] = attributes.text("gen_ai.data_source.id") or span.name
        query, found = attributes.payload("gen_ai.retrieval.query.text"), attributes.json("gen_ai.retrieval.documents")
        return langchain.retriever(shared | {"input": query, "output": found})
    if operation == "invoke_workflow":
        shared["name"] = attributes.text("gen_ai.workflow.name") or span.name.removeprefix("invoke_workflow ")
        return Step(**shared, role="container", **_own_messages(span, attributes))
    if operation == "invoke_agent" or (operation is None and "agent_name" in attributes.raw):
        # An agent's span repeats the tokens of its calls, so they are not read.
        name = attributes.text("gen_ai.agent.name", "agent_name") or span.name.removeprefix("invoke_agent ")
        shared["name"] = "agent" if _UUID.fullmatch(name) else name
        return Step(**shared, role="agent", **_own_messages(span, attributes))
    return _call(span, attributes, shared) if is_call(attributes) else Node(**shared)


def _first(payload: Payload, other: Payload) -> Payload:
    return other if payload is UNRECORDED else payload


def _exchange(span: Span, attributes: AttributeReader) -> tuple[Payload, Payload]:
    """The messages that went in and came out."""
    asked, answered = attributes.json(keys.INPUT_MESSAGES), attributes.json(keys.OUTPUT_MESSAGES)
    return _earlier_forms(span, attributes) if asked is UNRECORDED and answered is UNRECORDED else (asked, answered)


def _tool_messages(span: Span, attributes: AttributeReader) -> tuple[Payload, Payload]:
    """Strands gives a tool's arguments and its result as one message each."""
    asked, answered = map(read_messages, _exchange(span, attributes))
    arguments = (message.tool_calls[0].arguments if message.tool_calls else parsed(message.text) for message in asked)
    return next(arguments, UNRECORDED), answered[0].text if answered else UNRECORDED


def _own_messages(span: Span, attributes: AttributeReader) -> dict[str, Any]:
    """What an agent or workflow was given, and its final answer."""
    inputs, outputs = _exchange(span, attributes)
    asked = [m for m in read_messages(inputs) if m.text and m.role != "system"]
    replies = [m.text for m in read_messages(outputs, "assistant") if m.role == "assistant"]
    given = [{"role": message.role, "content": message.text} for message in asked]
    return {
        "input": asked[0].text if len(asked) == 1 else given or UNRECORDED,
        "output": replies[-1] if replies and replies[-1] else attributes.payload("final_result"),
    }


def _call(span: Span, attributes: AttributeReader, shared: dict[str, Any]) -> Call:
    asked, answered = _exchange(span, attributes)
    cut = isinstance(asked, dict) or attributes.is_incomplete("gen_ai.prompt", _SYSTEM)
    system = attributes.payload(_SYSTEM)
    instructions = () if is_unknown(system) else read_messages([{"role": "system", "parts": system}])
    messages = read_messages(asked)
    model = attributes.text(keys.REQUEST_MODEL)
    limits = {name: limit for name in _LIMITS if (limit := attributes.count(f"gen_ai.request.{name}"))}
    return Call(
        **shared,
        model=model if model not in (None, "unknown") else attributes.text("gen_ai.response.model"),
        provider=attributes.text(keys.PROVIDER, "gen_ai.system"),
        messages=(*(message for message in instructions if message not in messages), *messages),
        replies=read_messages(answered, "assistant"),
        request=limits or UNRECORDED,
        input_tokens=attributes.count(keys.INPUT_TOKENS, "gen_ai.usage.prompt_tokens"),
        output_tokens=attributes.count(keys.OUTPUT_TOKENS, "gen_ai.usage.completion_tokens"),
        cached_tokens=attributes.count(*_CACHED),
        finish_reason=worst_ending([*(attributes.names(keys.FINISH_REASONS) or ()), ending_in(answered)]),
        response_id=attributes.text(keys.RESPONSE_ID),
        previous_response_id=attributes.text(keys.PREVIOUS_RESPONSE_ID),
        latency_ms=duration_ms(span),
        # What a compacted history left out was left out on purpose, perhaps by the server.
        partial=cut or dropped_some(span) or attributes.flag("gen_ai.conversation.compacted"),
    )


def _earlier_forms(span: Span, attributes: AttributeReader) -> tuple[Payload, Payload]:
    asked, answered = attributes.indexed("gen_ai.prompt"), attributes.indexed("gen_ai.completion")
    events = [(event.name, AttributeReader(event.attributes)) for event in span.events]
    # pydantic-ai's first format keeps the events in one attribute.
    listed = attributes.json("events")
    events += (
        [(str(e.get("event.name")), AttributeReader(e)) for e in listed if isinstance(e, dict)]
        if isinstance(listed, list)
        else []
    )
    for name, event in [("", attributes), *events]:
        body = event.mapping("gen_ai.event.content") or {
            key: event.payload(key) for key in event.raw if name and "." not in key
        }
        if name in _MESSAGE_EVENTS:
            content = _blocks(body.get("content")) or event.text("content") or body.get("content")
            asked.append({"role": _MESSAGE_EVENTS[name], **body, "content": content})
        elif name == "gen_ai.choice":
            message = body.get("message", body.get("content"))
            answered.append(body if isinstance(message, dict) else {**body, "content": message})
        for key, found in (("gen_ai.prompt", asked), ("gen_ai.completion", answered)):
            if text := event.text(key):
                found.extend(items if isinstance(items := parsed(text), list) else [{"content": text}])
    return asked, answered


def _blocks(content: Payload) -> Payload:
    """Strands writes a message's content as the JSON of Bedrock's blocks. Any other JSON is what somebody said."""
    is_blocks = isinstance(content, list) and all(isinstance(b, dict) and _BLOCKS & b.keys() for b in content)
    return content if is_blocks else None


def _hint(span: Span) -> str:
    if scope_name(span).startswith("pydantic"):
        return "set InstrumentationSettings(include_content=True)"
    return (
        "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only "
        "with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
    )


GENAI = Dialect(_recognises, _read, _hint)
