"""OpenInference, from Arize: its instrumentation of LangChain, OpenAI Agents, the OpenAI client and others."""

import re
from typing import Any

from handoff_trace.dialects import bodies, frameworks, langchain
from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.dialect import Dialect, dropped_some, duration_ms, scope_name, shared_fields
from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.payloads import read_bounded
from handoff_trace.model.trace import Call, Message, Node, Step
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.span import Span

_KIND = "openinference.span.kind"
# Matched as text, because a length limit may have cut the JSON short.
_NODE = re.compile(r'"langgraph_node": ?("(?:[^"\\]|\\.)*")')
_SUPERSTEP = re.compile(r'"langgraph_step": ?(\d{1,9})')
_INCOMPLETE = re.compile(r'"incomplete_details": ?\{"reason": ?"(\w+)"')


def _read(span: Span, attributes: AttributeReader) -> Node | None:
    shared, kind = shared_fields(span, attributes), (attributes.text(_KIND) or "").upper()
    if kind == "LLM" or (not kind and "llm.token_count.prompt" in attributes.raw):
        # Phoenix adds these attributes to the GenAI conventions', and not all that those hold.
        is_converted = keys.OUTPUT_MESSAGES in attributes.raw and keys.OPERATION in attributes.raw
        # LlamaIndex calls every method of a model a call.
        return None if is_converted or "._prepare_" in span.name else _call(span, attributes, shared)
    if kind == "TOOL" and "tool.name" not in attributes.raw and span.name.startswith("handoff"):
        # Its input and output are only the two agents' names.
        return Node(**shared)
    shared |= {"input": _payload(attributes, "input"), "output": _payload(attributes, "output")}
    if kind == "RETRIEVER":
        return _retriever(attributes, shared)
    if kind == "TOOL":
        shared["name"] = attributes.text("tool.name") or span.name
        call_id = attributes.text("tool.id", "tool_call.id", keys.TOOL_CALL_ID)
        return langchain.tool(frameworks.programs_own(shared), call_id)
    if node := _NODE.search(metadata := attributes.text("metadata") or ""):
        superstep = _SUPERSTEP.search(metadata)
        late = scope_name(span).endswith("langchain") or not scope_name(span)
        return langchain.runnable(shared, read_bounded(node[1]), superstep and int(superstep[1]), input_is_late=late)
    return _step(span, attributes, kind, shared) if kind in ("AGENT", "CHAIN") else Node(**shared)


def _retriever(attributes: AttributeReader, shared: dict[str, Any]) -> Node:
    found = [item.get("document") for item in attributes.indexed("retrieval.documents") if isinstance(item, dict)]
    is_whole = found and not attributes.is_incomplete("retrieval.documents")
    return langchain.retriever(shared | {"output": found} if is_whole else shared)


def _step(span: Span, attributes: AttributeReader, kind: str, shared: dict[str, Any]) -> Node | None:
    """None leaves a span without usable payloads to be a step only if a call has no other."""
    scope, has_payload = scope_name(span), "input.value" in attributes.raw or "output.value" in attributes.raw
    if frameworks.is_llama_index_inner(span, attributes) or (kind == "CHAIN" and not has_payload):
        return None
    shared = frameworks.programs_own(shared)
    if kind == "AGENT" and (name := frameworks.agent_name(span, attributes)):
        shared["name"] = name if shared["name"] == span.name else shared["name"]
        # Files of Phoenix and of the console exporter have no scope. OpenAI Agents' spans have no payload either.
        takes_over = scope.endswith("openai_agents") or not (scope or has_payload)
        return Step(**shared, role="agent", handed_from=attributes.text("graph.node.parent_id") if takes_over else None)
    if frameworks.is_round(span) or scope.endswith("openai_agents"):
        return Node(**shared)
    role = "agent" if kind == "AGENT" else None
    return langchain.runnable(shared, None, None, role=role, input_is_late=scope.endswith("langchain"))


def _payload(attributes: AttributeReader, side: str) -> Payload:
    key = f"{side}.value"
    # Some senders call plain text JSON; only what opens like JSON can be JSON that was cut.
    opens = (attributes.text(key) or "").startswith(("{", "[", '"'))
    is_json = opens and attributes.text(f"{side}.mime_type") == "application/json"
    return langchain.without_wrappers(attributes.json(key) if is_json else attributes.payload(key))


def _call(span: Span, attributes: AttributeReader, shared: dict[str, Any]) -> Call:
    request = attributes.mapping("llm.invocation_parameters")
    prompts = attributes.names("llm.prompts") or _texts(attributes.indexed("llm.prompts"), "prompt")
    choices = _texts(attributes.indexed("llm.choices"), "completion")
    messages = read_messages(attributes.indexed("llm.input_messages")) or _bare("user", prompts)
    replies = read_messages(attributes.indexed("llm.output_messages"), "assistant") or _bare("assistant", choices)
    # A call without messages was marked by hand, or lost them to the limit on attributes.
    given, output = UNRECORDED if messages else _body(attributes, "input"), _body(attributes, "output")
    fields = bodies.call_fields(given, output) | bodies.history_fields(request)
    incomplete = _INCOMPLETE.search(attributes.text("output.value") or "") if is_unknown(output) else None
    endings = (attributes.text("llm.finish_reason"), fields["finish_reason"], incomplete and incomplete[1])
    counts = {"input_tokens": "prompt", "output_tokens": "completion", "cached_tokens": "prompt_details.cache_read"}
    for field, name in counts.items():
        count = attributes.count(f"llm.token_count.{name}")
        fields[field] = fields[field] if count is None else count
    is_cut = bool(messages) and (attributes.is_incomplete("llm.input_messages", "llm.prompts") or dropped_some(span))
    fields |= {
        "messages": messages or fields["messages"],
        "replies": replies or fields["replies"],
        "finish_reason": worst_ending(endings),
        "partial": fields["partial"] or is_cut,
    }
    return Call(
        **shared,
        **fields,
        model=attributes.text("llm.model_name"),
        provider=attributes.text("llm.provider", "llm.system"),
        request=request or UNRECORDED,
        latency_ms=duration_ms(span),
    )


def _body(attributes: AttributeReader, side: str) -> Payload:
    value = attributes.payload(f"{side}.value")
    return UNRECORDED if isinstance(value, str) and value.startswith(("{", "[")) else value


def _texts(items: list[Payload], name: str) -> tuple[str, ...]:
    inner = (item.get(name) for item in items if isinstance(item, dict))
    return tuple(item["text"] for item in inner if isinstance(item, dict) and isinstance(item.get("text"), str))


def _bare(role: str, texts: tuple[str, ...]) -> tuple[Message, ...]:
    return tuple(Message(role, text) for text in texts if text)


def _hint(span: Span) -> str:
    hidden = "set OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
    is_agents = scope_name(span).endswith("_agents")
    return f"{hidden}, with RunConfig(trace_include_sensitive_data=True)" if is_agents else hidden


OPENINFERENCE = Dialect(
    lambda span: _KIND in span.attributes or scope_name(span).startswith("openinference"), _read, _hint
)
