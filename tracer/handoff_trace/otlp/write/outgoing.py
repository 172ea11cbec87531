"""A span on its way out, and the groups that OTLP puts spans in."""

from collections.abc import Iterable
from dataclasses import replace

from handoff_trace.otlp import marks
from handoff_trace.otlp.read.records import named_run
from handoff_trace.spans.span import Span

_OF_RESOURCE = ("resource_schema_url", "resource_dropped_attributes_count", "resource_entity_refs")


def marked(span: Span) -> Span:
    """The span with what OTLP has no field for put in attributes."""
    if named_run(span.attributes, span.resource) != span.run_id:
        span = replace(span, attributes={**span.attributes, marks.RUN: span.run_id})
    if span.end_ns is None:
        span = replace(span, end_ns=span.start_ns, attributes={**span.attributes, marks.UNFINISHED: True})
    return span


def by_origin(spans: Iterable[Span]) -> list[list[Span]]:
    """Groups that share a resource and a scope."""
    groups: dict[str, list[Span]] = {}
    last, origin = None, ""
    for span in spans:
        if not (last and span.resource is last.resource and span.scope is last.scope and span.extra is last.extra):
            # Compared as text, since 1 == 1.0 == True and NaN differs from itself.
            last, origin = span, repr((span.resource, span.scope, [span.extra.get(name) for name in _OF_RESOURCE]))
        groups.setdefault(origin, []).append(span)
    return list(groups.values())
