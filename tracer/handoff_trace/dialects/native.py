"""Our own spans."""

import re
from collections.abc import Iterable
from typing import Any, get_args

from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.dialects.dialect import Dialect, duration_ms, shared_fields
from handoff_trace.model.trace import Call, Crossing, Node, Step, Tool
from handoff_trace.providers.endings import worst_ending
from handoff_trace.spans import keys
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.span import Span, quick

_ROLES: dict[str | None, keys.StepRole] = {role: role for role in get_args(keys.StepRole)}
# With one of these, a request has the server add messages that it keeps.
_KEPT_ON_SERVER = ("conversation", "cachedContent", "cached_content", "context")
_NUMBER = re.compile(r"[0-9]{1,12}")
_Node, _Step, _Tool, _Call, _Crossing = quick(Node), quick(Step), quick(Tool), quick(Call), quick(Crossing)


def read_native(span: Span) -> Node:
    return _read(span, AttributeReader(span.attributes))


def _read(span: Span, attributes: AttributeReader) -> Node:
    kind = attributes.text(keys.KIND)
    shared = shared_fields(span, attributes)
    if kind == "llm":
        return _call(span, attributes, shared)
    if kind == "handoff":
        return _Crossing(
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
        return _Step(
            **shared,
            role=_ROLES.get(attributes.text(keys.STEP_ROLE)),
            handed_from=attributes.text(keys.STEP_HANDED_FROM),
            instructions=attributes.text(keys.STEP_INSTRUCTIONS) or "",
            attempt=attributes.count(keys.STEP_ATTEMPT),
            reads=attributes.names(keys.STEP_READS),
            state=attributes.mapping(keys.STATE) if keys.STATE in span.attributes else None,
        )
    if kind == "tool":
        is_retriever = attributes.text(keys.TOOL_TYPE) == "datastore"
        return _Tool(**shared, call_id=attributes.text(keys.TOOL_CALL_ID), is_retriever=is_retriever)
    return _Node(**shared)


def _payload(attributes: AttributeReader, key: str) -> Payload:
    if key not in attributes.raw:
        return UNRECORDED
    value = None if attributes.raw.get(keys.type_key(key)) == "json" else attributes.raw.get(key)
    return value if isinstance(value, str) else attributes.json(key)


def _call(span: Span, attributes: AttributeReader, shared: dict[str, Any]) -> Call:
    served, load_ms = attributes.text(keys.LLM_SERVED), attributes.number(keys.LLM_LOAD_MS)
    latency_ms = attributes.number(keys.LLM_RECORDED_MS)
    if not served and (elapsed := duration_ms(span)) is not None:
        latency_ms = max(elapsed - (load_ms or 0), 0)
    request = attributes.json(keys.LLM_REQUEST)
    return _Call(
        **shared,
        model=attributes.text(keys.REQUEST_MODEL),
        provider=attributes.text(keys.PROVIDER),
        messages=attributes.messages(keys.INPUT_MESSAGES),
        replies=attributes.messages(keys.OUTPUT_MESSAGES, "assistant"),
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
        partial=_is_partial(span, request),
        rebuilt=attributes.flag(keys.LLM_REBUILT),
        uncounted=attributes.flag(keys.LLM_UNCOUNTED),
        wording=_rows(attributes.names(keys.LLM_WORDING)),
    )


def _is_partial(span: Span, request: Payload) -> bool:
    """Where the recorder did not say. A reply that a call continues is followed later, if it passed an HTTP client."""
    if isinstance(said := span.attributes.get(keys.LLM_PARTIAL), bool) or not isinstance(request, dict):
        return bool(said)
    is_unfollowed = request.get("previous_response_id") and keys.LLM_API not in span.attributes
    return bool(is_unfollowed) or any(map(request.get, _KEPT_ON_SERVER))


NATIVE = Dialect(lambda span: keys.KIND in span.attributes, _read, lambda span: "")


def _rows(rows: Iterable[str] | None) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(int, _NUMBER.findall(row))) for row in rows or ())
