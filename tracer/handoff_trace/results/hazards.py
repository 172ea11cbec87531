"""The hazards of an audit, graded and worded by the rules, with a project's acceptances applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from handoff_trace.analysis.rules.state_wording import hazard_wording
from handoff_trace.analysis.rules.table import HAZARDS
from handoff_trace.model.findings import Hazard, Severity
from handoff_trace.model.trace import Acceptance
from handoff_trace.spans.state import Channel


@dataclass(frozen=True, slots=True)
class JudgedHazard:
    hazard: str
    # The finding that a run would show, if any.
    kind: str | None
    severity: Severity
    subgraph: str
    key: str | None
    nodes: tuple[str, ...]
    message: str
    fix: str
    source: str | None


def judge_hazard(fields: Mapping[str, Any], accepted: Sequence[Acceptance] = ()) -> JudgedHazard:
    """`fields` is a `Hazard` as JSON, in which form it comes from the program's own Python."""
    found = Hazard(**{**fields, "channel": fields["channel"] and Channel(**fields["channel"])})
    (kind, message, fix), nodes = hazard_wording(found), tuple(found.nodes)
    severity: Severity = "loss" if next(r for r in HAZARDS if r.when(found)).outcome == "loss" else "note"
    for rule in accepted:
        if (
            {rule.producer, rule.consumer} <= {None, *nodes}
            and rule.kind in (None, kind)
            and rule.key in (None, found.key)
        ):
            severity, message = "note", f"{message} (Accepted: {rule.reason or 'no reason given'}.)"
            break
    return JudgedHazard(found.hazard, kind, severity, found.subgraph, found.key, nodes, message, fix, found.source)
