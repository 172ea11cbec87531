"""The OpenTelemetry SDK set up to lose nothing, and its spans turned into ours."""

import os
import random
import threading
from collections.abc import Callable

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import StatusCode

from handoff_trace.spans import keys, span
from handoff_trace.spans.span import Event, Link, Span

_STATUS: dict[StatusCode, span.StatusCode] = {StatusCode.UNSET: "unset", StatusCode.OK: "ok", StatusCode.ERROR: "error"}
# Their starts are journalled too, so that a live or killed run shows where it is.
_ANNOUNCED = frozenset({"run", "task", "step"})


class Ids(IdGenerator):
    """Ids from a private generator. The SDK's own draws on `random`, which would shift a seeded program's numbers."""

    def __init__(self) -> None:
        self._random = random.Random()
        self._reserved = threading.local()

    def reseed(self) -> None:
        self._random.seed()

    def use_next(self, span_id: int) -> None:
        """Give this thread's next span an id that a link already points to."""
        self._reserved.span_id = span_id

    def generate_span_id(self) -> int:
        return self._reserved.__dict__.pop("span_id", 0) or self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1


class Forwarder(SpanProcessor):
    """Passes each span on in the thread that ended it; a batching processor drops spans when its queue fills."""

    def __init__(self, write: Callable[[ReadableSpan], object]) -> None:
        self._write = write

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        if span.attributes and span.attributes.get(keys.KIND) in _ANNOUNCED:
            self._write(span)

    def on_end(self, span: ReadableSpan) -> None:
        self._write(span)


def make_provider(ids: Ids, processor: SpanProcessor) -> TracerProvider:
    """A provider of our own, deaf to the sampler and the limits that the environment sets for the application."""
    unset = SpanLimits.UNSET
    limits = SpanLimits(unset, unset, unset, unset, unset, unset, unset, unset)
    named = "OTEL_SERVICE_NAME" in os.environ or "service.name=" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
    resource = Resource.create({} if named else {"service.name": "handoff-trace"})
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=ids, span_limits=limits)
    provider.add_span_processor(processor)
    return provider


def from_sdk(source: ReadableSpan, run_id: str) -> Span:
    context, scope = source.get_span_context(), source.instrumentation_scope
    assert context is not None
    return Span(
        run_id=run_id,
        trace_id=f"{context.trace_id:032x}",
        span_id=f"{context.span_id:016x}",
        parent_id=f"{source.parent.span_id:016x}" if source.parent else None,
        name=source.name,
        otel_kind=source.kind.value + 1,
        start_ns=source.start_time or 0,
        end_ns=source.end_time,
        status=_STATUS[source.status.status_code],
        status_message=source.status.description or "",
        attributes=dict(source.attributes or {}),
        events=tuple(Event(e.name, e.timestamp, dict(e.attributes or {})) for e in source.events),
        links=tuple(
            Link(f"{k.context.trace_id:032x}", f"{k.context.span_id:016x}", dict(k.attributes or {}))
            for k in source.links
        ),
        resource=dict(source.resource.attributes),
        scope={"name": scope.name, **({"version": scope.version} if scope.version else {})} if scope else {},
    )
