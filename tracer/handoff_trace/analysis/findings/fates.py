"""Each fate goes to the file for its kind of finding. A fault that strikes many items is told once."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from handoff_trace.analysis.findings.altered import altered
from handoff_trace.analysis.findings.dropped import dropped
from handoff_trace.analysis.findings.duplicated import doubled
from handoff_trace.analysis.findings.evidence import lost_text
from handoff_trace.analysis.findings.merge_lost import outvoted
from handoff_trace.analysis.findings.truncated import truncated
from handoff_trace.analysis.lineage.fates import Fate, Outcome
from handoff_trace.model.faults import fault_key
from handoff_trace.model.findings import Finding, Handoff

# More findings of one fault than this, in one list or mapping, are told as one.
_MOST_ALIKE = 5


KINDS: dict[Outcome, Callable[[Fate], Finding]] = {
    "part": truncated,
    "absent": dropped,
    "doubled": doubled,
    "changed": altered,
    "outvoted": outvoted,
}


def with_findings(handoffs: Iterable[Handoff], fates: Iterable[Fate]) -> list[Handoff]:
    found: dict[str, list[Finding]] = {}
    for fate in fates:
        found.setdefault(fate.route.handoff_id, []).append(KINDS[fate.outcome](fate))
    return [replace(h, findings=(*h.findings, *_together(found[h.id]))) if h.id in found else h for h in handoffs]


def _together(findings: Iterable[Finding]) -> Iterable[Finding]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(fault_key(finding), []).append(finding)
    for first, *rest in groups.values():
        if len(rest) < _MOST_ALIKE and not (rest and first.kind == "duplicated"):
            yield from (first, *rest)
        else:
            others = "1 more item" if len(rest) == 1 else f"{len(rest):,} more items"
            lost = lost_text(f.lost for f in (first, *rest) if f.lost) or None
            yield replace(first, message=f"{first.message} The same happened to {others}.", lost=lost)
