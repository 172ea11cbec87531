"""OpenTelemetry's GenAI conventions: today's attributes, and the earlier events and indexed attributes."""

from typing import Any

from handoff_trace.dialects.attributes import Reader
from handoff_trace.dialects.dialect import Dialect, duration_ms, scope_name, shared_fields
from handoff_trace.dialects.messages import finish_reason, read_messages
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Call, Node, Step, Tool
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.span import Span

_CALLS = ("chat", "text_completion", "completion", "generate_content", "responses")
_SYSTEM = "gen_ai.system_instructions"
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def _recognises(span: Span) -> bool:
    return any(key in span.attributes for key in (keys.OPERATION, keys.REQUEST_MODEL, keys.TOOL_NAME, "final_result"))


def is_call(attributes: Reader) -> bool:
    operation = attributes.text(keys.OPERATION, "llm.request.type")
    return operation in _CALLS or (operation is None and attributes.text(keys.REQUEST_MODEL) is not None)


def read(span: Span, attributes: Reader) -> Node:
    shared, operation = shared_fields(span, attributes), attributes.text(keys.OPERATION)
    if operation == "execute_tool" or (operation is None and keys.TOOL_NAME in attributes.raw):
        shared["name"] = attributes.text(keys.TOOL_NAME) or span.name
        return Tool(
            **shared,
            input=attributes.payload("gen_ai.tool.call.arguments", "tool_arguments"),
            output=attributes.payload("gen_ai.tool.call.result", "tool_response"),
        )
    if operation == "invoke_agent" or (operation is None and "agent_name" in attributes.raw):
        # An agent's span repeats the tokens of its calls, so they are not read.
        shared["name"] = attributes.text("gen_ai.agent.name", "agent_name") or span.name.removeprefix("invoke_agent ")
        replies = read_messages(attributes.json(keys.OUTPUT_MESSAGES), "assistant")
        output = replies[-1].text if replies and replies[-1].text else attributes.payload("final_result")
        return Step(**shared, output=output)
    return _call(span, attributes, shared) if is_call(attributes) else Node(**shared)


def _call(span: Span, attributes: Reader, shared: dict[str, Any]) -> Call:
    details = [Reader(event.attributes) for event in span.events if keys.INPUT_MESSAGES in event.attributes]
    content = details[0] if details and keys.INPUT_MESSAGES not in attributes.raw else attributes
    asked, answered = content.json(keys.INPUT_MESSAGES), content.json(keys.OUTPUT_MESSAGES)
    cut = isinstance(asked, dict) or attributes.is_incomplete("gen_ai.prompt", _SYSTEM)
    if asked is UNRECORDED and answered is UNRECORDED:
        asked, answered = _earlier_forms(span, attributes)
    system = content.payload(_SYSTEM)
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
        finish_reason=next(iter(attributes.names(keys.FINISH_REASONS) or ()), None) or finish_reason(answered),
        latency_ms=duration_ms(span),
        partial=cut or bool(span.extra.get("dropped_attributes_count") or span.extra.get("dropped_events_count")),
    )


def _earlier_forms(span: Span, attributes: Reader) -> tuple[Payload, Payload]:
    asked, answered = attributes.indexed("gen_ai.prompt"), attributes.indexed("gen_ai.completion")
    events = [(event.name, Reader(event.attributes)) for event in span.events]
    # pydantic-ai's first format keeps the events in one attribute.
    listed = attributes.json("events")
    events += (
        [(str(e.get("event.name")), Reader(e)) for e in listed if isinstance(e, dict)]
        if isinstance(listed, list)
        else []
    )
    for name, event in [("", attributes), *events]:
        body = event.mapping("gen_ai.event.content") or {
            key: event.payload(key) for key in event.raw if name and "." not in key
        }
        if name in _MESSAGE_EVENTS:
            asked.append(
                {"role": _MESSAGE_EVENTS[name], **body, "content": event.text("content") or body.get("content")}
            )
        elif name == "gen_ai.choice":
            message = body.get("message", body.get("content"))
            answered.append(body if isinstance(message, dict) else {**body, "content": message})
        for key, found in (("gen_ai.prompt", asked), ("gen_ai.completion", answered)):
            if text := event.text(key):
                found.extend(items if isinstance(items := parsed(text), list) else [{"content": text}])
    return asked, answered


def _hint(span: Span) -> str:
    if scope_name(span).startswith("pydantic"):
        return "InstrumentationSettings(include_content=True)"
    return (
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only "
        "with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
    )


GENAI = Dialect(_recognises, read, _hint)
