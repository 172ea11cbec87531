"""OpenInference, from Arize: its instrumentation of LangChain, OpenAI Agents, the OpenAI client and others."""

import re
from typing import Any

from handoff_trace.dialects.attributes import Reader
from handoff_trace.dialects.dialect import Dialect, duration_ms, scope_name, shared_fields
from handoff_trace.dialects.langchain import is_plumbing, state_update, tool_result, without_wrappers
from handoff_trace.dialects.messages import continues_on_server, read_messages
from handoff_trace.model.trace import Call, Message, Node, Step, Tool
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.span import Span

_KIND = "openinference.span.kind"
# Matched as text, because a length limit may have cut the JSON short.
_NODE = re.compile(r'"langgraph_node": ?"((?:[^"\\]|\\.)*)"')
_SUPERSTEP = re.compile(r'"langgraph_step": ?(\d{1,9})')
_OUT_OF_TOKENS = re.compile(r'"incomplete_details": ?\{"reason": ?"max_output_tokens"')


def _read(span: Span, attributes: Reader) -> Node:
    shared, kind = shared_fields(span, attributes), (attributes.text(_KIND) or "").upper()
    if kind == "LLM" or (not kind and "llm.token_count.prompt" in attributes.raw):
        return _call(span, attributes, shared)
    agents = scope_name(span).endswith("openai_agents")
    if agents and kind == "TOOL" and "tool.name" not in attributes.raw and span.name.startswith("handoff"):
        # Its input and output are only the two agents' names.
        return Node(**shared)
    given, output = _payload(attributes, "input"), _payload(attributes, "output")
    if kind == "RETRIEVER":
        found = (item.get("document") for item in attributes.indexed("retrieval.documents") if isinstance(item, dict))
        documents = [item["content"] for item in found if isinstance(item, dict) and "content" in item]
        whole = documents and not attributes.is_incomplete("retrieval.documents")
        return Tool(**shared, input=given, output=documents if whole else output)
    if kind == "TOOL":
        shared["name"] = attributes.text("tool.name") or span.name
        return Tool(**shared, input=given, output=tool_result(output))
    metadata = attributes.text("metadata") or ""
    late = scope_name(span).endswith("langchain")
    if node := _NODE.search(metadata):
        superstep = _SUPERSTEP.search(metadata)
        if superstep and span.name != "__start__" and Reader({"": f'"{node[1]}"'}).json("") == span.name:
            return Step(
                **shared, input=given, output=state_update(output), superstep=int(superstep[1]), input_is_late=late
            )
        return Node(**shared, input=given, output=output)
    if name := attributes.text("agent.name", "graph.node.id") if kind == "AGENT" else None:
        source = attributes.text("graph.node.parent_id") if agents else None
        shared["name"] = name
        return Step(**shared, input=given, output=output, handed_from=source)
    if kind in ("AGENT", "CHAIN") and not agents and not is_plumbing(span.name):
        return Step(**shared, input=given, output=output, input_is_late=late)
    return Node(**shared, input=given, output=output)


def _payload(attributes: Reader, side: str) -> Payload:
    key = f"{side}.value"
    # Some senders call plain text JSON; only what opens like JSON can be JSON that was cut.
    opens = (attributes.text(key) or "").startswith(("{", "[", '"'))
    is_json = opens and attributes.text(f"{side}.mime_type") == "application/json"
    return without_wrappers(attributes.json(key) if is_json else attributes.payload(key))


def _call(span: Span, attributes: Reader, shared: dict[str, Any]) -> Call:
    request = attributes.mapping("llm.invocation_parameters")
    messages = read_messages(attributes.indexed("llm.input_messages"))
    replies = read_messages(attributes.indexed("llm.output_messages"), "assistant")
    prompts = attributes.names("llm.prompts") or _texts(attributes.indexed("llm.prompts"), "prompt")
    choices = _texts(attributes.indexed("llm.choices"), "completion")
    out_of_tokens = _OUT_OF_TOKENS.search(attributes.text("output.value") or "")
    return Call(
        **shared,
        model=attributes.text("llm.model_name"),
        provider=attributes.text("llm.provider", "llm.system"),
        messages=messages or _bare("user", prompts, attributes.payload("input.value")),
        replies=replies or _bare("assistant", choices, attributes.payload("output.value")),
        request=request or UNRECORDED,
        input_tokens=attributes.count("llm.token_count.prompt"),
        output_tokens=attributes.count("llm.token_count.completion"),
        finish_reason="length" if out_of_tokens else attributes.text("llm.finish_reason"),
        latency_ms=duration_ms(span),
        partial=attributes.is_incomplete("llm.input_messages", "llm.prompts")
        or bool(span.extra.get("dropped_attributes_count"))
        or continues_on_server(request),
    )


def _texts(items: list[Payload], name: str) -> tuple[str, ...]:
    inner = (item.get(name) for item in items if isinstance(item, dict))
    return tuple(item["text"] for item in inner if isinstance(item, dict) and isinstance(item.get("text"), str))


def _bare(role: str, texts: tuple[str, ...], value: Payload) -> tuple[Message, ...]:
    """A call without messages is a text completion, or was marked by hand."""
    if not texts and not is_unknown(value):
        if isinstance(value, dict) and isinstance(generations := value.get("generations"), list):
            firsts = (batch[0] for batch in generations if isinstance(batch, list) and batch)
            texts = _texts([{"generation": first} for first in firsts], "generation")
        elif isinstance(value, str) and not value.startswith(("{", "[")):
            texts = (value,)
    return tuple(Message(role, text) for text in texts if text)


def _hint(span: Span) -> str:
    hidden = "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
    return (
        f"{hidden}, with RunConfig(trace_include_sensitive_data=True)"
        if scope_name(span).endswith("_agents")
        else hidden
    )


OPENINFERENCE = Dialect(
    lambda span: _KIND in span.attributes or scope_name(span).startswith("openinference"), _read, _hint
)
