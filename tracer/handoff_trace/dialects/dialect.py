"""What a dialect is, and the fields that read alike in all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from handoff_trace.dialects.attributes import AttributeReader
from handoff_trace.model.trace import Acceptance, Node, Observation, StateAccess, Status
from handoff_trace.spans import keys
from handoff_trace.spans.payload import read_payload
from handoff_trace.spans.score import Score
from handoff_trace.spans.span import Event, Span

# LangGraph raises these to pause or to steer, and instrumentation records them as errors.
_PAUSES, _STEERS = ("GraphInterrupt", "NodeInterrupt"), ("ParentCommand",)
_ACTIONS: dict[str, Literal["read", "write"]] = {keys.READ_EVENT: "read", keys.WRITE_EVENT: "write"}
_OPERATIONS: dict[str | None, keys.Operation] = {operation: operation for operation in get_args(keys.Operation)}


@dataclass(frozen=True, slots=True)
class Dialect:
    """One sender's way to describe its work in spans. To add one, write its file and list it in `DIALECTS`:

        def _read(span, attributes):
            if attributes.text("acme.kind") == "tool":
                return Tool(**shared_fields(span, attributes), output=attributes.payload("acme.result"))
            return None

        ACME = Dialect(lambda span: "acme.kind" in span.attributes, _read, lambda span: "set ACME_CONTENT=true")

    A span may be in several dialects. The first that returns a node says what the span is, and the others fill in
    what that node lacks. What takes several spans to settle is in `repeats.py`, `steps.py` and `history.py`.
    """

    recognises: Callable[[Span], bool]
    read: Callable[[Span, AttributeReader], Node | None]
    # What to do in the sending program so that its spans hold payloads.
    hint: Callable[[Span], str]


def shared_fields(span: Span, attributes: AttributeReader) -> dict[str, Any]:
    status = _status(span)
    fields = {
        "span": span,
        "name": span.name,
        "status": status,
        "error": (span.status_message or "error") if span.status == "error" and status == "failed" else None,
        "source": _source(attributes),
        "aliases": attributes.names(keys.STEP_ALIASES) or (),
        "unseen": attributes.names(keys.UNSEEN) or (),
    }
    return fields | _from_events(span.events) if span.events else fields


def _from_events(events: Sequence[Event]) -> dict[str, Any]:
    scores = (_score(AttributeReader(event.attributes)) for event in events if event.name == keys.SCORE_EVENT)
    accepts = (AttributeReader(event.attributes) for event in events if event.name == keys.ACCEPT_EVENT)
    return {
        "scores": tuple(score for score in scores if score),
        "accepts": tuple(
            Acceptance(a.text(keys.ACCEPT_KIND), a.text(keys.KEY), reason=a.text(keys.ACCEPT_REASON) or "")
            for a in accepts
        ),
        "accesses": tuple(_access(event) for event in events if event.name in _ACTIONS),
        "observations": tuple(filter(None, (_observation(e) for e in events if e.name == keys.WATCH_EVENT))),
    }


def _access(event: Event) -> StateAccess:
    attributes, action = AttributeReader(event.attributes), _ACTIONS[event.name]
    value = read_payload(event.attributes, keys.SEEN if action == "read" else keys.PRODUCED)
    return StateAccess(action, attributes.text(keys.KEY) or "", value, event.time_ns, _source(attributes))


def _observation(event: Event) -> Observation | None:
    attributes = AttributeReader(event.attributes)
    if (operation := _OPERATIONS.get(attributes.text(keys.WATCH_OPERATION))) is None:
        return None
    return Observation(
        operation=operation,
        time_ns=event.time_ns,
        source=_source(attributes) or "",
        function=attributes.text(keys.FUNCTION) or "",
        code=attributes.text(keys.WATCH_CODE) or "",
        expression=attributes.text(keys.WATCH_EXPRESSION) or "",
        callers=attributes.names(keys.WATCH_CALLERS) or (),
        whole=read_payload(event.attributes, keys.PRODUCED),
        kept=read_payload(event.attributes, keys.SEEN),
        limit=attributes.count(keys.WATCH_LIMIT),
        length=attributes.count(keys.WATCH_LENGTH),
        unit=attributes.text(keys.WATCH_UNIT) or "characters",
        key=attributes.text(keys.KEY),
        ranked=attributes.flag(keys.WATCH_RANKED),
        looped=attributes.flag(keys.WATCH_LOOPED),
        accepted=(attributes.text(keys.WATCH_ACCEPTED) or "") if keys.WATCH_ACCEPTED in event.attributes else None,
    )


def _source(attributes: AttributeReader) -> str | None:
    file = attributes.text(keys.FILE, "code.filepath")
    return file and (f"{file}:{line}" if (line := attributes.count(keys.LINE, "code.lineno")) else file)


def dropped_some(span: Span) -> bool:
    return bool(span.extra.get("dropped_attributes_count") or span.extra.get("dropped_events_count"))


def duration_ms(span: Span) -> float | None:
    return None if span.end_ns is None else max(span.end_ns - span.start_ns, 0) / 1e6


def scope_name(span: Span) -> str:
    return str(span.scope.get("name", ""))


def _score(event: AttributeReader) -> Score | None:
    value = event.raw.get(keys.SCORE_VALUE)
    if not isinstance(value, int | float) or not abs(value) < 2**53:
        return None
    answer = event.raw.get(keys.SCORE_ANSWER)
    return Score(
        event.text(keys.SCORE_NAME) or "score",
        float(value),
        answer if isinstance(answer, str) else None,
        event.text(keys.SCORE_EXPLANATION),
        event.names(keys.SCORE_FLAGS) or (),
    )


def _status(span: Span) -> Status:
    if span.end_ns is None:
        return "open"
    early = span.attributes.get(keys.STATUS)
    if early in ("interrupted", "paused"):
        return "paused" if early == "paused" else "interrupted"
    if span.status != "error":
        return "ok"
    raised = (str(event.attributes.get("exception.type")).rpartition(".")[2] for event in span.events)
    names = {span.status_message.partition("(")[0], *raised} if keys.KIND not in span.attributes else set()
    return "paused" if names.intersection(_PAUSES) else "ok" if names.intersection(_STEERS) else "failed"
