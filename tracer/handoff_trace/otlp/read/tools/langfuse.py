"""Langfuse's observations: a trace's download, its API's answers and its batch exports."""

from collections.abc import Iterator
from typing import Any

from handoff_trace.otlp.read.json_document import spans_in
from handoff_trace.otlp.read.json_fields import as_object, as_text
from handoff_trace.otlp.read.records import BadRecord, those_set
from handoff_trace.otlp.read.tools.plain import as_json, first_of, plain_attributes, plain_span, unpacked
from handoff_trace.spans.span import Span

_OWN = "langfuse.observation."


def is_trace(source: dict[str, Any]) -> bool:
    return "observations" in source or "observations" in _head(source)


def is_observation(source: dict[str, Any]) -> bool:
    return ("traceId" in source or "trace_id" in source) and "type" in source and _start(source) is not None


def observations(trace: dict[str, Any], line: int) -> Iterator[tuple[int, Any]]:
    """A download has them twice, and only those beside the trace have their payloads."""
    for at, observation in spans_in(trace if trace.get("observations") else _head(trace), line, "observations"):
        if isinstance(observation, str):
            raise BadRecord("this list of Langfuse's traces has only their observations' ids. Export the observations")
        yield at, observation


def read_observation(source: dict[str, Any], trace: dict[str, Any] | None = None) -> Span:
    head = _head(trace or {})
    metadata = unpacked(source.get("metadata"))
    metadata = dict(metadata) if isinstance(metadata, dict) else {"value": metadata}
    # Of a span that came by OTLP, Langfuse keeps these in the metadata.
    original, resource, scope = (_part(metadata, name) for name in ("attributes", "resourceAttributes", "scope"))
    attributes = {
        "session.id": first_of(source, "sessionId", "session_id") or head.get("sessionId"),
        **{key: as_json(value) if isinstance(value, dict) else value for key, value in original.items()},
        **{f"{_OWN}metadata.{key}": as_json(value) for key, value in metadata.items()},
        f"{_OWN}type": str(source.get("type")).lower(),
        f"{_OWN}input": as_json(source.get("input")),
        f"{_OWN}output": as_json(source.get("output")),
        f"{_OWN}model.name": first_of(source, "model", "providedModelName", "provided_model_name"),
        f"{_OWN}model.parameters": as_json(first_of(source, "modelParameters", "model_parameters")),
        f"{_OWN}usage_details": as_json(_usage(source) or None),
    }
    start, end = _start(source), first_of(source, "endTime", "end_time")
    failed = source.get("level") == "ERROR"
    return plain_span(
        trace=first_of(source, "traceId", "trace_id") or head.get("id"),
        span=source.get("id"),
        parent=first_of(source, "parentObservationId", "parent_observation_id"),
        name=source.get("name"),
        start=start,
        end=start if source.get("type") == "EVENT" else end,
        attributes=attributes,
        status="error" if failed else "unset",
        status_message=as_text(first_of(source, "statusMessage", "status_message"), "statusMessage") if failed else "",
        resource=plain_attributes(resource),
        scope=those_set({part: as_text(scope.get(part), f"the scope's {part}") for part in ("name", "version")}),
    )


def _head(trace: dict[str, Any]) -> dict[str, Any]:
    inner = trace.get("trace")
    return inner if isinstance(inner, dict) else trace


def _start(source: dict[str, Any]) -> Any:
    return first_of(source, "startTime", "start_time")


def _part(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    part = unpacked(metadata.get(name))
    if not isinstance(part, dict):
        return {}
    del metadata[name]
    return part


def _usage(source: dict[str, Any]) -> dict[str, Any]:
    """A count that Langfuse lacks is 0."""
    if details := unpacked(first_of(source, "usageDetails", "usage_details")):
        return as_object(details, "usageDetails")
    older = as_object(unpacked(source.get("usage")), "usage")
    return those_set(
        {
            "input": older.get("input") or first_of(source, "inputUsage", "promptTokens", "prompt_tokens"),
            "output": older.get("output") or first_of(source, "outputUsage", "completionTokens", "completion_tokens"),
        }
    )
