"""The OpenTelemetry SDK set up to lose nothing. No other recording module imports it, and this one is loaded late."""

import functools
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.sdk.version import __version__ as sdk_version
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)
from opentelemetry.trace import Span as OpenSpan

from handoff_trace.record.conversion import from_sdk
from handoff_trace.record.ids import SpanIds
from handoff_trace.spans import keys
from handoff_trace.spans.span import Event, Span, make_span

# Their starts are journalled too, so that a live or killed run shows where it is.
_ANNOUNCED = frozenset({"run", "task", "step"})
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_NO_PARENT = Context()
_SCOPE = {"name": "handoff_trace"}


class _GivenIds(IdGenerator, threading.local):
    """Ids are drawn before a span starts, since links and other processes may already point to it."""

    next: SpanIds

    def generate_span_id(self) -> int:
        return self.next.span_id

    def generate_trace_id(self) -> int:
        return self.next.trace_id


class Tracer:
    """A provider of our own, deaf to the sampler and the limits that the environment sets for the application.

    Each span is passed on in the thread that ended it; a batching processor drops spans when its queue fills.
    A span's attributes and events stay with the caller until then: they are plain, and the SDK would check each.
    """

    def __init__(self, write: Callable[[Span], object], *, disabled: bool) -> None:
        self._write, self._ids = write, _GivenIds()
        unset = SpanLimits.UNSET
        limits = SpanLimits(unset, unset, unset, unset, unset, unset, unset, unset)
        self._resource = {
            "service.name": "handoff-trace",
            "telemetry.sdk.language": "python",
            "telemetry.sdk.name": "opentelemetry",
            "telemetry.sdk.version": sdk_version,
            **OTELResourceDetector().detect().attributes,
        }
        provider = TracerProvider(
            ALWAYS_ON, Resource(self._resource), shutdown_on_exit=False, id_generator=self._ids, span_limits=limits
        )
        # The SDK reads this from the environment, and takes no argument for it.
        provider._disabled = disabled
        # The SDK warns of its own use of an old class, which a program may have made an error.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._tracer = provider.get_tracer(_SCOPE["name"])

    def start(
        self,
        name: str,
        ids: SpanIds,
        parent_id: int | None,
        attributes: Mapping[str, Any],
        links: Sequence[SpanIds],
        start_ns: int | None,
    ) -> OpenSpan:
        parent = _inside(ids.trace_id, parent_id) if parent_id else _NO_PARENT
        kind = SpanKind.CLIENT if attributes[keys.KIND] == "llm" else SpanKind.INTERNAL
        linked = [Link(_context(link.trace_id, link.span_id)) for link in links]
        self._ids.next = ids
        start_ns = start_ns or time.time_ns()
        span = self._tracer.start_span(name, parent, kind, None, linked, start_ns)
        if attributes[keys.KIND] in _ANNOUNCED and span.is_recording():
            self._write(
                make_span(
                    run_id=attributes[keys.RUN_ID],
                    trace_id=f"{ids.trace_id:032x}",
                    span_id=f"{ids.span_id:016x}",
                    parent_id=f"{parent_id:016x}" if parent_id else None,
                    name=name,
                    start_ns=start_ns,
                    attributes=dict(attributes),
                    resource=self._resource,
                    scope=_SCOPE,
                )
            )
        return span

    @staticmethod
    def fail(span: OpenSpan, message: str) -> None:
        span.set_status(StatusCode.ERROR, message)

    def end(self, span: OpenSpan, attributes: dict[str, Any], end_ns: int | None, events: Sequence[Event] = ()) -> None:
        span.end(end_ns)
        # A disabled SDK makes spans that cannot be read.
        if isinstance(span, ReadableSpan):
            self._write(from_sdk(span, attributes, self._resource, _SCOPE, events))


def is_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


@functools.lru_cache(maxsize=64)
def _inside(trace_id: int, span_id: int) -> Context:
    return set_span_in_context(NonRecordingSpan(_context(trace_id, span_id)), _NO_PARENT)


def _context(trace_id: int, span_id: int) -> SpanContext:
    return SpanContext(trace_id, span_id, False, _SAMPLED)
