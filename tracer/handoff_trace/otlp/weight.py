"""Roughly how much memory a span takes, and batches that are bounded by it."""

from collections.abc import Iterable, Iterator
from typing import Any

from handoff_trace.spans.span import Span


def batches(spans: Iterable[Span], size: int) -> Iterator[list[Span]]:
    """Lists that weigh at most `size`. A heavier span goes alone."""
    batch: list[Span] = []
    total = 0
    for span in spans:
        span_size = weight(span)
        if batch and total + span_size > size:
            yield batch
            batch, total = [], 0
        batch.append(span)
        total += span_size
    if batch:
        yield batch


def weight(span: Span) -> int:
    total = 1000 + len(span.name) + len(span.status_message) + _weight(list(span.attributes.values()))
    for event in span.events:
        total += 300 + _weight(event.attributes)
    for link in span.links:
        total += 300 + _weight(link.attributes)
    return total


def _weight(value: Any) -> int:
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list | tuple):
        return len(value) if isinstance(value, bytes) else 0
    return sum([100 + (len(item) if type(item) is str else _weight(item)) for item in value])
