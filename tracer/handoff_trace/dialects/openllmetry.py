"""OpenLLMetry, from Traceloop. Its LLM calls follow the GenAI conventions of their day."""

from handoff_trace.dialects import genai
from handoff_trace.dialects.attributes import Reader
from handoff_trace.dialects.dialect import Dialect, scope_name, shared_fields
from handoff_trace.dialects.langchain import is_plumbing, state_update, tool_result, without_wrappers
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Node, Step, Tool
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.span import Span

_KIND = "traceloop.span.kind"
_GRAPH = "traceloop.association.properties.langgraph_"
_SCOPES = tuple(f"opentelemetry.instrumentation.{name}" for name in ("langchain", "openai.v1", "openai.v0"))


def _recognises(span: Span) -> bool:
    marks = (_KIND, "traceloop.workflow.name", "llm.request.type", "gen_ai.workflow.nodes")
    return any(key in span.attributes for key in marks) or scope_name(span) in _SCOPES


def _read(span: Span, attributes: Reader) -> Node:
    kind = attributes.text(_KIND)
    if genai.is_call(attributes) and kind in (None, "llm"):
        return genai.read(span, attributes)
    shared = shared_fields(span, attributes)
    if kind is None:
        # A graph has a second, empty span beside the one that holds its state.
        twin = "gen_ai.workflow.nodes" in attributes.raw or attributes.text("gen_ai.provider.name") == "langgraph"
        return Node(**shared) if twin else genai.read(span, attributes)
    name = shared["name"] = attributes.text("traceloop.entity.name") or span.name
    given = _input(attributes.payload("traceloop.entity.input", "gen_ai.task.input"))
    output = _output(attributes.payload("traceloop.entity.output", "gen_ai.task.output"))
    if kind == "tool":
        return Tool(**shared, input=given, output=tool_result(output))
    if node := attributes.text(f"{_GRAPH}node"):
        superstep = attributes.count(f"{_GRAPH}step")
        if node == name and superstep is not None and name != "__start__":
            return Step(**shared, input=given, output=state_update(output), superstep=superstep)
        return Node(**shared, input=given, output=output)
    is_step = kind in ("task", "agent", "workflow") and not is_plumbing(name)
    return (Step if is_step else Node)(**shared, input=given, output=output)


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
    # Its decorators write a returned text as a JSON string.
    if isinstance(value, str) and value.startswith('"') and isinstance(text := Reader({"": value}).json(""), str):
        return text
    return value


OPENLLMETRY = Dialect(_recognises, _read, lambda span: "TRACELOOP_TRACE_CONTENT=true")
