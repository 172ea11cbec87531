"""The spans that a program under `exec` makes through the OpenTelemetry API."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from handoff_trace.record.guard import guarded
from handoff_trace.record.scope import current, recording_of
from handoff_trace.spans import keys
from handoff_trace.spans.span import Span

# Instrumentation of the libraries that we trace ourselves.
_SAME_WORK = re.compile(r"(openinference|opentelemetry)\.instrumentation\.(openai(_v2)?|ollama|langchain)(\.|$)")
_CALL_OPERATIONS = ("chat", "text_completion", "generate_content")
# The API's `get_current_span`, once the program has imported it.
current_span: Callable[[], Any] | None = None


@guarded
def keep(make: Callable[[str], Span]) -> None:
    """Store the span that `make` gives for the current run's id."""
    if place := current():
        recording = recording_of(place)
        recording.begin()
        span = make(recording.run_id)
        if _SAME_WORK.match(span.scope.get("name", "")):
            span = replace(span, attributes={**span.attributes, keys.REPEATS: True})
        recording.recorder.write(span)


def describe_scope(scope: Any) -> dict[str, Any]:
    fields = {name: getattr(scope, name, None) for name in ("name", "version", "schema_url")}
    return {name: str(value) for name, value in fields.items() if value}


@guarded
def is_recording_a_call() -> bool:
    """Whether a framework's own span already records the LLM call that is about to be made."""
    span = current_span() if current_span else None
    attributes = getattr(span, "attributes", None)
    if not attributes or not span.is_recording():  # type: ignore[union-attr]
        return False
    is_call = attributes.get(keys.OPERATION) in _CALL_OPERATIONS or attributes.get("openinference.span.kind") == "LLM"
    scope = describe_scope(getattr(span, "instrumentation_scope", None))
    return is_call and not _SAME_WORK.match(scope.get("name", ""))
