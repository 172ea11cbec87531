"""A program that uses the OpenTelemetry API with no provider, and perhaps with no SDK installed.

Its tracers would do nothing, so ours stands behind them. The global provider stays unset, for the program to set later.
The ids that we give these spans are kept from the program, so no library puts them in a `traceparent` header.
"""

import contextlib
import time
import traceback
from collections.abc import Iterator, Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from handoff_trace.integrations import foreign
from handoff_trace.record.ids import SpanIds, new_span_id, new_trace_id
from handoff_trace.record.snapshot import snapshot
from handoff_trace.spans import keys
from handoff_trace.spans.span import Event, Link, Span, StatusCode

_RESOURCE = {"service.name": "handoff-trace"}


def install(api: ModuleType) -> None:
    foreign.current_span = api.get_current_span
    # The API takes only its own Span for a parent.
    span_class = type("StoredSpan", (_Span, api.NonRecordingSpan), {})
    delegate = api.ProxyTracer._tracer.fget

    def tracer_behind(proxy: Any) -> Any:
        tracer = delegate(proxy)
        if tracer is not proxy._noop_tracer:
            return tracer
        scope = SimpleNamespace(name=proxy._instrumenting_module_name, version=proxy._instrumenting_library_version)
        return _Tracer(api, span_class, scope)

    api.ProxyTracer._tracer = property(tracer_behind)


class _Tracer:
    def __init__(self, api: ModuleType, span_class: type["_Span"], scope: object) -> None:
        self._api, self._span_class, self._scope = api, span_class, scope

    def start_span(
        self,
        name: str,
        context: Any = None,
        kind: Any = None,
        attributes: Any = None,
        links: Any = None,
        start_time: int | None = None,
        *_: Any,
        **__: Any,
    ) -> "_Span":
        api = self._api
        around = api.get_current_span(context)
        parent = foreign.context_of(around)
        trace_id = parent.trace_id if parent.is_valid else new_trace_id()
        own = api.SpanContext(trace_id, new_span_id(), False, api.TraceFlags(1), parent.trace_state)
        span = self._span_class(name, own, parent.span_id if parent.is_valid else None, kind, start_time, self._scope)
        span.shown_context = around.get_span_context()
        span.set_attributes(attributes)
        for link in links or ():
            span.add_link(link.context, link.attributes)
        return span

    @contextlib.contextmanager
    def start_as_current_span(
        self,
        name: str,
        context: Any = None,
        kind: Any = None,
        attributes: Any = None,
        links: Any = None,
        start_time: int | None = None,
        record_exception: bool = True,
        set_status_on_exception: bool = True,
        end_on_exit: bool = True,
        **_: Any,
    ) -> Iterator["_Span"]:
        span = self.start_span(name, context, kind, attributes, links, start_time)
        with self._api.use_span(span, end_on_exit, record_exception, set_status_on_exception):
            yield span


class _Span:
    # What the span would show with no tracer behind it: its parent's ids, or none.
    shown_context: Any

    def __init__(
        self, name: str, context: Any, parent_id: int | None, kind: Any, start_ns: int | None, scope: object
    ) -> None:
        self.name, self.instrumentation_scope = name, scope
        self.attributes: dict[str, Any] = {}
        self.stored_context, self._parent_id = context, parent_id
        self._is_stored = foreign.is_stored(scope)
        self._kind = getattr(kind, "value", 0) + 1
        self._start_ns = start_ns or time.time_ns()
        self._end_ns: int | None = None
        self._status: tuple[StatusCode, str] = ("unset", "")
        self._events: list[Event] = []
        self._links: list[Link] = []
        foreign.started(self, SpanIds(context.trace_id, context.span_id), parent_id)

    def get_span_context(self) -> Any:
        return self.shown_context

    def is_recording(self) -> bool:
        return self._is_stored and self._end_ns is None

    def update_name(self, name: str) -> None:
        self.name = name

    def set_attribute(self, key: str, value: object) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: object) -> None:
        if self._is_stored:
            self.attributes |= _copied(attributes)

    def add_event(self, name: str, attributes: object = None, timestamp: int | None = None) -> None:
        self._events.append(Event(str(name), timestamp or time.time_ns(), _copied(attributes)))

    def add_link(self, context: Any, attributes: object = None) -> None:
        if context.is_valid:
            self._links.append(Link(f"{context.trace_id:032x}", f"{context.span_id:016x}", _copied(attributes)))

    def set_status(self, status: Any, description: str | None = None) -> None:
        code = getattr(status, "status_code", status).name.lower()
        if code != "unset" and self._status[0] != "ok":
            self._status = (code, str(getattr(status, "description", description) or ""))

    def record_exception(
        self, exception: BaseException, attributes: object = None, timestamp: int | None = None, escaped: bool = False
    ) -> None:
        described = {
            "exception.type": type(exception).__name__,
            "exception.message": str(exception),
            "exception.stacktrace": "".join(traceback.format_exception(exception)),
        }
        self.add_event("exception", described | _copied(attributes), timestamp)

    def end(self, end_time: int | None = None) -> None:
        if self._end_ns is None:
            self._end_ns = end_time or time.time_ns()
            foreign.ended(self, self.stored_context.span_id, self._stored)

    def _stored(self, run_id: str) -> Span:
        return Span(
            run_id=run_id,
            trace_id=f"{self.stored_context.trace_id:032x}",
            span_id=f"{self.stored_context.span_id:016x}",
            parent_id=f"{self._parent_id:016x}" if self._parent_id else None,
            name=str(self.name),
            otel_kind=self._kind,
            start_ns=int(self._start_ns),
            end_ns=int(self._end_ns or 0),
            status=self._status[0],
            status_message=self._status[1],
            attributes=self.attributes | {keys.RUN_ID: run_id},
            events=tuple(self._events),
            links=tuple(self._links),
            resource=_RESOURCE,
            scope=foreign.describe_scope(self.instrumentation_scope),
        )


def _copied(attributes: object) -> dict[str, Any]:
    if not isinstance(attributes, Mapping):
        return {}
    return {str(key): snapshot(value) for key, value in attributes.items() if value is not None}
