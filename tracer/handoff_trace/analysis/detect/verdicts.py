"""From the changes at a boundary to findings: which are losses, and what to say of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from handoff_trace.analysis.detect.changes import changes_between
from handoff_trace.analysis.diff import Change, Cut, find_cut, format_path, holds, size
from handoff_trace.analysis.diff.picking import is_picked
from handoff_trace.model.findings import Finding, Hop, Kind
from handoff_trace.model.payloads import Path, is_conversation
from handoff_trace.spans.payload import UNRECORDED, Payload

_KEPT = {"head": "first", "tail": "last", "ends": "first and last", "middle": "middle"}
# More findings of one sort than this, in one list or mapping, are told as one.
_MOST_ALIKE = 5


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
    hop: Hop = "received"
    inferred: bool = False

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
            hop=self.hop,
        )

    def subject(self, path: Path) -> str:
        key = format_path(self.key, path)
        owner = f"{self.producer}'s" if self.producer else "the run's"
        return f"{owner} `{key}`" if key else f"{owner} {'output' if self.producer else 'input'}"

    @property
    def receiver(self) -> str:
        name = self.consumer or "the next step"
        return f"{name}'s prompt" if self.hop == "prompted" else name

    @property
    def culprit(self) -> str:
        if self.name and self.name != "<lambda>":
            return f"`{self.name}`"
        if self.hop == "prompted":
            return f"the code that builds {self.receiver}"
        return f"the code before {self.receiver}" if self.inferred else "the boundary"


def judge(boundary: Boundary, produced: Payload, seen: Payload) -> list[Finding]:
    """The findings for one value crossing one boundary."""
    return verdicts(boundary, changes_between(produced, seen))


def verdicts(boundary: Boundary, changes: Sequence[Change]) -> list[Finding]:
    return together([(change.path, _JUDGES[change.kind](boundary, change)) for change in changes])


def together(findings: Sequence[tuple[Path, Finding]]) -> list[Finding]:
    """Tell one fault that struck many items of a list once."""
    groups: dict[object, list[Finding]] = {}
    for path, finding in findings:
        shape = tuple(None if isinstance(part, int) else part for part in path)
        groups.setdefault((shape, finding.kind, finding.severity, finding.producer), []).append(finding)
    told = []
    for first, *rest in groups.values():
        if len(rest) < _MOST_ALIKE and not (rest and first.kind == "duplicated"):
            told += [first, *rest]
        else:
            others = "1 more item" if len(rest) == 1 else f"{len(rest):,} more items"
            told.append(replace(first, message=f"{first.message} The same happened to {others}."))
    return told


def text_cut(boundary: Boundary, change: Change, cut: Cut, *, loss: bool = True) -> Finding:
    finding = _cut(boundary, change, cut.chars, "characters", _KEPT[cut.kept], loss)
    return replace(finding, seen_chars=cut.chars, amount=cut.chars)


def list_cut(boundary: Boundary, change: Change, *, loss: bool = True) -> Finding:
    produced, seen = change.produced, change.seen
    end = "first" if seen == produced[: len(seen)] else "last"
    # Keeping some turns of a conversation is a common, deliberate trim.
    return _cut(boundary, change, len(seen), "items", end, loss and not is_conversation(produced))


def _cut(boundary: Boundary, change: Change, kept: int, unit: str, end: str, loss: bool) -> Finding:
    return boundary.finding(
        "truncated",
        change,
        loss=loss,
        headline=f"cut to {kept:,} {unit if kept != 1 else unit[:-1]}",
        message=f"Only the {end} {kept:,} of {len(change.produced):,} {unit} of {boundary.subject(change.path)} "
        f"reached {boundary.receiver}.",
        fix=f"Remove the limit in {boundary.culprit}, or pass a reference to the whole value.",
    )


def _truncated(boundary: Boundary, change: Change) -> Finding:
    produced, seen = change.produced, change.seen
    if isinstance(produced, list):
        return list_cut(boundary, change)
    cut = find_cut(produced, seen)
    assert cut is not None
    start, end = cut.ranges[0]
    # Taking off a code fence or a label, or taking one labelled field, leaves what was wanted whole.
    if cut.kept != "ends" and is_picked(produced, start, end) and (start or not _is_first_line(produced, end)):
        return _altered(boundary, change, "narrowed to one of its parts")
    return text_cut(boundary, change, cut)


def _is_first_line(text: str, end: int) -> bool:
    """A declared boundary that keeps one line of a text has cut it, even if that line looks like a title."""
    return "\n" not in text[:end].strip()


def _dropped(boundary: Boundary, change: Change) -> Finding:
    name = change.path[0] if change.path else None
    # An item missing from a list that was read may have been filtered out on purpose.
    whole_key = isinstance(name, str) and all(isinstance(part, str) for part in change.path)
    asked = whole_key and name in (boundary.reads or ()) and len(change.path) == 1
    if asked:
        why = ", which asked for it"
    elif not change.path:
        why = ""
    elif whole_key and boundary.reads is not None and name not in boundary.reads:
        why = ", which did not ask for it"
    else:
        why = "; the trace does not show if it was needed"
    advice = "or accept this finding" if boundary.inferred else "or declare the filter with intended=True"
    return boundary.finding(
        "dropped",
        change,
        loss=asked or not change.path,
        headline="did not arrive",
        message=f"Nothing of {boundary.subject(change.path)} reached {boundary.receiver}{why}.",
        fix=f"Let {boundary.culprit} pass it on, {advice}.",
    )


def _duplicated(boundary: Boundary, change: Change) -> Finding:
    return boundary.finding(
        "duplicated",
        change,
        loss=True,
        headline="arrived twice",
        message=f"An item of {boundary.subject(change.path[:-1])} reached {boundary.receiver} twice.",
        fix=f"Make {boundary.culprit} pass each item once.",
    )


def _altered(boundary: Boundary, change: Change, how: str = "rewritten") -> Finding:
    produced, seen = change.produced, change.seen
    if isinstance(produced, dict | list) and holds(produced, seen):
        how = "narrowed to one of its parts"
    elif type(produced) is not type(seen):
        how = f"changed from {type(produced).__name__} to {type(seen).__name__}"
    elif isinstance(produced, int | float):
        how = "changed in value"
    elif isinstance(produced, list):
        how = "reordered"
    return boundary.finding(
        "altered",
        change,
        loss=False,
        headline=how,
        message=f"On its way to {boundary.receiver}, {boundary.subject(change.path)} was {how}.",
        fix=f"Check that {boundary.culprit} keeps what {boundary.receiver} needs.",
    )


_JUDGES = {"truncated": _truncated, "dropped": _dropped, "duplicated": _duplicated, "altered": _altered}
