"""Our own spans."""

from typing import Any, get_args

from handoff_trace.dialects.attributes import Reader
from handoff_trace.dialects.dialect import Dialect, duration_ms, shared_fields
from handoff_trace.dialects.messages import continues_on_server, read_messages
from handoff_trace.model.trace import Call, Crossing, Node, Step, Tool
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans import keys
from handoff_trace.spans.payload import Payload
from handoff_trace.spans.span import Span


def read_native(span: Span) -> Node:
    return _read(span, Reader(span.attributes))


def _read(span: Span, attributes: Reader) -> Node:
    kind = attributes.text(keys.KIND)
    shared = shared_fields(span, attributes)
    if kind == "llm":
        return _call(span, attributes, shared)
    if kind == "handoff":
        return Crossing(
            **shared,
            input=_payload(attributes, keys.PRODUCED),
            output=_payload(attributes, keys.SEEN),
            producers=attributes.names(keys.PRODUCERS) or (),
            consumer=attributes.text(keys.CONSUMER),
            key=attributes.text(keys.KEY),
            boundary=attributes.text(keys.BOUNDARY),
            intended=attributes.flag(keys.INTENDED),
            reference=_payload(attributes, keys.REFERENCE),
        )
    shared |= {"input": _payload(attributes, keys.INPUT), "output": _payload(attributes, keys.OUTPUT)}
    if kind == "step":
        return Step(
            **shared,
            role=next((role for role in get_args(keys.StepRole) if role == attributes.text(keys.STEP_ROLE)), None),
            handed_from=attributes.text(keys.STEP_HANDED_FROM),
            attempt=attributes.count(keys.STEP_ATTEMPT),
            reads=attributes.names(keys.STEP_READS),
            state=attributes.mapping(keys.STATE) if keys.STATE in span.attributes else None,
        )
    if kind == "tool":
        is_retriever = attributes.text(keys.TOOL_TYPE) == "datastore"
        return Tool(**shared, call_id=attributes.text(keys.TOOL_CALL_ID), is_retriever=is_retriever)
    return Node(**shared)


def _payload(attributes: Reader, key: str) -> Payload:
    value = None if attributes.raw.get(keys.type_key(key)) == "json" else attributes.raw.get(key)
    return value if isinstance(value, str) else attributes.json(key)


def _call(span: Span, attributes: Reader, shared: dict[str, Any]) -> Call:
    served, load_ms = attributes.text(keys.LLM_SERVED), attributes.number(keys.LLM_LOAD_MS)
    latency_ms = attributes.number(keys.LLM_RECORDED_MS)
    if not served and (elapsed := duration_ms(span)) is not None:
        latency_ms = max(elapsed - (load_ms or 0), 0)
    request = attributes.json(keys.LLM_REQUEST)
    return Call(
        **shared,
        model=attributes.text(keys.REQUEST_MODEL),
        provider=attributes.text(keys.PROVIDER),
        messages=read_messages(attributes.json(keys.INPUT_MESSAGES)),
        replies=read_messages(attributes.json(keys.OUTPUT_MESSAGES), "assistant"),
        request=request,
        input_tokens=attributes.count(keys.INPUT_TOKENS),
        output_tokens=attributes.count(keys.OUTPUT_TOKENS),
        finish_reason=worst_ending(attributes.names(keys.FINISH_REASONS) or ()),
        cached_tokens=attributes.count(keys.CACHED_TOKENS),
        response_id=attributes.text(keys.RESPONSE_ID),
        previous_response_id=attributes.text(keys.PREVIOUS_RESPONSE_ID),
        latency_ms=latency_ms,
        load_ms=load_ms,
        served=served,
        overflow=attributes.flag(keys.LLM_OVERFLOW),
        context_window=attributes.count(keys.LLM_WINDOW),
        server_may_cut=attributes.flag(keys.LLM_SERVER_CUTS),
        partial=continues_on_server(request) and not _holds_history(span, request),
    )


def _holds_history(span: Span, request: Payload) -> bool:
    """A call that continues a reply in another trace is recorded with that history, and so does not name the reply."""
    continues = isinstance(request, dict) and "previous_response_id" in request
    return continues and keys.LLM_API in span.attributes and keys.PREVIOUS_RESPONSE_ID not in span.attributes


NATIVE = Dialect(lambda span: keys.KIND in span.attributes, _read, lambda span: "")
