"""Readers that turn spans, ours or other people's, into the one trace model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from handoff_trace.dialects.adk import ADK
from handoff_trace.dialects.attributes import AttributeReader, length_limit
from handoff_trace.dialects.dialect import Dialect, scope_name, shared_fields
from handoff_trace.dialects.genai import GENAI
from handoff_trace.dialects.history import with_call_ids, with_server_history, with_shared_messages
from handoff_trace.dialects.native import NATIVE
from handoff_trace.dialects.openinference import OPENINFERENCE
from handoff_trace.dialects.openllmetry import OPENLLMETRY
from handoff_trace.dialects.platforms import LANGFUSE, LANGSMITH, MLFLOW
from handoff_trace.dialects.repeats import completed, without_repeats, without_tool_shells
from handoff_trace.dialects.steps import complete_steps, returned_functions, settle_steps
from handoff_trace.dialects.vercel import VERCEL
from handoff_trace.model.repeats import ReadOnce
from handoff_trace.model.trace import Call, Message, Node, Tool, Trace
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, is_unknown
from handoff_trace.spans.span import Span

# Other people's, from the most particular to the most general.
DIALECTS: tuple[Dialect, ...] = (VERCEL, ADK, LANGSMITH, OPENINFERENCE, OPENLLMETRY, GENAI, LANGFUSE, MLFLOW)
_METADATA = ("langsmith.metadata", "langfuse.observation.metadata", "traceloop.association.properties")
_CONVERSATION = (
    *(keys.CONVERSATION, "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id"),
    *(f"{prefix}.{name}" for prefix in _METADATA for name in ("thread_id", "session_id", "conversation_id")),
    *(f"ai.telemetry.metadata.{name}" for name in ("sessionId", "threadId", "conversationId")),
)


def read_trace(spans: Sequence[Span]) -> Trace:
    """Read the spans of one trace. There must be at least one."""
    ordered = sorted(spans, key=lambda span: (span.start_ns, -(span.end_ns or 2**64)))
    foreign = {span.span_id: _dialects(span) for span in ordered if keys.KIND not in span.attributes}
    limit = length_limit(span.attributes for span in ordered if span.span_id in foreign)
    converted: ReadOnce[Message] = ReadOnce()
    read = [
        _read(span, foreign[span.span_id], AttributeReader(span.attributes, limit, converted))
        if keys.KIND not in span.attributes
        else NATIVE.read(span, AttributeReader(span.attributes, None, converted))
        for span in ordered
    ]
    task = AttributeReader(next((span.attributes for span in ordered if keys.TASK_ID in span.attributes), {}))
    names = _CONVERSATION if foreign else _CONVERSATION[:1]
    conversations = (AttributeReader(span.attributes).text(*names) for span in ordered)
    trace = Trace(
        run_id=ordered[0].run_id,
        id=ordered[0].trace_id,
        nodes=tuple(node or _unclaimed(span) for node, span in zip(read, ordered, strict=True)),
        task=task.text(keys.TASK_ID),
        repeat=task.count(keys.TASK_REPEAT) or 0,
        # Microsoft's Agent Framework gives the latest reply's id, which is another on each turn.
        conversation=next((each for each in conversations if each and not each.startswith("resp_")), None),
        expected=_expected(ordered),
    )
    if foreign:
        makers = {span.span_id: (scope_name(span), foreign.get(span.span_id)) for span in ordered}
        unclaimed = {span.span_id for node, span in zip(read, ordered, strict=True) if node is None}
        trace = _with(trace, without_repeats(trace, makers))
        trace = _with(trace, settle_steps(trace, unclaimed))
        for complete in (without_tool_shells, complete_steps, with_call_ids, with_shared_messages):
            trace = _with(trace, complete(trace))
        trace = replace(trace, payload_hint=_hint(trace, foreign, limit))
    trace = _with(trace, returned_functions(trace))
    return _with(trace, with_server_history(trace))


def _expected(spans: Sequence[Span]) -> dict[str, tuple[str, ...]]:
    labels = AttributeReader(next((span.attributes for span in spans if keys.TASK_EXPECTED in span.attributes), {}))
    return {
        field: tuple(map(str, words)) if isinstance(words, list) else (str(words),)
        for field, words in labels.mapping(keys.TASK_EXPECTED).items()
    }


def _dialects(span: Span) -> tuple[Dialect, ...]:
    return () if keys.REPEATS in span.attributes else tuple(one for one in DIALECTS if one.recognises(span))


def _read(span: Span, dialects: Sequence[Dialect], attributes: AttributeReader) -> Node | None:
    nodes = [node for dialect in dialects if (node := dialect.read(span, attributes))]
    return reduce(_filled, nodes) if nodes else None


def _unclaimed(span: Span) -> Node:
    return Node(**shared_fields(span, AttributeReader(span.attributes)))


def _filled(node: Node, other: Node) -> Node:
    """The node, with what only another dialect's reading of its span holds."""
    if isinstance(node, Call):
        return completed(node, other) if isinstance(other, Call) else node
    gaps: dict[str, Any] = {
        side: getattr(other, side) for side in ("input", "output") if getattr(node, side) is UNRECORDED
    }
    if isinstance(node, Tool) and isinstance(other, Tool):
        gaps["call_id"] = node.call_id or other.call_id
    return replace(node, **gaps)


def _with(trace: Trace, changed: Mapping[str, Node]) -> Trace:
    return replace(trace, nodes=tuple(changed.get(node.id, node) for node in trace.nodes)) if changed else trace


def _hint(trace: Trace, dialects: Mapping[str, Sequence[Dialect]], limit: int | None) -> str | None:
    """The setting that would show what this trace cannot."""
    read = [node for node in trace.nodes if not node.is_ours and dialects[node.id]]
    if read and limit:
        return f"The sender cut values at {limit:,} characters: raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT there."
    if any(node.span.extra.get("dropped_attributes_count") for node in read):
        return "The sender dropped attributes: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT there."
    # Under `exec`, we would have recorded any model call ourselves.
    is_idle = not trace.calls and all(keys.RUN_ID in node.span.attributes for node in read)
    if not read or is_idle or any(map(_has_payload, trace.nodes)):
        return None
    node = next((node for node in read if isinstance(node, Call)), read[0])
    return f"In the program that sends the spans, {dialects[node.id][0].hint(node.span)}."


def _has_payload(node: Node) -> bool:
    if isinstance(node, Call):
        return any(message.text for message in (*node.messages, *node.replies))
    return not is_unknown(node.input) or not is_unknown(node.output)
