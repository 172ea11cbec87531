"""What a reader yields, and the checks that every incoming span passes whatever its format."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from handoff_trace.otlp import limits, marks
from handoff_trace.spans import keys
from handoff_trace.spans.span import Attributes, Span, StatusCode

STATUS_CODES: tuple[StatusCode, ...] = ("unset", "ok", "error")
NO_TRACE, NO_SPAN = "0" * 32, "0" * 16
LAST_NS = 2**63 - 1
CUT_SHORT = "the JSON is cut short"
TOO_DEEP = f"a value is nested more than {limits.NESTING} levels deep, which is the limit"
TOO_LARGE = f"a span is larger than {limits.SPAN_BYTES // limits.MIB} MiB, which is the limit"
TOO_MANY = f"a span has more than {limits.SPAN_MEMBERS:,} attributes and list items, which is the limit"
FILLER = f"over {limits.EMPTY_PARTS:,} of its parts are too short to hold a span, so the rest was not read"
# Run ids name files, so they must be safe on every file system.
_RUN_ID = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[0-9a-z][0-9a-z_-]{0,63}")


class BadRecord(Exception):
    """A span, or what holds it, cannot be read. The message says why."""


@dataclass(frozen=True, slots=True)
class Unread:
    """Something that was not read."""

    # "line 3" or "byte 120"; empty when it is about the whole source.
    place: str
    reason: str
    # False when a whole document or message was unreadable, so that it is unknown how many spans it held.
    one_span: bool = False


class OtherSignal:
    """Logs or metrics, which a Collector may write to the same file, or what a program printed between its spans."""


# A span's run_id is empty unless the span names its run.
Incoming = Span | Unread | OtherSignal


def refuse_filler(parts: int, size: int) -> None:
    """Millions of empty parts would take minutes to read. A span's ids alone take 28 bytes."""
    if parts > limits.EMPTY_PARTS and size < 28 * parts:
        raise BadRecord(FILLER)


def derive_run_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def place_in_run(span: Span, run_id: str) -> None:
    """Set the run of a span that a reader has just made. A copy would cost a fifth of the whole decoding."""
    object.__setattr__(span, "run_id", run_id)


def admit(span: Span) -> Span:
    """Check a span that a reader has just made, take off the marks of export, and find the run that it names."""
    if len(span.trace_id) != 32 or span.trace_id == NO_TRACE:
        raise BadRecord("a span needs a trace id of 16 bytes, not all zero")
    if len(span.span_id) != 16 or span.span_id == NO_SPAN:
        raise BadRecord("a span needs a span id of 8 bytes, not all zero")
    if span.parent_id is not None and len(span.parent_id) != 16:
        raise BadRecord("a span's parent id is not 8 bytes long")
    last_event = max(event.time_ns for event in span.events) if span.events else 0
    if span.start_ns > LAST_NS or (span.end_ns or 0) > LAST_NS or last_event > LAST_NS:
        raise BadRecord("a span's time is after the year 2262; check the sender's unit of time")
    attributes = span.attributes
    assert isinstance(attributes, dict)
    if attributes.get(marks.LOSS) is True and marks.LOSS_KIND in attributes:
        for key in (marks.LOSS, marks.LOSS_KIND, marks.LOSS_MESSAGE):
            attributes.pop(key, None)
        object.__setattr__(span, "events", tuple(event for event in span.events if event.name != marks.LOSS))
    if attributes.pop(marks.UNFINISHED, None) is True:
        object.__setattr__(span, "end_ns", None)
    if named := attributes.pop(marks.RUN, None) or named_run(attributes, span.resource):
        place_in_run(span, _safe_run_id(str(named)))
    return span


def named_run(attributes: Attributes, resource: Attributes) -> object:
    return attributes.get(keys.RUN_ID) or resource.get(keys.RUN_ID)


@lru_cache(maxsize=16)
def _safe_run_id(named: str) -> str:
    return named if _RUN_ID.fullmatch(named) else derive_run_id(named)


def those_set(fields: Mapping[str, Any]) -> dict[str, Any]:
    """OTLP does not tell a zero or empty field from an absent one."""
    return {name: value for name, value in fields.items() if value}
