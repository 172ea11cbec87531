"""LangSmith, Langfuse and MLflow. Each gives a span a type, and keeps its input and output as the program had them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from handoff_trace.dialects import bodies, langchain
from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.dialect import Dialect, duration_ms, shared_fields
from handoff_trace.model.payloads import parsed
from handoff_trace.model.trace import Call, Node
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown
from handoff_trace.spans.span import Span

_CALLS = ("llm", "chat_model", "generation")
# They work on text, but hand nothing on.
_ASIDES = ("embedding", "prompt", "event", "evaluator", "guardrail", "memory")


@dataclass(frozen=True, slots=True)
class _Platform:
    """The names of its attributes, and how it keeps the rest."""

    kind: str
    input: str
    output: str
    settings: str
    metadata: Callable[[AttributeReader], Mapping[str, Payload]]
    # The fields of a call that it has worked out itself.
    facts: Callable[[AttributeReader], dict[str, Any]]
    # It puts a value that is no mapping under "input" or "output".
    wraps: bool = False

    def recognises(self, span: Span) -> bool:
        return self.kind in span.attributes

    def read(self, span: Span, attributes: AttributeReader) -> Node | None:
        shared, kind = shared_fields(span, attributes), str(attributes.encoded(self.kind)).lower()
        # Some of their files hold JSON inside a JSON string.
        given, output = (parsed(attributes.encoded(key)) for key in (self.input, self.output))
        metadata = AttributeReader(self.metadata(attributes))
        if kind in _CALLS:
            return self._call(attributes, shared, metadata, given, output)
        node, superstep = metadata.text("langgraph_node"), metadata.count("langgraph_step")
        if self.wraps:
            is_node = node == span.name and kind == "chain"
            given, output = _bare(given, "input", is_node), _bare(output, "output", is_node)
        shared |= {"input": langchain.without_wrappers(given), "output": langchain.without_wrappers(output)}
        if kind == "retriever":
            return langchain.retriever(shared)
        if kind == "tool" or (node != span.name and langchain.is_tool_message(shared["output"])):
            return langchain.tool(shared, attributes.text(keys.TOOL_CALL_ID))
        if kind in _ASIDES:
            return Node(**shared)
        if kind != "agent" and node is None and is_unknown(given) and is_unknown(output):
            return None
        return langchain.runnable(shared, node, superstep, role="agent" if kind == "agent" else None)

    def _call(
        self,
        attributes: AttributeReader,
        shared: dict[str, Any],
        metadata: AttributeReader,
        given: Payload,
        output: Payload,
    ) -> Call:
        asked = given if isinstance(given, dict) and not is_unknown(given) else {}
        settings = attributes.mapping(self.settings) | {
            key: asked[key] for key in asked if key not in ("messages", "input")
        }
        fields = bodies.call_fields(given, output) | bodies.history_fields(settings)
        fields["model"] = metadata.text("ls_model_name") or AttributeReader(settings).text("model", "model_name")
        fields |= {name: value for name, value in self.facts(attributes).items() if value is not None}
        return Call(
            **shared,
            **fields,
            provider=metadata.text("ls_provider"),
            request=settings or UNRECORDED,
            latency_ms=duration_ms(shared["span"]),
        )


def _bare(value: Payload, name: str, is_node: bool) -> Payload:
    """A graph's state may well have just this key."""
    if not isinstance(value, dict) or value.keys() != {name}:
        return UNRECORDED if value == {} and not is_node else value
    return value[name] if not is_node or value[name] is None or langchain.is_command(value[name]) else value


def _under(prefix: str) -> Callable[[AttributeReader], Mapping[str, Payload]]:
    def metadata(attributes: AttributeReader) -> Mapping[str, Payload]:
        spread = {
            key[len(prefix) + 1 :]: attributes.encoded(key) for key in attributes.raw if key.startswith(f"{prefix}.")
        }
        return attributes.mapping(prefix) | spread

    return metadata


def _langsmith_facts(attributes: AttributeReader) -> dict[str, Any]:
    return {"input_tokens": attributes.count(keys.INPUT_TOKENS), "output_tokens": attributes.count(keys.OUTPUT_TOKENS)}


def _langfuse_facts(attributes: AttributeReader) -> dict[str, Any]:
    """Langfuse splits a count into parts, such as "input" and "input_cache_read", and adds up those so named."""
    details = attributes.mapping("langfuse.observation.usage_details")
    usage = AttributeReader(details)
    parts = {side: [usage.count(name) or 0 for name in details if side in name] for side in ("input", "output")}
    counts = {f"{side}_tokens": sum(found) if found else None for side, found in parts.items()}
    cached = ("input_cache_read", "input_cached_tokens", "cache_read_input_tokens", "prompt_details.cache_read")
    return {
        **(
            bodies.counts_in(details)
            if "prompt_tokens" in details
            else counts | {"cached_tokens": usage.count(*cached)}
        ),
        "model": attributes.text("langfuse.observation.model.name"),
    }


def _mlflow_facts(attributes: AttributeReader) -> dict[str, Any]:
    model = attributes.encoded("mlflow.llm.model", "model")
    return bodies.counts_in(attributes.mapping("mlflow.chat.tokenUsage")) | {
        "model": model if isinstance(model, str) else None
    }


def _dialect(platform: _Platform, hint: str) -> Dialect:
    return Dialect(platform.recognises, platform.read, lambda span: hint)


LANGSMITH = _dialect(
    _Platform(
        kind="langsmith.span.kind",
        input="gen_ai.prompt",
        output="gen_ai.completion",
        settings="langsmith.invocation_params",
        metadata=_under("langsmith.metadata"),
        facts=_langsmith_facts,
        wraps=True,
    ),
    "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and export the runs with their inputs and outputs",
)
LANGFUSE = _dialect(
    _Platform(
        kind="langfuse.observation.type",
        input="langfuse.observation.input",
        output="langfuse.observation.output",
        settings="langfuse.observation.model.parameters",
        metadata=_under("langfuse.observation.metadata"),
        facts=_langfuse_facts,
    ),
    "leave capture_input and capture_output on, and export the observations with their input and output",
)
MLFLOW = _dialect(
    _Platform(
        kind="mlflow.spanType",
        input="mlflow.spanInputs",
        output="mlflow.spanOutputs",
        settings="invocation_params",
        metadata=_under("metadata"),
        facts=_mlflow_facts,
    ),
    "call set_inputs and set_outputs on each span, or use MLflow's autolog",
)
