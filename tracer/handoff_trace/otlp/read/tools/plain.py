"""What these files have in common: ids and times in many spellings, and attributes as plain JSON."""

import contextlib
import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from handoff_trace.otlp import limits
from handoff_trace.otlp.read.json_fields import as_id, as_list, as_object, as_text, bad
from handoff_trace.otlp.read.otlp_json import SPAN_KINDS
from handoff_trace.otlp.read.records import NO_SPAN, TOO_DEEP, BadRecord
from handoff_trace.spans.span import Event, Span, StatusCode

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")


def plain_span(
    *, trace: Any, span: Any, parent: Any, name: Any, start: Any, end: Any, attributes: Any, **fields: Any
) -> Span:
    """A span from a file's own values. `fields` are further fields of `Span`."""
    if (start_ns := as_time(start, "the start time")) is None:
        raise bad("the start time", None, "a date and time")
    parent_id = any_id(parent, "the parent's id", 16)
    return Span(
        run_id="",
        trace_id=any_id(trace, "the trace id", 32),
        span_id=any_id(span, "the span's id", 16),
        parent_id=None if parent_id == NO_SPAN else parent_id,
        name=as_text(name, "name"),
        start_ns=start_ns,
        end_ns=as_time(end, "the end time"),
        attributes=plain_attributes(attributes),
        **fields,
    )


def any_id(value: Any, name: str, digits: int) -> str:
    """An id that is not OpenTelemetry's, or has another length, is replaced by its hash."""
    if type(value) is int and 0 <= value < 16**digits:
        return f"{value:0{digits}x}"
    text = as_text(value, name)
    with contextlib.suppress(BadRecord):
        return as_id(text.removeprefix("0x").replace("-", ""), name, digits)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:digits]


def as_time(value: Any, name: str) -> int | None:
    """Nanoseconds, from ISO 8601 (UTC unless it says), a count since 1970 in any unit, or JavaScript's pair."""
    if value is None or value == "":
        return None
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value) if "." in value else int(value)
    match value:
        case [int(seconds), int(rest)] if seconds >= 0 and rest >= 0:
            return seconds * 10**9 + rest
        case int() | float() if 0 <= value < 2**63:
            unit = next((10**power for power in (9, 6, 3) if value * 10**power < 2**63), 1)
            return round(value * unit)
        case str():
            with contextlib.suppress(ValueError, OverflowError):
                time = datetime.fromisoformat(value)
                micros = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
                finer = _NANOSECONDS.search(value)
                if micros >= 0:
                    return micros * 1000 + (int(finer[1].ljust(3, "0")) if finer else 0)
    raise bad(name, value, "a date and time after 1970, such as 2026-05-28T20:26:40Z")


def plain_attributes(source: Any) -> dict[str, Any]:
    return {key: _bounded(value, 0) for key, value in as_object(source, "attributes").items() if value is not None}


def plain_events(source: Any) -> tuple[Event, ...]:
    events = (as_object(event, "an event") for event in as_list(source, "events"))
    return tuple(
        Event(
            as_text(first_of(event, "name", "event_name"), "an event's name"),
            as_time(first_of(event, "timestamp", "time", "time_unix_nano"), "an event's time") or 0,
            # CloudWatch keeps an event's content as a log record's body.
            plain_attributes(event.get("attributes")) | plain_attributes({"body": as_json(event.get("body"))}),
        )
        for event in events
    )


def status_of(code: Any) -> StatusCode:
    """From OpenTelemetry's number or from any spelling of its name."""
    word = str(code).lower()
    return "error" if word.endswith(("error", "2")) else "ok" if word.endswith(("ok", "1")) else "unset"


def kind_of(name: Any) -> int:
    return next((kind for kind, word in enumerate(SPAN_KINDS) if str(name).lower().endswith(word)), 1)


def first_of(source: Mapping[str, Any], *names: str) -> Any:
    """The first of these fields that is set, where a tool's versions and routes name one thing differently."""
    return next((source[name] for name in names if source.get(name) not in (None, "")), None)


def as_json(value: Any) -> Any:
    """A structure as JSON text, which is how OTLP carries payloads. Anything else is left as it is."""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else value


def unpacked(value: Any) -> Any:
    """What a JSON text spells; else the value itself."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _bounded(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list | tuple | set) and depth >= limits.NESTING:
        raise BadRecord(TOO_DEEP)
    if isinstance(value, dict):
        return {str(key): _bounded(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_bounded(item, depth + 1) for item in value]
    return value if value is None or isinstance(value, str | int | float | bytes) else str(value)
