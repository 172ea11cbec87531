"""Google's ADK. It follows the GenAI conventions, but keeps payloads in attributes of its own."""

from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.bodies import call_fields
from handoff_trace.dialects.dialect import Dialect, duration_ms, shared_fields
from handoff_trace.dialects.messages import result_in
from handoff_trace.model.trace import Call, Node, Tool
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.span import Span

_OWN = "gcp.vertex.agent."
# What it writes in place of a payload that it hides or lacks.
_ABSENT: tuple[Payload, ...] = ({}, "N/A", "<not serializable>", {"result": "<not specified>"})


def _read(span: Span, attributes: AttributeReader) -> Node:
    def payload(name: str) -> Payload:
        value = attributes.payload(_OWN + name)
        return UNRECORDED if value in _ABSENT else value

    shared = shared_fields(span, attributes)
    if f"{_OWN}tool_call_args" not in attributes.raw:
        fields = call_fields(payload("llm_request"), payload("llm_response"))
        # It counts the tokens spent on thinking in the conventions' attribute.
        fields["output_tokens"] = attributes.count(keys.OUTPUT_TOKENS) or fields["output_tokens"]
        return Call(**shared, **fields, latency_ms=duration_ms(span))
    shared["name"] = attributes.text(keys.TOOL_NAME) or span.name.removeprefix("execute_tool ")
    if shared["name"].startswith("(merged"):
        # It repeats the results of the tools that ran in parallel.
        return Node(**shared)
    return Tool(**shared, input=payload("tool_call_args"), output=result_in(payload("tool_response")))


ADK = Dialect(
    lambda span: f"{_OWN}llm_request" in span.attributes or f"{_OWN}tool_call_args" in span.attributes,
    _read,
    lambda span: "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
)
