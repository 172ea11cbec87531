"""An open span and its place in a run. The public marks and the integrations are both built on this.

The current scope lives in a context variable of our own. OpenTelemetry's current span is left alone, so that an
application's own traces keep their shape.
"""

import os
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanContext, SpanKind, StatusCode, set_span_in_context

from handoff_trace.record.guard import guarded
from handoff_trace.record.intervention import Intervention
from handoff_trace.record.recorder import Recorder
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score

# Given a step's name and output, the scores to attach to that step.
StepGrader = Callable[[str, Any], Iterable[Score]]


@dataclass(frozen=True, slots=True)
class Recording:
    """What every span of one run shares."""

    recorder: Recorder
    run_id: str = field(default_factory=lambda: os.urandom(6).hex())
    intervention: Intervention | None = None


@dataclass(slots=True)
class TraceState:
    """What the spans of one trace share."""

    grade: StepGrader | None = None
    # The latest span of each step name, and ids promised to steps that have not started: both for handoffs' links.
    steps: dict[str, SpanContext] = field(default_factory=dict)
    promised: dict[str, int] = field(default_factory=dict)


class Scope:
    def __init__(
        self,
        kind: keys.Kind,
        name: str,
        parent: "Scope | Recording",
        attributes: Mapping[str, Any] | None = None,
        links: Sequence[SpanContext] = (),
        start_ns: int | None = None,
    ) -> None:
        """Start a span. A task, and whatever starts directly under a run, begins a trace of its own."""
        self.kind, self.name = kind, name
        self.parent = parent if isinstance(parent, Scope) else None
        self.recording: Recording = parent.recording if isinstance(parent, Scope) else parent
        inside = self.parent if self.parent and self.parent.kind != "run" and kind != "task" else None
        self.trace: TraceState = inside.trace if inside else TraceState()
        self.ended = False
        recorder = self.recording.recorder
        if kind == "step" and (promised := self.trace.promised.pop(name, None)):
            recorder.ids.use_next(promised)
        self.span: Span = recorder.tracer.start_span(
            name,
            set_span_in_context(inside.span, Context()) if inside else Context(),
            SpanKind.CLIENT if kind == "llm" else SpanKind.INTERNAL,
            {keys.KIND: kind, keys.RUN_ID: self.recording.run_id, **_known(attributes or {})},
            [Link(link) for link in links],
            start_ns,
        )
        if kind == "step":
            self.trace.steps[name] = self.context

    @property
    def context(self) -> SpanContext:
        return self.span.get_span_context()

    def enclosing(self, kind: keys.Kind) -> "Scope | None":
        """This scope or the nearest around it of that kind."""
        scope: Scope | None = self
        while scope and scope.kind != kind:
            scope = scope.parent
        return scope

    @guarded
    def set(self, attributes: Mapping[str, Any]) -> None:
        """Set attributes; a value of None is unknown and left out."""
        if not self.ended:
            self.span.set_attributes(_known(attributes))

    @guarded
    def set_payload(self, key: str, value: object) -> None:
        self.set(payload_attributes(key, value))

    @guarded
    def set_output(self, value: object) -> None:
        self.set_payload(keys.OUTPUT, value)
        if self.kind == "step" and self.trace.grade:
            for score in self.trace.grade(self.name, value):
                self.add_event(keys.SCORE_EVENT, score.attributes())

    @guarded
    def add_event(self, name: str, attributes: Mapping[str, Any]) -> None:
        if not self.ended:
            self.span.add_event(name, _known(attributes))

    @guarded
    def end(self, error: BaseException | None = None) -> None:
        if self.ended:
            return
        if isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code):
            self._fail(error)
        elif error is not None and not isinstance(error, GeneratorExit | SystemExit):
            self.set({keys.STATUS: "interrupted"})
        self.ended = True
        self.span.end()

    @guarded
    def _fail(self, error: BaseException) -> None:
        kind = type(error).__name__
        self.span.set_status(StatusCode.ERROR, kind)
        self.set({"error.type": kind})
        self.span.set_status(StatusCode.ERROR, f"{kind}: {error}")
        stack = "".join(traceback.format_exception(error))
        self.add_event(
            "exception", {"exception.type": kind, "exception.message": str(error), "exception.stacktrace": stack}
        )


active: ContextVar[Scope | None] = ContextVar("handoff_trace.scope", default=None)
_process_run: Scope | Recording | None = None


def set_process_run(run: Scope | Recording | None) -> None:
    """Set the run that takes whatever is recorded outside any other."""
    global _process_run
    _process_run = run


def current() -> Scope | Recording | None:
    """Where a new span belongs; None when nothing is recording."""
    return active.get() or _process_run


@guarded
def start(
    kind: keys.Kind, name: str, attributes: Mapping[str, Any] | None = None, links: Sequence[SpanContext] = ()
) -> Scope | None:
    parent = current()
    return Scope(kind, str(name), parent, attributes, links) if parent else None


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}
