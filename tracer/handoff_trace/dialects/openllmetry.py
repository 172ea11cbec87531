"""OpenLLMetry, from Traceloop. Its LLM calls follow the GenAI conventions of their day."""

from handoff_trace.dialects import genai, langchain
from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.dialect import Dialect, scope_name, shared_fields
from handoff_trace.dialects.langchain import without_wrappers
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Node
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.span import Span

_KIND = "traceloop.span.kind"
_GRAPH = "traceloop.association.properties.langgraph_"
_SCOPES = tuple(f"opentelemetry.instrumentation.{name}" for name in ("langchain", "openai.v1", "openai.v0"))


def _recognises(span: Span) -> bool:
    marks = (_KIND, "traceloop.workflow.name", "llm.request.type", "gen_ai.workflow.nodes")
    return any(key in span.attributes for key in marks) or scope_name(span) in _SCOPES


def _read(span: Span, attributes: AttributeReader) -> Node | None:
    kind = attributes.text(_KIND)
    if genai.is_call(attributes) and kind in (None, "llm"):
        return None
    shared = shared_fields(span, attributes)
    if kind is None:
        # A graph has a second, empty span beside the one that holds its state.
        twin = "gen_ai.workflow.nodes" in attributes.raw or attributes.text(keys.PROVIDER) == "langgraph"
        return Node(**shared) if twin or not genai.GENAI.recognises(span) else None
    shared |= {
        "name": attributes.text("traceloop.entity.name") or span.name,
        "input": _input(attributes.payload("traceloop.entity.input", "gen_ai.task.input")),
        "output": _output(attributes.encoded("traceloop.entity.output", "gen_ai.task.output")),
    }
    if kind == "tool":
        return langchain.tool(shared, attributes.text(keys.TOOL_CALL_ID))
    node = attributes.text(f"{_GRAPH}node")
    if node is None and kind not in ("task", "agent", "workflow"):
        return Node(**shared)
    return langchain.runnable(
        shared, node, attributes.count(f"{_GRAPH}step"), role="agent" if kind == "agent" else None
    )


def _input(value: Payload) -> Payload:
    if not isinstance(value, dict):
        return value
    if "kwargs" in value and "tags" in value:
        return without_wrappers(value.get("inputs") or parsed(value.get("input_str", value.get("inputs"))))
    if value.keys() == {"args", "kwargs"} and isinstance(value["args"], list) and isinstance(value["kwargs"], dict):
        return {f"arg{place}": item for place, item in enumerate(value["args"])} | value["kwargs"]
    return value


def _output(value: Payload) -> Payload:
    if isinstance(value, dict) and value.keys() in ({"outputs", "kwargs"}, {"output", "kwargs"}):
        return without_wrappers(value.get("outputs", value.get("output")))
    return value


OPENLLMETRY = Dialect(_recognises, _read, lambda span: "set TRACELOOP_TRACE_CONTENT=true")
