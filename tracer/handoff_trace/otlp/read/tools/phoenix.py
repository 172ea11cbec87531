"""Phoenix's spans: its downloads, its REST API's answers, and its data frames saved as JSON or CSV."""

import ast
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_fields import as_object, as_text
from handoff_trace.otlp.read.records import TOO_DEEP, BadRecord
from handoff_trace.otlp.read.tools.plain import as_json, plain_events, plain_span, status_of, unpacked
from handoff_trace.spans.span import Span

# Phoenix parses these on the way in. OpenInference sends them as JSON text.
_JSON = ("metadata", "tool.parameters", "llm.prompt_template.variables")
# The cells that hold lists or mappings. Any other cell is text, though it may look like one.
_STRUCTURED = re.compile(r"\w+|.*\.(\w+_messages|(\w+_)?documents|tools|prompts|choices|embeddings|tags)")
_COUNT = re.compile(r"\d{1,15}(\.\d+)?([eE]\+?\d\d?)?")


def is_span(source: dict[str, Any]) -> bool:
    return "context.span_id" in source or ("span_kind" in source and isinstance(source.get("context"), dict))


def read_span(source: dict[str, Any]) -> Span:
    context = as_object(source.get("context"), "context")
    columns = {key[11:]: _cell(key[11:], value) for key, value in source.items() if key.startswith("attributes.")}
    attributes = dict(_flat("", as_object(_structure(source.get("attributes")), "attributes") | columns, 0))
    if source.get("span_kind") not in (None, "", "UNKNOWN"):
        attributes.setdefault("openinference.span.kind", source["span_kind"])
    return plain_span(
        trace=context.get("trace_id", source.get("context.trace_id")),
        span=context.get("span_id", source.get("context.span_id")),
        parent=source.get("parent_id"),
        name=source.get("name"),
        start=source.get("start_time"),
        end=source.get("end_time"),
        attributes=attributes,
        status=status_of(source.get("status_code")),
        status_message=as_text(source.get("status_message"), "status_message"),
        events=plain_events(_structure(source.get("events"))),
    )


def _cell(key: str, value: Any) -> Any:
    if key.startswith("llm.token_count") and _COUNT.fullmatch(str(value)):
        return int(float(value))
    return _structure(value) if _STRUCTURED.fullmatch(key) else value


def _structure(cell: Any) -> Any:
    """pandas writes a list or a mapping as Python does."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(cell)
        return unpacked(cell)
    return cell


def _flat(key: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Phoenix nests attributes by the dots in their names. This undoes it."""
    if depth > limits.NESTING:
        raise BadRecord(TOO_DEEP)
    if key in _JSON:
        yield key, as_json(value)
    elif isinstance(value, dict) or (isinstance(value, list) and value and all(type(v) is dict for v in value)):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(f"{key}.{name}" if key else str(name), item, depth + 1)
    elif value == value:  # pandas fills the gaps with NaN.
        yield key, value
