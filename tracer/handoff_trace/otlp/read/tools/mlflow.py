"""MLflow's traces, from `Trace.to_json` and from its server's artifacts, in schema 2 or 3."""

from typing import Any

from handoff_trace.otlp.read.json_fields import as_object, as_text
from handoff_trace.otlp.read.tools.plain import as_json, first_of, plain_events, plain_span, status_of, unpacked
from handoff_trace.spans.span import Span


def is_span(source: dict[str, Any]) -> bool:
    attributes = source.get("attributes")
    return isinstance(attributes, dict) and ("mlflow.traceRequestId" in attributes or "mlflow.spanType" in attributes)


def is_trace(source: dict[str, Any]) -> bool:
    return "info" in source and isinstance(source.get("data"), dict) and "spans" in source["data"]


def read_span(source: dict[str, Any], trace: dict[str, Any] | None = None) -> Span:
    ids, status = as_object(source.get("context"), "context") or source, as_object(source.get("status"), "status")
    # Every value is JSON. MLflow's own stay so, as they do when it sends OTLP.
    attributes = {
        key: as_json(value if key.startswith("mlflow.") else unpacked(value))
        for key, value in as_object(source.get("attributes"), "attributes").items()
    }
    info = as_object((trace or {}).get("info"), "info")
    metadata = as_object(first_of(info, "trace_metadata", "request_metadata"), "trace_metadata")
    return plain_span(
        trace=ids.get("trace_id"),
        span=ids.get("span_id"),
        parent=first_of(source, "parent_span_id", "parent_id"),
        name=source.get("name"),
        start=first_of(source, "start_time_unix_nano", "start_time"),
        end=first_of(source, "end_time_unix_nano", "end_time"),
        attributes={"session.id": metadata.get("mlflow.trace.session")} | attributes,
        status=status_of(status.get("code", source.get("status_code"))),
        status_message=as_text(status.get("message", source.get("status_message")), "the status message"),
        events=plain_events(source.get("events")),
    )
