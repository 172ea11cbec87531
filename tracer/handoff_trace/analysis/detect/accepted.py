"""Turning the findings that a user has accepted into notes."""

from collections.abc import Sequence
from dataclasses import replace

from handoff_trace.model.findings import Finding, Handoff
from handoff_trace.model.trace import Acceptance, Step, Trace


def apply_acceptances(trace: Trace, handoffs: list[Handoff], accepted: Sequence[Acceptance]) -> list[Handoff]:
    rules = list(accepted)
    for node in trace.nodes:
        for rule in node.accepts:
            step = node if isinstance(node, Step) else trace.step_of(node)
            if step is None or trace.roots == (step,):
                rules.append(rule)
            else:
                rules += [replace(rule, producer=step.name), replace(rule, consumer=step.name)]
    rules = list(dict.fromkeys(rules))
    if not rules:
        return handoffs
    return [replace(h, findings=tuple(accept(finding, rules) for finding in h.findings)) for h in handoffs]


def accept(finding: Finding, rules: Sequence[Acceptance]) -> Finding:
    rule = next((rule for rule in rules if _covers(rule, finding)), None)
    return replace(finding, severity="note", accepted=rule.reason or "no reason given") if rule else finding


def _covers(rule: Acceptance, finding: Finding) -> bool:
    key = finding.key or ""
    return (
        rule.kind in (None, finding.kind)
        and rule.producer in (None, finding.producer)
        and rule.consumer in (None, finding.consumer)
        and (rule.key is None or key == rule.key or key.startswith((f"{rule.key}.", f"{rule.key}[")))
    )
