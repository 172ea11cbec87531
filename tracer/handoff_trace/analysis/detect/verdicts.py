"""From the changes at a boundary to findings: which are losses, and what to say of each."""

import json
from dataclasses import dataclass
from typing import Any

from handoff_trace.analysis.diff import Change, compare, find_cut, format_path, holds, size
from handoff_trace.analysis.findings import Finding, Kind
from handoff_trace.spans.payload import UNRECORDED, Payload, is_unknown

_KEPT = {"head": "first", "tail": "last", "ends": "first and last", "middle": "middle"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Boundary:
    producer: str | None
    consumer: str | None
    key: str | None = None
    name: str | None = None
    # A declared filter: whatever it removes is a note.
    intended: bool = False
    # The keys that the consumer asked for; None when unknown.
    reads: tuple[str, ...] | None = None

    def finding(self, kind: Kind, change: Change, *, loss: bool, headline: str, message: str, fix: str) -> Finding:
        if self.intended:
            message, fix = f"{message} The boundary is a declared filter.", ""
        return Finding(
            kind=kind,
            severity="loss" if loss and not self.intended else "note",
            key=format_path(self.key, change.path),
            producer=self.producer,
            consumer=self.consumer,
            headline=headline,
            message=message,
            fix=fix,
            produced_chars=size(change.produced),
            seen_chars=0 if change.seen is UNRECORDED else size(change.seen),
        )

    def subject(self, change: Change) -> str:
        key = format_path(self.key, change.path)
        owner = f"{self.producer}'s" if self.producer else "the run's"
        return f"{owner} `{key}`" if key else f"{owner} {'output' if self.producer else 'input'}"

    @property
    def receiver(self) -> str:
        return self.consumer or "the next step"

    @property
    def culprit(self) -> str:
        return f"`{self.name}`" if self.name and self.name != "<lambda>" else "the boundary"


def judge(boundary: Boundary, produced: Payload, seen: Payload) -> list[Finding]:
    """The findings for one value crossing one boundary."""
    if is_unknown(produced) or is_unknown(seen) or holds(seen, produced):
        return []
    if isinstance(produced, str) != isinstance(seen, str):
        produced, seen = _parsed(produced), _parsed(seen)
    if isinstance(produced, dict) and isinstance(seen, str) and not holds(produced, seen):
        # One field was picked and then cut, or the whole was serialised and then cut.
        for key, text in [*produced.items(), (None, json.dumps(produced)), (None, str(produced))]:
            if isinstance(text, str) and find_cut(text, seen):
                return [_truncated(boundary, Change((key,) if key else (), "truncated", text, seen))]
    changes = [change for change in compare(produced, seen) if change.kind != "added"]
    # What turns up under another key was moved, not lost.
    changes = [c for c in changes if not (c.kind == "dropped" and _moved(c.produced, seen))]
    return [_JUDGES[change.kind](boundary, change) for change in changes]


def _parsed(value: Payload) -> Any:
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _moved(value: Payload, seen: Payload) -> bool:
    return (size(value) or 0) >= 12 and holds(seen, value)


def _truncated(boundary: Boundary, change: Change) -> Finding:
    produced, seen = change.produced, change.seen
    loss = True
    if isinstance(produced, list):
        unit, kept, end = "items", len(seen), "first" if seen[0] == produced[0] else "last"
        # Keeping the latest turns of a conversation is a common, deliberate trim.
        loss = not (end == "last" and all(isinstance(m, dict) and "content" in m for m in produced))
    else:
        cut = find_cut(produced, seen)
        assert cut is not None
        unit, kept, end = "characters", cut.chars, _KEPT[cut.kept]
        # What is left when a code fence is taken off is the whole content.
        loss = not (produced.strip().startswith("```") and len(produced.strip()) - kept < 20)
    return boundary.finding(
        "truncated",
        change,
        loss=loss,
        headline=f"cut to {kept:,} {unit}",
        message=f"Only the {end} {kept:,} of {len(produced):,} {unit} of {boundary.subject(change)} "
        f"reached {boundary.receiver}.",
        fix=f"Remove the limit in {boundary.culprit}, or pass a reference to the whole value.",
    )


def _dropped(boundary: Boundary, change: Change) -> Finding:
    asked = boundary.reads is not None and bool(change.path) and str(change.path[0]) in boundary.reads
    why = ", which asked for it" if asked else ""
    if change.path and not asked:
        why = (
            ", which did not ask for it" if boundary.reads is not None else "; the trace does not show if it was needed"
        )
    return boundary.finding(
        "dropped",
        change,
        loss=asked or not change.path,
        headline="did not arrive",
        message=f"Nothing of {boundary.subject(change)} reached {boundary.receiver}{why}.",
        fix=f"Let {boundary.culprit} pass it on, or declare the filter with intended=True.",
    )


def _duplicated(boundary: Boundary, change: Change) -> Finding:
    return boundary.finding(
        "duplicated",
        change,
        loss=True,
        headline="arrived twice",
        message=f"An item of {boundary.subject(Change(change.path[:-1], 'duplicated', None, None))} "
        f"reached {boundary.receiver} twice.",
        fix=f"Make {boundary.culprit} pass each item once.",
    )


def _altered(boundary: Boundary, change: Change) -> Finding:
    produced, seen = change.produced, change.seen
    how = "rewritten"
    if isinstance(produced, dict | list) and holds(produced, seen):
        how = "narrowed to one of its parts"
    elif type(produced) is not type(seen):
        how = f"changed from {type(produced).__name__} to {type(seen).__name__}"
    elif isinstance(produced, int | float):
        how = "changed in value"
    return boundary.finding(
        "altered",
        change,
        loss=False,
        headline=how,
        message=f"On its way to {boundary.receiver}, {boundary.subject(change)} was {how}.",
        fix=f"Check that {boundary.culprit} keeps what {boundary.receiver} needs.",
    )


_JUDGES = {"truncated": _truncated, "dropped": _dropped, "duplicated": _duplicated, "altered": _altered}
