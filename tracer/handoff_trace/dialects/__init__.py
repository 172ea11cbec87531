"""Readers that turn spans, ours or other people's, into the one trace model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from handoff_trace.dialects.attributes import Reader, length_limit
from handoff_trace.dialects.dialect import Dialect, shared_fields
from handoff_trace.dialects.genai import GENAI
from handoff_trace.dialects.native import NATIVE
from handoff_trace.dialects.openinference import OPENINFERENCE
from handoff_trace.dialects.openllmetry import OPENLLMETRY
from handoff_trace.dialects.repeats import without_repeats
from handoff_trace.dialects.steps import complete_steps, settle_steps
from handoff_trace.model.trace import Call, Node, Trace
from handoff_trace.spans import keys
from handoff_trace.spans.payload import is_unknown
from handoff_trace.spans.span import Span

# The first that recognises a span reads it.
DIALECTS: tuple[Dialect, ...] = (NATIVE, OPENINFERENCE, OPENLLMETRY, GENAI)


def read_trace(spans: Sequence[Span]) -> Trace:
    """Read the spans of one trace. There must be at least one."""
    ordered = sorted(spans, key=lambda span: (span.start_ns, -(span.end_ns or 2**64)))
    foreign = [span for span in ordered if keys.KIND not in span.attributes]
    limit = length_limit(span.attributes for span in foreign)
    dialects = [_dialect(span) for span in ordered]
    task = Reader(next((span.attributes for span in ordered if keys.TASK_ID in span.attributes), {}))
    trace = Trace(
        run_id=ordered[0].run_id,
        id=ordered[0].trace_id,
        nodes=tuple(_node(span, dialect, limit) for span, dialect in zip(ordered, dialects, strict=True)),
        task=task.text(keys.TASK_ID),
        repeat=task.count(keys.TASK_REPEAT) or 0,
        conversation=next(filter(None, (Reader(span.attributes).text(keys.CONVERSATION) for span in ordered)), None),
        expected={
            field: tuple(map(str, words)) if isinstance(words, list) else (str(words),)
            for field, words in task.mapping(keys.TASK_EXPECTED).items()
        },
    )
    if not foreign:
        return trace
    unclaimed = {span.span_id for span, dialect in zip(ordered, dialects, strict=True) if dialect is None}
    trace = _with(trace, without_repeats(trace))
    trace = _with(trace, settle_steps(trace, unclaimed))
    trace = _with(trace, complete_steps(trace))
    return replace(trace, payload_hint=_hint(trace, dialects, limit))


def _dialect(span: Span) -> Dialect | None:
    if keys.REPEATS in span.attributes:
        return None
    return next((dialect for dialect in DIALECTS if dialect.recognises(span)), None)


def _node(span: Span, dialect: Dialect | None, limit: int | None) -> Node:
    attributes = Reader(span.attributes, None if dialect is NATIVE else limit)
    return dialect.read(span, attributes) if dialect else Node(**shared_fields(span, attributes))


def _with(trace: Trace, changed: Mapping[str, Node]) -> Trace:
    return replace(trace, nodes=tuple(changed.get(node.id, node) for node in trace.nodes)) if changed else trace


def _hint(trace: Trace, dialects: Sequence[Dialect | None], limit: int | None) -> str | None:
    """The setting that would show what this trace cannot."""
    read = [
        (dialect, node) for dialect, node in zip(dialects, trace.nodes, strict=True) if dialect not in (None, NATIVE)
    ]
    if read and limit:
        return f"The sender cut values at {limit:,} characters: raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT there."
    if any(node.span.extra.get("dropped_attributes_count") for _, node in read):
        return "The sender dropped attributes: raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT there."
    if not read or any(map(_has_payload, trace.nodes)):
        return None
    dialect, node = next((pair for pair in read if isinstance(pair[1], Call)), read[0])
    return f"In the program that sends the spans, set {dialect.hint(node.span)}." if dialect else None


def _has_payload(node: Node) -> bool:
    if isinstance(node, Call):
        return any(message.text for message in (*node.messages, *node.replies))
    return not is_unknown(node.input) or not is_unknown(node.output)
